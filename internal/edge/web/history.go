package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// readHistory gives a timeline its span, gaps, evictions and earlier rules, and returns the tracks to draw its rows from.
func (t *timeline) readHistory(ctx context.Context, r *request) (all []replay.Track, _ error) {
	for _, part := range []events.Entity{events.EntityPlacementCluster, events.EntityPolicyCluster} {
		if r.of != ofCluster && r.of != string(rollUpOf(part)) {
			continue
		}
		tracks, err := t.extend(ctx, r, part)
		if err != nil {
			return nil, err
		}
		all = append(all, tracks...)
	}
	slices.SortStableFunc(t.Unobserved, func(a, b gap) int { return cmp.Compare(b.Duration(), a.Duration()) })
	t.Unobserved, t.Evictions = t.Unobserved[:min(len(t.Unobserved), maxLimit)], t.Evictions[max(0, len(t.Evictions)-maxLimit):]
	slices.SortStableFunc(t.Unobserved, func(a, b gap) int { return a.From.Compare(b.From) })
	slices.Sort(t.EarlierRules)
	t.EarlierRules = slices.Compact(t.EarlierRules)
	return all, nil
}

// extend adds what the projection of one per-cluster entity has on the request's subject.
func (t *timeline) extend(ctx context.Context, r *request, part events.Entity) ([]replay.Track, error) {
	filter := events.Filter{Entities: []events.Entity{part, rollUpOf(part)}, Namespace: r.query.Namespace, Name: r.query.Name}
	if r.of == ofCluster {
		filter = events.Filter{Entities: []events.Entity{part}, Cluster: r.query.Name}
	}
	w, err := replay.OpenWindow(ctx, r.log, part.Projections()[0], r.indexed(r.from), r.indexed(r.to))
	if err != nil {
		return nil, err
	}
	before, _ := w.Facts()
	t.EarlierRules = append(t.EarlierRules, r.past.Earlier(part.Projections()[0], before)...)
	tracks, err := w.Tracks(ctx, filter)
	if err != nil {
		return nil, err
	}
	// A filter's empty namespace matches any, but the request's means none.
	tracks = slices.DeleteFunc(tracks, func(track replay.Track) bool { return r.of != ofCluster && track.Namespace != r.query.Namespace })
	t.Span = w.Span
	for _, span := range w.Unobserved() {
		t.Unobserved = append(t.Unobserved, gap{span, rollUpOf(part)})
	}
	if part != events.EntityPlacementCluster || r.query.Namespace != "" {
		return tracks, nil
	}
	verdicts, err := w.Verdicts(ctx)
	for _, v := range verdicts {
		if r.of == ofCluster && v.Cluster == r.query.Name || r.of == ofPlacement && v.Placement == r.query.Name {
			t.Evictions = append(t.Evictions, mark{v.Name, v.Placement, v.Cluster, verdictOf(v), v.CarriedOut(), v.Detail(), v.DecidedAt, v.DecidedFact})
		}
	}
	return tracks, err
}

// verdictOf shows none that rests on a kind which was not seen.
func verdictOf(v replay.Verdict) events.Verdict {
	if v.Unseen != "" {
		return events.Undetermined
	}
	return v.Verdict
}
