package archive

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/internal/prune"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// workerTimeout is how long a running worker gets to reach the head before it counts as behind.
const workerTimeout = 3 * time.Second

// A cut is a fixed part of a store that may be growing: the facts from its beginning up to one of them, sealed or not.
type cut struct {
	log *eventlog.Log
	// pruning is the log's beginning.
	pruning eventlog.Pruning
	through uint64
	// sealed is nil unless the log has segments, and seal names them.
	sealed *segment.Reader
	seal   eventlog.Pruning
	// noted is the worker's note from before the cut was made.
	noted eventlog.ProgressNote
}

// cutAtHead gives a running worker a moment to decide on all of the cut.
func cutAtHead(ctx context.Context, log *eventlog.Log) (cut, error) {
	noted, _ := log.Hub().ProgressNote(ctx) // It is only a cache.
	if err := damage.CheckHead(ctx, log); err != nil {
		return cut{}, firstFault(ctx, log, err)
	}
	head, err := log.Head(ctx)
	if err != nil {
		return cut{}, err
	}
	c, err := cutAt(ctx, log, head.Sequence)
	if err != nil {
		return cut{}, err
	}
	c.noted = noted
	limited, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	// No error matters to the outcome, and a fault of the store shows in the read that follows.
	_ = wait.Until(limited, 50*time.Millisecond, func() bool {
		worker, _ := log.Hub().Holder(ctx, eventlog.RoleWorker)
		progress, _ := log.Hub().Progress(ctx)
		return worker == nil || progress.Sequence >= c.through
	})
	return c, nil
}

// firstFault looks for a fault before one at the log's end.
func firstFault(ctx context.Context, log *eventlog.Log, atEnd error) error {
	if _, broken := errors.AsType[*events.ChainError](atEnd); !broken {
		return atEnd
	}
	if facts, _ := damage.CheckFacts(ctx, log.Hub(), func(uint64, uint64) {}); facts.Fault != nil {
		return facts.Fault
	}
	return atEnd
}

// cutAt reaches at least to the fact that commits the log to its base.
func cutAt(ctx context.Context, log *eventlog.Log, through uint64) (c cut, err error) {
	c.log = log.Strict()
	if c.pruning, err = log.Pruning(ctx); err == nil && c.pruning.Sealed != nil {
		c.seal = c.pruning
		if c.sealed, err = c.log.Segments(ctx, c.seal); err == nil {
			c.pruning = eventlog.Pruning{Pruned: c.sealed.Start, Fact: c.seal.Sealed.Pruned}
		}
	}
	c.through = max(through, c.pruning.Fact)
	return c, err
}

// merge gives the cut's [entries].
func (c cut) merge(ctx context.Context, take func(entry) error) (err error) {
	r := record{facts: c.log.Facts(ctx, c.pruning.Through, c.through)}
	for _, projection := range events.Projections() {
		decisions, err := c.decisions(ctx, projection)
		if err != nil {
			return err
		}
		r.streams = append(r.streams, decisions)
	}
	// The head is read after the streams' ends, so a decision beyond it has no cause.
	head, err := c.log.Head(ctx)
	if err != nil {
		return err
	}
	r.head = head.Sequence
	if c.sealed != nil {
		r.base, err = c.sealed.Base(ctx, &c.sealed.Segments[0])
	} else {
		r.base, err = c.log.PackedBase(ctx, c.pruning)
	}
	if err != nil {
		return err
	}
	return r.merge(take)
}

// decisions reads a stream to its present end, and as it will be once a purge is finished.
func (c cut) decisions(ctx context.Context, projection events.Projection) (iter.Seq2[eventlog.StoredDecision, error], error) {
	var tail eventlog.StoredDecision
	stream, err := c.log.Hub().Decisions(ctx, projection)
	if err == nil {
		stream = stream.Strict()
		tail, err = stream.Tail(ctx)
	}
	switch {
	case err != nil && !errors.Is(err, eventlog.ErrNoDecisions):
		return nil, err
	case c.sealed != nil:
		return c.sealedDecisions(ctx, projection, stream, tail), nil
	case stream == nil:
		return query.Concat[eventlog.StoredDecision](), nil
	}
	start, err := prune.StartOf(ctx, stream, c.pruning)
	return query.Concat(start.State, prune.ReadThrough(ctx, c.log, projection, stream, start.Sequence, tail.Sequence)), err
}

// A record is the parts from which [entries] are merged.
type record struct {
	// base is nil for one that begins with its log.
	base  *events.Base
	facts iter.Seq2[events.Fact, error]
	// streams are in the order of [events.Projections]. They may go on beyond the facts, up to those of fact head.
	streams []iter.Seq2[eventlog.StoredDecision, error]
	head    uint64
}

// merge may be called once, since it lets go of the base, which is as large as the fleet.
func (r *record) merge(take func(entry) error) error {
	var streams []*storedStream
	for _, decisions := range r.streams {
		next, stop := iter.Pull2(decisions)
		defer stop()
		streams = append(streams, &storedStream{next: next})
	}
	emit := func(e entry, due func(fact uint64) bool) (err error) {
		if e != (entry{}) {
			err = take(e)
		}
		for _, stream := range streams {
			if err == nil {
				err = stream.drain(due, take)
			}
		}
		return err
	}
	if r.base != nil {
		first, through := entry{base: r.base}, r.base.Through.Sequence
		r.base = nil
		if err := emit(first, func(fact uint64) bool { return fact <= through }); err != nil {
			return err
		}
	}
	for fact, err := range r.facts {
		if err == nil {
			err = emit(entry{fact: &fact}, func(cause uint64) bool { return cause <= fact.Sequence })
		}
		if err != nil {
			return err
		}
	}
	return emit(entry{}, func(fact uint64) bool { return fact > r.head })
}

// A storedStream holds a projection's next decision until its fact has come.
type storedStream struct {
	next func() (eventlog.StoredDecision, error, bool)
	held *events.Decision
}

func (s *storedStream) drain(due func(fact uint64) bool, take func(entry) error) error {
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
		if err := take(entry{decision: s.held}); err != nil {
			return err
		}
		s.held = nil
	}
}
