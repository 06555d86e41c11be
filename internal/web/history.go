package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A history is all that a timeline is drawn from. It is kept while someone scrubs, pages or searches.
type history struct {
	replay.Span
	tracks []replay.Track
	gaps   []gap
	marks  []mark
}

type historyKey struct {
	// through is the hash of the last fact in the span.
	through             events.Hash
	hub, from, to       string
	of, namespace, name string
}

func (s *Site) history(ctx context.Context, r *request) (history, error) {
	end, err := locate(ctx, r.log, r.to)
	if err != nil {
		return history{}, err
	}
	if r.to.IsHead() {
		r.to = replay.AtFact(end.Sequence)
	}
	key := historyKey{end.Hash, r.log.Hub().Name(), r.from.String(), r.to.String(), r.of, r.query.Namespace, r.query.Name}
	return s.histories.get(key, func() (h history, _ error) {
		for _, part := range []events.Entity{events.EntityPlacementCluster, events.EntityPolicyCluster} {
			if r.of != ofCluster && r.of != string(rollUpOf(part)) {
				continue
			}
			if err := s.extend(ctx, &h, r, part, end.Sequence); err != nil {
				return h, err
			}
		}
		slices.SortStableFunc(h.gaps, func(a, b gap) int { return cmp.Compare(b.Duration(), a.Duration()) })
		h.gaps, h.marks = h.gaps[:min(len(h.gaps), maxLimit)], h.marks[max(0, len(h.marks)-maxLimit):]
		slices.SortStableFunc(h.gaps, func(a, b gap) int { return a.From.Compare(b.From) })
		return h, nil
	})
}

// extend adds what the projection of one per-cluster entity has on the request's subject.
func (s *Site) extend(ctx context.Context, h *history, r *request, part events.Entity, through uint64) error {
	filter := events.Filter{Entities: []events.Entity{part, rollUpOf(part)}, Namespace: r.query.Namespace, Name: r.query.Name}
	if r.of == ofCluster {
		filter = events.Filter{Entities: []events.Entity{part}, Cluster: r.query.Name}
	}
	w, err := replay.OpenWindow(ctx, r.log, part.Projections()[0], r.from, r.to)
	if err != nil {
		return err
	}
	tracks, err := s.tracks(ctx, r.log.Hub(), w, through, filter)
	if err != nil {
		return err
	}
	// A filter's empty namespace matches any, but the request's means none.
	tracks = slices.DeleteFunc(tracks, func(t replay.Track) bool { return r.of != ofCluster && t.Namespace != r.query.Namespace })
	h.Span, h.tracks = w.Span, append(h.tracks, tracks...)
	for _, span := range w.Unobserved() {
		h.gaps = append(h.gaps, gap{span, rollUpOf(part)})
	}
	if part != events.EntityPlacementCluster || r.query.Namespace != "" {
		return nil
	}
	verdicts, err := w.Verdicts(ctx)
	for _, v := range verdicts {
		if r.of == ofCluster && v.Cluster == r.query.Name || r.of == ofPlacement && v.Placement == r.query.Name {
			h.marks = append(h.marks, mark{v.Name, v.Placement, v.Cluster, v.Verdict, v.CarriedOut(), v.Detail(), v.DecidedAt, v.DecidedFact})
		}
	}
	return err
}
