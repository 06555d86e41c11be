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

func (s *site) history(ctx context.Context, r *request) (history, error) {
	end, err := locate(ctx, r.log, r.to)
	if err != nil {
		return history{}, err
	}
	key := historyKey{end.Hash, r.log.Hub().Name(), r.from.String(), r.to.String(), r.of, r.query.Namespace, r.query.Name}
	return s.histories.get(key, func() (h history, err error) {
		if r.of == ofCluster {
			err = h.readCluster(ctx, r)
		} else {
			err = h.readRollUp(ctx, r)
		}
		slices.SortStableFunc(h.gaps, func(a, b gap) int { return cmp.Compare(b.Duration(), a.Duration()) })
		h.gaps, h.marks = h.gaps[:min(len(h.gaps), maxLimit)], h.marks[max(0, len(h.marks)-maxLimit):]
		slices.SortStableFunc(h.gaps, func(a, b gap) int { return a.From.Compare(b.From) })
		return h, err
	})
}

func (h *history) readRollUp(ctx context.Context, r *request) error {
	of := events.Entity(r.of)
	t, err := replay.TimelineOf(ctx, r.log, replay.TimelineOptions{Of: of, Namespace: r.query.Namespace, Name: r.query.Name, From: r.from, To: r.to})
	if h.Span, h.tracks = t.Span, t.Clusters; len(t.Overall) > 0 {
		h.tracks = append(h.tracks, replay.Track{Key: events.Key{Entity: of, Namespace: r.query.Namespace, Name: r.query.Name}, Segments: t.Overall})
	}
	h.addGaps(of, t.Unobserved)
	h.addMarks(t.Evictions)
	return err
}

func (h *history) readCluster(ctx context.Context, r *request) error {
	cluster := r.query.Name
	for _, part := range []events.Entity{events.EntityPolicyCluster, events.EntityPlacementCluster} {
		w, err := replay.OpenWindow(ctx, r.log, part.Projections()[0], r.from, r.to)
		if err != nil {
			return err
		}
		tracks, err := w.Tracks(ctx, events.Filter{Entities: []events.Entity{part}, Cluster: cluster})
		if err != nil {
			return err
		}
		h.Span, h.tracks = w.Span, append(tracks, h.tracks...)
		h.addGaps(rollUpOf(part), w.Unobserved())
		if part == events.EntityPlacementCluster {
			verdicts, err := w.Verdicts(ctx)
			if err != nil {
				return err
			}
			h.addMarks(slices.DeleteFunc(verdicts, func(v replay.Verdict) bool { return v.Cluster != cluster }))
		}
	}
	return nil
}

func (h *history) addGaps(of events.Entity, spans replay.Gaps) {
	for _, span := range spans {
		h.gaps = append(h.gaps, gap{span, of})
	}
}

func (h *history) addMarks(verdicts []replay.Verdict) {
	for _, v := range verdicts {
		h.marks = append(h.marks, mark{v.Name, v.Placement, v.Cluster, v.Verdict, v.CarriedOut(), v.Detail(), v.DecidedAt, v.DecidedFact})
	}
}
