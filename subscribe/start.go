package subscribe

import (
	"context"
	"maps"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A Position is how far a subscriber has come in all its projections. Store it as JSON.
type Position = eventlog.Bookmark

// A Start says where delivery begins. The zero value is [Present].
type Start struct {
	kind     startKind
	position Position
}

type startKind int

const (
	atPresent startKind = iota
	atEnd
	// atBound begins at the position's FromFact and FromTime.
	atBound
)

// Present starts with the last decision on each key that exists, and goes on with all that follows.
func Present() Start { return Start{} }

// Beginning starts with the first decision that the streams hold. In a pruned log it starts with
// the state as of the base, which it delivers as [Present] does.
func Beginning() Start { return Start{kind: atBound} }

// OnlyNew starts after the last decision that the streams hold.
func OnlyNew() Start { return Start{kind: atEnd} }

// FromFact starts with the decisions that a fact caused, or else the next ones.
func FromFact(sequence uint64) Start {
	return Start{kind: atBound, position: Position{FromFact: sequence}}
}

// FromTime starts with the first decision dated at or after a time.
func FromTime(at time.Time) Start {
	return Start{kind: atBound, position: Position{FromTime: at.UTC()}}
}

// After resumes from the position of an earlier delivery, under the same filter. After the zero
// position is [Present].
func After(position Position) Start { return Start{position: clone(position)} }

func (s Start) isBeginning() bool {
	return s.kind == atBound && s.position.FromFact == 0 && s.position.FromTime.IsZero()
}

// reachesInto reports whether the start asks for decisions that pruned facts caused.
func (s Start) reachesInto(pruning eventlog.Pruning) bool {
	last := events.Decision{Origin: events.Origin{Fact: pruning.Through.Sequence, Time: pruning.Through.Time}}
	return pruning.Fact > 0 && s.kind == atBound && !s.isBeginning() && !precedesStart(s.position, last)
}

// cursor finds where a start other than the present state lies in a stream.
func (s Start) cursor(ctx context.Context, decisions *eventlog.Decisions) (eventlog.Cursor, error) {
	if s.kind == atEnd {
		tail, err := decisions.Tail(ctx)
		return tail.Cursor(), err
	}
	sequence, err := decisions.Search(ctx, func(d events.Decision) bool { return precedesStart(s.position, d) })
	if sequence == 0 {
		return eventlog.Cursor{}, err
	}
	before, err := decisions.At(ctx, sequence)
	return before.Cursor(), err
}

func precedesStart(p Position, d events.Decision) bool {
	return d.Fact < p.FromFact || d.Time.Before(p.FromTime)
}

func clone(p Position) Position {
	streams := make(map[events.Projection]eventlog.Cursor, len(p.Streams)+1)
	maps.Copy(streams, p.Streams)
	p.Streams = streams
	return p
}
