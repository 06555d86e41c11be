package web

import (
	"context"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	// indexPatience is how long a request waits for an index before it reads the decisions itself.
	indexPatience = 10 * time.Second
	indexInterval = 30 * time.Second
)

type indexKey struct {
	hub        string
	projection events.Projection
}

// Run prepares timelines until the context ends: always those of the hub that the page opens on, and
// another's once it is looked at. Without it they are only slower.
func (s *Site) Run(ctx context.Context) {
	ticker := time.NewTicker(indexInterval)
	defer ticker.Stop()
	for name := s.Hub; ; {
		if hub, err := s.Store.Hub(name); err == nil {
			// A request that needs the index meets the same error, and reports it.
			_ = s.withIndex(ctx, hub, events.ProjectionPlacement, func(*index) {})
			_ = s.withIndex(ctx, hub, events.ProjectionCompliance, func(*index) {})
		}
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			name = s.Hub
		case name = <-s.viewed:
		}
	}
}

func (s *Site) prepare(hub *eventlog.Hub) {
	select {
	case s.viewed <- hub.Name():
	default:
	}
}

func (s *Site) withIndex(ctx context.Context, hub *eventlog.Hub, projection events.Projection, use func(*index)) error {
	x := s.indexes.keep(indexKey{hub.Name(), projection}, func() *index { return newIndex(s.limits.transitions) })
	if err := x.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer x.turn.Release(1)
	err := x.catchUp(ctx, hub, projection)
	if err == nil {
		use(x)
	}
	return err
}

// tracks takes the entities of one projection.
func (s *Site) tracks(ctx context.Context, hub *eventlog.Hub, w *replay.Window, through uint64, filter events.Filter) ([]replay.Track, error) {
	var (
		tracks []replay.Track
		known  bool
	)
	patient, cancel := context.WithTimeout(ctx, indexPatience)
	defer cancel()
	err := s.withIndex(patient, hub, filter.Entities[0].Projections()[0], func(x *index) { tracks, known = x.tracks(w, through, filter) })
	if err == nil && known {
		return tracks, nil
	}
	s.prepare(hub)
	return w.Tracks(ctx, filter)
}
