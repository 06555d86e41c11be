// Package hubs puts one question to every hub of a store. Each hub's part of the answer says how far it can be relied on,
// and no hub's fault takes away another's part. docs/hubs.md is the guide.
package hubs

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/damage"
	"github.com/fleetfold/fleetfold/replay"
)

// AtOnce is how many hubs are worked on together: enough that a slow one holds up no other, and few enough to bound the memory.
const AtOnce = 4

// A Summary says what an answer as a whole can be relied on for.
type Summary struct {
	Partial bool `json:"partial" jsonschema_description:"Some hub is Behind, Unrecorded or Failed, so the answer lacks all or some of its part."`
	Stale   bool `json:"stale" jsonschema_description:"Some hub is Stale, so its part is what was last known."`
}

// Summarize sums the hubs' coverage up.
func Summarize(all []Coverage) Summary {
	return Summary{
		Partial: slices.ContainsFunc(all, Coverage.Lacking),
		Stale:   slices.ContainsFunc(all, func(c Coverage) bool { return c.State == Stale }),
	}
}

// An Answer has a part for each hub, by name.
type Answer[T any] struct {
	Summary
	Hubs []Part[T] `json:"hubs"`
}

// A Part is one hub's.
type Part[T any] struct {
	Coverage
	Answer *T `json:"answer,omitempty" jsonschema_description:"What the same question about this hub alone gives. It is left out if the hub has no answer."`
}

// Coverage returns each hub's.
func (a Answer[T]) Coverage() []Coverage {
	all := make([]Coverage, len(a.Hubs))
	for i, part := range a.Hubs {
		all[i] = part.Coverage
	}
	return all
}

// Map converts each hub's answer.
func Map[S, T any](from Answer[S], convert func(S) T) Answer[T] {
	to := Answer[T]{Summary: from.Summary, Hubs: make([]Part[T], len(from.Hubs))}
	for i, part := range from.Hubs {
		to.Hubs[i].Coverage = part.Coverage
		if part.Answer != nil {
			to.Hubs[i].Answer = new(convert(*part.Answer))
		}
	}
	return to
}

// Gather has ask fill in each hub's part, several at once. An error takes the place of that hub's answer alone.
func Gather[T any](names []string, ask func(*Part[T]) error) Answer[T] {
	answer := Answer[T]{Hubs: make([]Part[T], len(names))}
	var asking errgroup.Group
	asking.SetLimit(AtOnce)
	for i, name := range names {
		part := &answer.Hubs[i]
		part.Hub = name
		asking.Go(func() error {
			if err := ask(part); err != nil {
				part.Answer = nil
				part.Fail(err)
			}
			return nil
		})
	}
	_ = asking.Wait() // None fails.
	answer.Summary = Summarize(answer.Coverage())
	return answer
}

// Open returns a hub's log and its last fact, unless it is known to have lost some.
func Open(ctx context.Context, store *eventlog.Store, name string) (*eventlog.Log, events.Position, error) {
	hub, err := store.Hub(name)
	if err != nil {
		return nil, events.Position{}, err
	}
	log, err := hub.Log(ctx)
	if err == nil {
		err = damage.CheckHead(ctx, log)
	} else if errors.Is(err, eventlog.ErrNoLog) && hasDecisions(ctx, hub) {
		err = eventlog.ErrForeignDecisions
	}
	if err != nil {
		return nil, events.Position{}, err
	}
	head, err := log.Head(ctx)
	return log, head, err
}

func hasDecisions(ctx context.Context, hub *eventlog.Hub) bool {
	return slices.ContainsFunc(events.Projections(), func(projection events.Projection) bool {
		tail, err := damage.Tail(ctx, hub, projection)
		return err == nil && tail.Sequence > 0
	})
}

// CheckPoint refuses points that are not the same moment on every hub.
func CheckPoint(points ...replay.Point) error {
	for _, point := range points {
		if _, isFact := point.Fact(); isFact {
			return errors.New("each hub numbers its own facts, so give a time, a date or an age")
		}
	}
	return nil
}
