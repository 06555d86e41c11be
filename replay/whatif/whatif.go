// Package whatif says what the projections would decide if something happened on the hub. It folds
// made-up facts onto a past or present state in memory, and writes nothing.
package whatif

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// ErrStale means that the log does not know the hub's objects well enough for an answer.
var ErrStale = errors.New("the log cannot answer")

// Options say which state a question starts from.
type Options struct {
	At replay.Point
	replay.Options
}

// A sandbox is a fold that takes made-up facts. They are all dated as the last real one, so no deadline passes.
type sandbox struct {
	*projector.Fold
	// start is the state before the first made-up fact.
	start projector.View
	// err is the first failure, after which nothing is folded.
	err error
}

func openSandbox(ctx context.Context, log *eventlog.Log, options Options) (*sandbox, error) {
	fold, err := replay.FoldAt(ctx, log, options.At, options.Options)
	if err != nil {
		return nil, err
	}
	if fold.Position().Sequence == 0 {
		return nil, fmt.Errorf("%w: nothing had been recorded by %s", ErrStale, options.At)
	}
	return &sandbox{Fold: fold, start: fold.View()}, nil
}

func (s *sandbox) RequireFresh(projections ...events.Projection) error {
	for _, projection := range projections {
		freshness, _ := s.start.Get(events.Key{Entity: events.EntityFreshness, Name: string(projection)}).(*events.Freshness)
		if freshness != nil && freshness.Stale {
			return fmt.Errorf("%w: the %s projection is out of date since %s. %s",
				ErrStale, projection, freshness.Since.Format(time.RFC3339), freshness.Detail())
		}
	}
	return nil
}

func (s *sandbox) Record(body events.Body) {
	if s.err != nil {
		return
	}
	var input projector.Input
	fact, err := s.Position().Next(s.Position().Time, body)
	if err == nil {
		input, err = projector.Parse(fact)
	}
	if err == nil {
		s.Apply(input)
	}
	s.err = err
}

func (s *sandbox) Add(ref events.Ref, view kube.Object) {
	object, err := events.Marshal(view)
	s.err = errors.Join(s.err, err)
	s.Record(events.ObjectChange{Change: events.ObjectAdded, Ref: ref, Object: object})
}

func (s *sandbox) Views(kinds ...events.Kind) map[events.Ref]kube.Object {
	views := map[events.Ref]kube.Object{}
	for _, object := range s.ObjectsOf(kinds...) {
		views[object.Ref] = object.View
	}
	return views
}
