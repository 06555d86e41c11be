package subscribe

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

const (
	// saveInterval bounds what a crash repeats, at the cost of one synced write each time.
	saveInterval     = 200 * time.Millisecond
	finalSaveTimeout = 5 * time.Second
	// readAhead is how many decisions may wait, decoded from their messages, for the handler.
	readAhead = 64
)

// A run is one call of [Subscriber.Run]. Only that goroutine touches it.
type run struct {
	*Subscriber
	handle Handler
	// position covers all that the handler has returned from without an error.
	position Position
	durable  *eventlog.Durable
	// unsaved stays false until the present state is delivered whole.
	unsaved bool
}

// begin gives every projection a cursor, delivering the present state of those that need it.
func (r *run) begin(ctx context.Context) error {
	start, err := r.chooseStart(ctx)
	if err != nil {
		return err
	}
	r.position = clone(start.position)
	r.position.Filter = describe(r.options.Filter)
	for _, source := range r.sources {
		if _, ok := r.position.Streams[source.projection]; ok {
			continue
		}
		var opening opening
		if err := r.persist(ctx, func() (err error) {
			opening, err = r.open(ctx, source, start)
			return err
		}); err != nil {
			return err
		}
		for _, decision := range opening.state {
			if err := r.deliver(ctx, decision, true); err != nil {
				return err
			}
		}
		r.position.Streams[source.projection] = opening.cursor
	}
	r.unsaved = true
	return r.persist(ctx, func() error { return r.save(ctx) })
}

func (r *run) chooseStart(ctx context.Context) (Start, error) {
	if name := r.options.Durable; name != "" {
		if err := r.persist(ctx, func() (err error) {
			r.durable, err = r.hub.ClaimDurable(ctx, name, r.checkFilter)
			return err
		}); err != nil {
			return Start{}, err
		}
		if saved := r.durable.Bookmark(); len(saved.Streams) > 0 {
			return After(saved), nil
		}
	}
	return r.options.Start, r.checkFilter(r.options.Start.position)
}

func (r *run) checkFilter(position Position) error {
	if filter := describe(r.options.Filter); len(position.Streams) > 0 && position.Filter != filter {
		return fmt.Errorf("%w: it was %q, and is now %q", ErrFilterChanged, position.Filter, filter)
	}
	return nil
}

// follow hands over what the projections' readers find, until one of them or the handler fails.
func (r *run) follow(ctx context.Context) error {
	var readers sync.WaitGroup
	defer readers.Wait()
	readCtx, stop := context.WithCancel(ctx)
	defer stop()

	steps := make(chan step, readAhead)
	behind := map[events.Projection]bool{}
	for _, source := range r.sources {
		behind[source.projection] = true
		reader := &reader{Subscriber: r.Subscriber, source: source, cursor: r.position.Streams[source.projection], steps: steps}
		readers.Go(func() { reader.run(readCtx) })
	}
	saves := time.NewTicker(saveInterval)
	defer saves.Stop()
	for ctx.Err() == nil {
		var err error
		select {
		case <-ctx.Done():
		case <-saves.C:
			// An outage only puts the save off.
			if err = r.save(ctx); errors.Is(err, eventlog.ErrUnavailable) {
				err = nil
			}
		case step := <-steps:
			err = r.take(ctx, step, behind)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *run) take(ctx context.Context, step step, behind map[events.Projection]bool) error {
	if step.err != nil {
		return step.err
	}
	if step.decision != nil {
		err := r.deliver(ctx, *step.decision, false)
		r.unsaved = r.unsaved || err == nil
		return err
	}
	if step.reached.Sequence != r.position.Streams[step.projection].Sequence {
		r.position.Streams[step.projection], r.unsaved = step.reached, true
	}
	last := behind[step.projection] && len(behind) == 1
	delete(behind, step.projection)
	if last && r.options.CaughtUp != nil {
		return r.options.CaughtUp(ctx, clone(r.position))
	}
	return nil
}

// deliver moves the position past a decision, once the handler has dealt with it if it is to see it.
func (r *run) deliver(ctx context.Context, decision eventlog.StoredDecision, present bool) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	change, err := decision.Change()
	switch {
	case errors.Is(err, events.ErrUnknownEntity):
	case err != nil:
		return fmt.Errorf("%s decision %d: %w", decision.Projection, decision.Sequence, err)
	case present && (change.Event == events.KeyRemoved || change.Entity == events.EntityRules):
	case !present && precedesStart(r.position, decision.Decision):
	default:
		next := clone(r.position)
		next.Streams[decision.Projection] = decision.Cursor()
		if err := r.handle(ctx, Delivery{Decision: decision.Decision, Change: change, Present: present, Position: next}); err != nil {
			return err
		}
	}
	r.position.Streams[decision.Projection] = decision.Cursor()
	return nil
}

func (r *run) save(ctx context.Context) error {
	if r.durable == nil || !r.unsaved {
		return nil
	}
	err := r.durable.Save(ctx, clone(r.position))
	r.unsaved = err != nil
	return err
}
