package workers

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/flow"
	"github.com/fleetfold/fleetfold/projector"
)

const (
	// maxPending decisions of a projection are stored even while more facts are waiting.
	maxPending = 1000
	// readAhead facts may be read and decoded while the session waits for a write.
	readAhead = 1024
	// stopTimeout bounds the last writes of a worker that was asked to stop.
	stopTimeout = 10 * time.Second
	// progressInterval is how often progress is noted, and checkInterval how often idle streams are looked at.
	progressInterval = 500 * time.Millisecond
	checkInterval    = 5 * time.Second
)

// A session folds one hub from a snapshot on, until its first error.
type session struct {
	options   Options
	log       *eventlog.Log
	outputs   []*output
	fold      fold
	snapshots snapshotter
	indexer   indexer
	// noted is the last fact given as the hub's progress.
	noted uint64
}

func openSession(ctx context.Context, log *eventlog.Log, options Options) (*session, error) {
	options.Logger = options.Logger.With("hub", log.Hub().Name())
	s := &session{options: options, log: log, snapshots: snapshotter{hub: log.Hub(), options: options}}
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return nil, err
	}
	for _, projection := range events.Projections() {
		o, err := openOutput(ctx, log, pruning, projection, options.rules.version(projection))
		if err != nil {
			return nil, err
		}
		s.outputs = append(s.outputs, o)
	}
	restore := func(lines eventlog.Lines) (err error) {
		s.fold, err = options.rules.start(lines)
		return err
	}
	skipped := func(err error) { options.Logger.Warn("folding from an earlier point", "error", err) }
	if err := log.Start(ctx, eventlog.Follow, s.canStartFrom, restore, skipped); err != nil {
		return nil, err
	}
	if now, err := log.Pruning(ctx); err != nil || now.Fact != pruning.Fact {
		return nil, cmp.Or(err, now.Refusal())
	}
	s.fold = options.Live.share(s.fold)
	s.indexer = indexer{outputs: s.outputs, length: options.segmentLength, logger: options.Logger, settled: map[*output]uint64{}}
	for _, o := range s.outputs {
		o.startAfter(s.fold.Position().Sequence)
	}
	s.snapshots.begin(ctx, s.fold.Position().Sequence)
	options.Logger.Debug("folding", "afterFact", s.fold.Position().Sequence)
	return s, nil
}

func (s *session) canStartFrom(snapshot eventlog.Snapshot) bool {
	usable := snapshot.Rules == s.options.rules.identity()
	for _, o := range s.outputs {
		usable = usable && o.continuesFrom(snapshot)
	}
	return usable
}

// run returns nil once the decisions up to a fact are stored.
func (s *session) run(ctx context.Context, through uint64) error {
	defer s.indexer.running.Wait()
	following, stopIndexing := context.WithCancel(ctx)
	defer stopIndexing()
	// This runs first, since a snapshot is saved under the same context.
	defer s.snapshots.wait()
	err := s.follow(following, through)
	asked := errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), context.Canceled)
	if err != nil && !asked || slices.ContainsFunc(s.outputs, func(o *output) bool { return o.torn }) {
		return err
	}
	// The session is over or was asked to stop. Either way, what it has folded is worth keeping.
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if flushErr := s.flush(closing); flushErr != nil {
		return flushErr
	}
	s.noteProgress(closing)
	s.snapshots.saveInterim(closing, s.fold, s.outputs)
	if err == nil {
		s.indexer.finish(ctx)
	}
	return err
}

func (s *session) follow(ctx context.Context, through uint64) error {
	if err := s.correct(ctx); err != nil {
		return err
	}
	start := s.fold.Position()
	queue := flow.Ahead(ctx, readAhead, func(ctx context.Context) iter.Seq2[projector.Input, error] {
		return flow.Map(s.log.Facts(ctx, start, through), projector.Parse)
	})
	defer queue.Stop()
	facts := queue.Items()
	progress, check := time.NewTicker(progressInterval), time.NewTicker(checkInterval)
	defer progress.Stop()
	defer check.Stop()
	for {
		var err error
		select {
		case fact, more := <-facts:
			if !more {
				return context.Cause(ctx)
			}
			if err = s.apply(ctx, fact); err == nil && len(facts) == 0 {
				err = s.flush(ctx)
			}
		case <-progress.C:
			if err = s.flush(ctx); err == nil {
				s.noteProgress(ctx)
				s.indexer.nudge(ctx)
			}
		case <-check.C:
			err = s.checkStreams(ctx)
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) apply(ctx context.Context, fact flow.Item[projector.Input]) error {
	if fact.Err != nil {
		return fact.Err
	}
	outputs := s.fold.Apply(fact.Value)
	for _, o := range s.outputs {
		var changes []events.Change
		if len(outputs) > 0 && outputs[0].Projection == o.origin.Projection {
			changes, outputs = outputs[0].Changes, outputs[1:]
		}
		if err := o.take(ctx, s.fold.Position(), changes); err != nil {
			return err
		}
	}
	if err := s.correct(ctx); err != nil {
		return err
	}
	if s.options.Progress != nil {
		s.options.Progress(s.fold.Position().Sequence)
	}
	if !s.snapshots.due(s.fold) {
		return nil
	}
	// A snapshot may only hold state whose decisions are all stored.
	if err := s.flush(ctx); err != nil {
		return err
	}
	s.snapshots.save(ctx, s.fold, s.outputs, false)
	return nil
}

func (s *session) correct(ctx context.Context) error {
	for _, o := range s.outputs {
		if err := o.correct(ctx, s.fold); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) flush(ctx context.Context) error {
	for _, o := range s.outputs {
		if err := o.Flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkStreams(ctx context.Context) error {
	for _, o := range s.outputs {
		if err := o.Check(ctx); err != nil {
			return err
		}
	}
	return nil
}

// noteProgress must follow a flush. Its failure stops nothing, since the note only informs.
func (s *session) noteProgress(ctx context.Context) {
	position := s.fold.Position()
	if position.Sequence == s.noted {
		return
	}
	if err := s.log.Hub().SetProgress(ctx, position); err != nil && ctx.Err() == nil {
		s.options.Logger.Warn("status will show too much lag", "error", err)
	}
	s.noted = position.Sequence
}
