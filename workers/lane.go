package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/segment"
)

const (
	// maxPending decisions of a projection are stored even while more facts are waiting.
	maxPending = 1000
	// stopTimeout bounds the last writes of a worker that was asked to stop.
	stopTimeout = 10 * time.Second
	// progressInterval is how often progress is noted, and checkInterval how often idle streams are looked at.
	progressInterval = 500 * time.Millisecond
	checkInterval    = 5 * time.Second
)

// errJoined ends a read of the facts that were decoded for fewer projections than the lane now has.
var errJoined = errors.New("a lane has joined")

// A lane folds some projections together, and stores their decisions. One goroutine has it at a time.
type lane struct {
	*session
	leads bool
	// live is nil but in the lead. Whatever alters the engine or lends its memory takes turns with its viewers.
	live      *Live
	engine    *fold.Engine
	outputs   []*output
	snapshots *snapshotter
}

func (l *lane) position() uint64 { return l.engine.World().Position.Sequence }

// follow returns nil once the decisions up to a fact are stored.
func (l *lane) follow(ctx context.Context, through uint64) error {
	if err := l.correct(ctx); err != nil {
		return err
	}
	queue := resume.Facts(ctx, l.log, l.engine, through)
	defer queue.Stop()
	facts := queue.Items()
	progress, check := time.NewTicker(progressInterval), time.NewTicker(checkInterval)
	defer progress.Stop()
	defer check.Stop()
	var arrivals <-chan arrival
	if l.leads {
		arrivals = l.arrivals
	}
	for {
		var err error
		select {
		case fact, more := <-facts:
			if !more {
				return cmp.Or(context.Cause(ctx), l.flush(ctx))
			}
			err = l.apply(ctx, fact)
			if err == nil && len(facts) == 0 {
				err = l.flush(ctx)
			}
		case a := <-arrivals:
			err = l.join(ctx, a)
		case <-progress.C:
			err = l.noteProgress(ctx)
		case <-check.C:
			err = l.each(func(o *output) error { return o.Check(ctx) })
		}
		if err != nil {
			return err
		}
	}
}

func (l *lane) apply(ctx context.Context, fact flow.Item[fold.Fact]) error {
	if _, sealed := errors.AsType[*segment.Error](fact.Err); sealed && !l.leads {
		// Only the projections that fold again need the archive.
		return l.each(func(*output) error { return fact.Err })
	}
	if fact.Err != nil {
		return fact.Err
	}
	var outputs []fold.Output
	l.live.change(func() { outputs = l.engine.Apply(fact.Value) })
	err := l.each(func(o *output) error {
		if !l.engine.Runs(o.origin.Projection) {
			return l.progress.fault(o.origin.Projection)
		}
		var changes []events.Change
		if i := slices.IndexFunc(outputs, func(output fold.Output) bool { return output.Projection == o.origin.Projection }); i >= 0 {
			changes = outputs[i].Changes
		}
		return o.take(ctx, l.engine.World().Position, changes)
	})
	if err = cmp.Or(err, l.correct(ctx)); err != nil {
		return err
	}
	if l.leads {
		l.leadAt.Store(l.position())
		l.options.Progress(l.position())
	}
	if !l.snapshots.due(l.engine) {
		return nil
	}
	// A snapshot may only hold state whose decisions are all stored.
	if err := l.flush(ctx); err != nil {
		return err
	}
	l.snapshots.save(ctx, l, false)
	return nil
}

// each calls for every output, and goes on without those that fail for a cause of their own.
func (l *lane) each(call func(*output) error) error {
	for i := 0; i < len(l.outputs); i++ {
		err := call(l.outputs[i])
		if err == nil {
			continue
		}
		projection := l.outputs[i].origin.Projection
		if err := l.isolate(projection, err); err != nil {
			return err
		}
		l.live.change(func() { l.engine.Drop(projection) })
		l.outputs = slices.Delete(l.outputs, i, i+1)
		i--
	}
	return nil
}

func (l *lane) correct(ctx context.Context) error {
	return l.each(func(o *output) error {
		if !o.correcting || l.position() != o.correctAt {
			return nil
		}
		var state fold.State
		l.live.change(func() { state = l.engine.State(o.origin.Projection) })
		return o.correct(ctx, l.engine.World().Position, maps.Collect(state.All()))
	})
}

func (l *lane) flush(ctx context.Context) error {
	err := l.each(func(o *output) error { return o.Flush(ctx) })
	if err == nil {
		l.progress.reach(l.engine.World().Position, l.outputs)
	}
	return err
}

func (l *lane) noteProgress(ctx context.Context) error {
	err := l.flush(ctx)
	if err == nil {
		l.progress.store(ctx)
	}
	return err
}

// join takes in a lane that has come near, and returns [errJoined] unless something fails.
func (l *lane) join(ctx context.Context, a arrival) error {
	l.trailing.Add(-1)
	other := a.lane
	if other == nil {
		return cmp.Or(a.err, errJoined)
	}
	defer other.snapshots.wait()
	if a.err != nil || len(other.outputs) == 0 {
		return cmp.Or(a.err, errJoined)
	}
	if other.position() > l.position() {
		return fmt.Errorf("the %s projection is ahead of the others", other.outputs[0].origin.Projection)
	}
	if err := other.follow(ctx, l.position()); err != nil {
		return err
	}
	l.live.change(func() { l.engine.Merge(other.engine) })
	l.outputs = append(l.outputs, other.outputs...)
	l.snapshots.latest, l.snapshots.tidy = 0, true
	l.progress.resume(other.outputs)
	l.options.Logger.Info("some projections have caught up with the others", "projections", other.engine.Projections())
	return errJoined
}

// close keeps what the lane has folded, if it has ended or was asked to stop.
func (l *lane) close(ctx context.Context, err error) error {
	defer l.snapshots.wait()
	asked := errors.Is(err, context.Canceled) && errors.Is(context.Cause(ctx), context.Canceled)
	if err != nil && !asked || slices.ContainsFunc(l.outputs, func(o *output) bool { return o.torn }) {
		return err
	}
	closing, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopTimeout)
	defer cancel()
	if err := l.noteProgress(closing); err != nil {
		return err
	}
	l.snapshots.saveInterim(closing, l)
	return err
}
