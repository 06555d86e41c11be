package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// joinDistance is how near the lead a lane must be for the lead to wait for it.
	joinDistance = 1000
	// A stopped projection is tried again after minRetry, and then less and less often.
	minRetry, maxRetry = time.Second, 30 * time.Second
)

// A session folds one hub from its snapshots on, until an error that is not one projection's own.
//
// The projections that share the latest snapshot fold together in the lead lane. Any others catch up
// in lanes of their own and then join it, so a rule change or a fault costs only its projection's time.
type session struct {
	options Options
	log     *eventlog.Log
	rules   *fold.Rules
	// through is the last fact to decide on, or [eventlog.Follow].
	through  uint64
	progress progress

	// leadAt is the last fact that the lead has folded. No other lane passes it.
	leadAt atomic.Uint64
	// trailing counts the goroutines of the other lanes. Each sends once on arrivals.
	trailing atomic.Int32
	arrivals chan arrival
	// ctx ends with the session, for the goroutines that a fault starts.
	ctx  context.Context
	done sync.WaitGroup
}

// An arrival is the end of a trailing goroutine: a lane that is ready to join, an error, or neither.
type arrival struct {
	lane *lane
	err  error
}

// runSession returns nil once the decisions up to a fact are stored.
func runSession(ctx context.Context, log *eventlog.Log, through uint64, options Options) error {
	options.Logger = options.Logger.With("hub", log.Hub().Name())
	s := &session{options: options, log: log, through: through, rules: new(*options.rules), arrivals: make(chan arrival)}
	s.progress = progress{hub: log.Hub(), logger: options.Logger}
	s.rules.Recovered = func(projection events.Projection, cause any) {
		options.Logger.Error("a projection's rules have a defect", "projection", projection, "panic", cause, "stack", string(debug.Stack()))
		s.progress.stop(projection, fmt.Errorf("%w in the %s rules: %v", errDefect, projection, cause))
	}
	var stop context.CancelFunc
	s.ctx, stop = context.WithCancel(ctx)
	defer s.done.Wait()
	defer stop()

	s.progress.begin(ctx)
	lanes, err := s.open(ctx, s.rules.Projections(fold.Scope{}))
	if err != nil || len(lanes) == 0 {
		return cmp.Or(err, s.progress.faults())
	}
	lead := lanes[0]
	lead.leads, lead.live = true, options.Live
	lead.snapshots.tidy = len(lanes) > 1 || lead.position() == 0
	s.leadAt.Store(lead.position())
	for _, l := range lanes[1:] {
		options.Logger.Info("some projections fold again, beside the others", "projections", l.engine.Projections(), "afterFact", l.position())
		s.trail(func() (*lane, error) { return l, nil })
	}
	options.Logger.Debug("folding", "afterFact", lead.position())
	return cmp.Or(lead.close(ctx, s.lead(ctx, lead)), s.progress.faults())
}

// open returns the lanes in which some projections start, the furthest first. It stops those with a fault.
func (s *session) open(ctx context.Context, projections []events.Projection) ([]*lane, error) {
	pruning, err := s.log.Pruning(ctx)
	if err != nil {
		return nil, err
	}
	outputs := map[events.Projection]*output{}
	for _, projection := range projections {
		o, err := openOutput(ctx, s.log, pruning, projection, s.rules.Spec(projection).Version)
		if err == nil {
			outputs[projection] = o
		} else if err := s.isolate(projection, err); err != nil {
			return nil, err
		}
	}
	if len(outputs) == 0 {
		return nil, nil
	}
	engines, err := resume.Engines(ctx, s.log, resume.Options{
		Rules: s.rules, Scope: fold.Scope{Projections: slices.Collect(maps.Keys(outputs))}, Through: s.newestStart(),
		Usable: func(snapshot eventlog.Snapshot, projection events.Projection) bool {
			return outputs[projection].continuesFrom(snapshot)
		},
		Skipped: func(err error) { s.options.Logger.Warn("folding from an earlier point", "error", err) },
	})
	if err != nil {
		return nil, err
	}
	if now, err := s.log.Pruning(ctx); err != nil || now.Fact != pruning.Fact {
		return nil, cmp.Or(err, now.Refusal())
	}
	var lanes []*lane
	for _, engine := range engines {
		l := &lane{session: s, engine: engine, snapshots: newSnapshotter(ctx, s, engine.World().Position.Sequence)}
		for _, projection := range engine.Projections() {
			outputs[projection].startAfter(l.position())
			l.outputs = append(l.outputs, outputs[projection])
			delete(outputs, projection)
		}
		lanes = append(lanes, l)
	}
	// These panicked while they were being restored.
	for projection := range outputs {
		err = cmp.Or(err, s.isolate(projection, s.progress.fault(projection)))
	}
	return lanes, err
}

// newestStart keeps a projection that is tried again from starting beyond the lead.
func (s *session) newestStart() uint64 { return cmp.Or(s.leadAt.Load(), eventlog.Follow) }

// isolate stops a projection for an error of its own, and returns any other error.
func (s *session) isolate(projection events.Projection, err error) error {
	if !s.options.Isolate || !isProjectionFault(err) {
		return err
	}
	s.options.Logger.Error("a projection has stopped, and the others go on", "projection", projection, "error", err)
	s.progress.stop(projection, err)
	if s.through != eventlog.Follow {
		return nil
	}
	delay := s.progress.nextRetry(projection)
	s.trail(func() (*lane, error) {
		if err := wait.For(s.ctx, delay); err != nil {
			return nil, err
		}
		lanes, err := s.open(s.ctx, []events.Projection{projection})
		if len(lanes) == 0 {
			return nil, err
		}
		return lanes[0], err
	})
	return nil
}

// trail brings a lane near the lead in the background. open may give none.
func (s *session) trail(open func() (*lane, error)) {
	s.trailing.Add(1)
	s.done.Go(func() {
		l, err := open()
		for err == nil && l != nil && len(l.outputs) > 0 && l.position()+joinDistance < s.leadAt.Load() {
			err = l.follow(s.ctx, s.leadAt.Load())
		}
		select {
		case s.arrivals <- arrival{l, err}:
		case <-s.ctx.Done():
			if l != nil {
				_ = l.close(s.ctx, cmp.Or(err, s.ctx.Err())) // The lead reports why the session ends.
			}
		}
	})
}

// lead folds in the lead lane, and takes the others in as they arrive.
func (s *session) lead(ctx context.Context, lead *lane) error {
	for {
		lead.live.show(lead.engine, &s.progress)
		err := lead.follow(ctx, s.through)
		if errors.Is(err, errJoined) {
			continue
		}
		if err != nil || s.trailing.Load() == 0 {
			return err
		}
		select {
		case a := <-s.arrivals:
			err = lead.join(ctx, a)
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if !errors.Is(err, errJoined) {
			return err
		}
	}
}
