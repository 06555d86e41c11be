// Package replay answers questions about a hub's past from its log: the state at any point, and the
// decisions between two. It never writes to a hub, and never acts on one.
package replay

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A Point is a place in a log: after a fact, or at a time. The zero value is the log's head.
type Point struct {
	sequence uint64
	time     time.Time
	kind     pointKind
}

type pointKind int

const (
	atHead pointKind = iota
	atFact
	atTime
)

// AtFact is the point just after a fact. 0 is before the first.
func AtFact(sequence uint64) Point { return Point{kind: atFact, sequence: sequence} }

// AtTime is the point after every fact dated at or before a time.
func AtTime(t time.Time) Point { return Point{kind: atTime, time: t.UTC()} }

// IsHead reports whether the point is the zero value.
func (p Point) IsHead() bool { return p.kind == atHead }

// Time returns the point's time, if it was given as one.
func (p Point) Time() (time.Time, bool) { return p.time, p.kind == atTime }

// Fact returns the point's sequence, if it was given as one.
func (p Point) Fact() (uint64, bool) { return p.sequence, p.kind == atFact }

// String writes the point as [ParsePoint] reads it.
func (p Point) String() string {
	switch p.kind {
	case atFact:
		return strconv.FormatUint(p.sequence, 10)
	case atTime:
		return p.time.Format(time.RFC3339Nano)
	}
	return "head"
}

// Resolve returns the last fact of a log at the point, or 0 if the point is before its first.
// A point before the log's [eventlog.Log.Beginning] gives an [*eventlog.PrunedError].
func (p Point) Resolve(ctx context.Context, log *eventlog.Log) (uint64, error) {
	if query.In(ctx, log.Hub()) != nil {
		position, err := p.Locate(ctx, log)
		return position.Sequence, err
	}
	if p.kind == atTime {
		return log.SequenceAt(ctx, p.time)
	}
	head, err := log.Head(ctx)
	switch {
	case err != nil || p.kind == atHead:
		return head.Sequence, err
	case p.sequence > head.Sequence:
		return 0, fmt.Errorf("there is no fact %d: the log ends at %d", p.sequence, head.Sequence)
	}
	pruning, err := log.Beginning(ctx)
	if err == nil && p.sequence < pruning.Through.Sequence {
		return 0, pruning.Refusal()
	}
	return p.sequence, err
}

func (p Point) bound() query.Bound {
	switch p.kind {
	case atFact:
		return query.Bound{Fact: p.sequence}
	case atTime:
		// The zero time would set no bound.
		return query.Bound{Fact: query.End, Time: cmp.Or(p.time, time.Time{}.Add(1))}
	}
	return query.Bound{Fact: query.End}
}

// Locate is [Point.Resolve] for the fact's whole position.
func (p Point) Locate(ctx context.Context, log *eventlog.Log) (events.Position, error) {
	ctx, past, err := query.Of(ctx, log)
	if err != nil {
		return events.Position{}, err
	}
	return past.Find(ctx, p.bound())
}
