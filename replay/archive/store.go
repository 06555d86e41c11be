package archive

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// workerPatience is how long a running worker gets to reach the head before it counts as behind.
const workerPatience = 3 * time.Second

// A cut is a fixed part of a store that may be growing: the facts from its base up to one of them.
type cut struct {
	log     *eventlog.Log
	pruning eventlog.Pruning
	through uint64
}

// cutAtHead gives a running worker a moment to decide on all of the cut.
func cutAtHead(ctx context.Context, log *eventlog.Log) (cut, error) {
	head, err := log.Head(ctx)
	if err != nil {
		return cut{}, err
	}
	c, err := cutAt(ctx, log, head.Sequence)
	for deadline := time.Now().Add(workerPatience); err == nil && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		// Neither answer matters to the outcome, and a fault of the store shows in the read that follows.
		worker, _ := log.Hub().Holder(ctx, eventlog.RoleWorker)
		progress, _ := log.Hub().Progress(ctx)
		if worker == nil || progress.Sequence >= c.through {
			break
		}
	}
	return c, err
}

// cutAt reaches at least to the fact that commits the log to its base.
func cutAt(ctx context.Context, log *eventlog.Log, through uint64) (cut, error) {
	pruning, err := log.Pruning(ctx)
	return cut{log: log.Strict(), pruning: pruning, through: max(through, pruning.Fact)}, err
}

func (c cut) entries(ctx context.Context) entries {
	return func(yield func(entry, error) bool) {
		if err := c.merge(ctx, yield); err != nil && !errors.Is(err, errStopped) {
			yield(entry{}, err)
		}
	}
}

func (c cut) merge(ctx context.Context, yield func(entry, error) bool) error {
	var streams []*storedStream
	for _, projection := range events.Projections() {
		decisions, err := c.decisions(ctx, projection)
		if err != nil {
			return err
		}
		next, stop := iter.Pull2(decisions)
		defer stop()
		streams = append(streams, &storedStream{next: next})
	}
	// The head is read after the streams' ends, so a decision beyond it has no cause.
	head, err := c.log.Head(ctx)
	if err != nil {
		return err
	}
	emit := func(e entry, due func(fact uint64) bool) error {
		if e != (entry{}) && !yield(e, nil) {
			return errStopped
		}
		for _, stream := range streams {
			if err := stream.drain(due, yield); err != nil {
				return err
			}
		}
		return nil
	}
	base, err := c.log.Base(ctx, c.pruning)
	if base != nil {
		err = emit(entry{base: base}, func(fact uint64) bool { return fact <= base.Through.Sequence })
	}
	if err != nil {
		return err
	}
	for fact, err := range c.log.Facts(ctx, c.pruning.Through, c.through) {
		if err == nil {
			err = emit(entry{fact: &fact}, func(cause uint64) bool { return cause <= fact.Sequence })
		}
		if err != nil {
			return err
		}
	}
	return emit(entry{}, func(fact uint64) bool { return fact > head.Sequence })
}

// decisions reads a stream to its present end, and as it will be once a purge is finished.
func (c cut) decisions(ctx context.Context, projection events.Projection) (iter.Seq2[eventlog.StoredDecision, error], error) {
	stream, err := c.log.Hub().Decisions(ctx, projection)
	if errors.Is(err, eventlog.ErrNoDecisions) {
		return func(func(eventlog.StoredDecision, error) bool) {}, nil
	}
	if err != nil {
		return nil, err
	}
	stream = stream.Strict()
	tail, err := stream.Tail(ctx)
	if err != nil {
		return nil, err
	}
	floor, err := stream.Floor(ctx, c.pruning)
	if err != nil {
		return nil, err
	}
	kept, err := stream.Kept(ctx, floor)
	return func(yield func(eventlog.StoredDecision, error) bool) {
		for _, decision := range kept {
			if !yield(decision, nil) {
				return
			}
		}
		stream.Read(ctx, floor, tail.Sequence)(yield)
	}, err
}

// A storedStream holds a projection's next decision until its fact has come.
type storedStream struct {
	next func() (eventlog.StoredDecision, error, bool)
	held *events.Decision
}

func (s *storedStream) drain(due func(fact uint64) bool, yield func(entry, error) bool) error {
	for {
		if s.held == nil {
			decision, err, more := s.next()
			if !more || err != nil {
				return err
			}
			s.held = &decision.Decision
		}
		if !due(s.held.Fact) {
			return nil
		}
		if !yield(entry{decision: s.held}, nil) {
			return errStopped
		}
		s.held = nil
	}
}
