package web

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// A progress is part of each answer that a worker's lag can cut short.
type progress struct {
	DecidedThrough uint64 `json:"decidedThrough" jsonschema_description:"The last fact whose decisions are all stored."`
	Behind         uint64 `json:"behind,omitzero" jsonschema_description:"How many of the facts up to the point asked for the answer leaves out, since they are not decided on yet."`
}

// indexed returns a point that the past reaches, since its index may be behind the log.
func (r *request) indexed(point replay.Point) replay.Point {
	if fact, ok := point.Fact(); ok && fact > r.past.Head.Sequence {
		return replay.Point{}
	}
	return point
}

// progressAt is told the fact that a point has turned out to be.
func (r *request) progressAt(point replay.Point, found uint64) progress {
	if fact, ok := point.Fact(); ok {
		found = fact
	} else if found == r.past.Head.Sequence {
		found = max(found, r.head)
	}
	decided := r.past.Decided()
	return progress{DecidedThrough: decided, Behind: found - min(found, decided)}
}

// locate returns the fact at which the request's point is answered. That is an earlier one if a running
// worker has not got there. Without one it is the point itself, whose state is then folded.
func (r *request) locate(ctx context.Context) (events.Position, progress, error) {
	at, err := r.indexed(r.at).Locate(ctx, r.log)
	p := r.progressAt(r.at, at.Sequence)
	if err != nil || p.Behind == 0 {
		return at, p, err
	}
	if r.past.Working && r.past.Indexed && p.DecidedThrough > 0 && p.DecidedThrough >= r.past.Pruning.Through.Sequence && r.past.Current(p.DecidedThrough, events.Projections()...) {
		at, err = r.past.Locate(ctx, query.Bound{Fact: p.DecidedThrough})
	} else {
		p.Behind -= at.Sequence - p.DecidedThrough
	}
	return at, p, err
}

func (r *request) state(ctx context.Context) (query.State, progress, error) {
	at, p, err := r.locate(ctx)
	if err != nil {
		return query.State{}, p, err
	}
	state, err := r.past.State(ctx, at)
	return state, p, err
}
