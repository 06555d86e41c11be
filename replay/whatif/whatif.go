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
	start replay.States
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
	return &sandbox{Fold: fold, start: replay.StatesOf(fold)}, nil
}

func (s *sandbox) requireFresh(projections ...events.Projection) error {
	for _, projection := range projections {
		if freshness := s.start.Stale(projection); freshness != nil {
			return fmt.Errorf("%w: the %s projection is out of date since %s. %s",
				ErrStale, projection, freshness.Since.Format(time.RFC3339), freshness.Detail())
		}
	}
	return nil
}

func (s *sandbox) record(body events.Body) {
	if s.err != nil {
		return
	}
	var (
		fact  events.Fact
		input projector.Input
	)
	if fact, s.err = s.Position().Next(s.Position().Time, body); s.err == nil {
		input, s.err = projector.Parse(fact)
	}
	if s.err == nil {
		s.Apply(input)
	}
}

func (s *sandbox) add(ref events.Ref, view kube.Object) {
	object, err := events.Marshal(view)
	s.err = errors.Join(s.err, err)
	s.record(events.ObjectChange{Change: events.ObjectAdded, Ref: ref, Object: object})
}

func (s *sandbox) remove(ref events.Ref) {
	s.record(events.ObjectChange{Change: events.ObjectDeleted, Ref: ref})
}
