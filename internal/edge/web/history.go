package web

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// readHistory gives a timeline its span, gaps, evictions and earlier rules, and returns the tracks to draw its rows from.
func (t *timeline) readHistory(ctx context.Context, r *request) (all []track, _ error) {
	read := []query.Family{query.FamilyOf(r.of)}
	if r.of == ofCluster {
		read = slices.DeleteFunc(slices.Clone(query.Families), func(f query.Family) bool { return !r.fine && f.Projection().Optional() })
	}
	windows := map[events.Projection]*replay.Window{}
	for _, f := range read {
		w, err := replay.OpenWindow(ctx, r.log, f.Projection(), r.indexed(r.from), r.indexed(r.to))
		if err != nil {
			return nil, err
		}
		tracks, err := t.extend(ctx, r, f, w)
		if err != nil {
			return nil, err
		}
		all, windows[f.Projection()] = append(all, tracks...), w
	}
	if r.of == ofCluster && r.fine {
		health, err := t.readHealth(ctx, r, windows)
		if err != nil {
			return nil, err
		}
		all = append(all, health...)
	}
	slices.SortStableFunc(t.Unobserved, func(a, b gap) int { return cmp.Compare(b.Duration(), a.Duration()) })
	t.Unobserved, t.Evictions = t.Unobserved[:min(len(t.Unobserved), maxLimit)], t.Evictions[max(0, len(t.Evictions)-maxLimit):]
	slices.SortStableFunc(t.Unobserved, func(a, b gap) int { return a.From.Compare(b.From) })
	slices.Sort(t.EarlierRules)
	t.EarlierRules = slices.Compact(t.EarlierRules)
	return all, nil
}

// extend adds what one family's projection has on the request's subject.
func (t *timeline) extend(ctx context.Context, r *request, f query.Family, w *replay.Window) ([]track, error) {
	selection := r.ownKeys()
	selection.Projections = []events.Projection{f.Projection()}
	tracks, err := readTracks(ctx, r.past, w, selection)
	if err != nil || len(tracks) == 0 && r.of == ofCluster && f.Projection().Optional() {
		return nil, err
	}
	before, _ := w.Facts()
	t.Span, t.EarlierRules = w.Span, append(t.EarlierRules, r.past.Earlier(f.Projection(), before)...)
	gaps := w.Gaps
	if f.Projection().Optional() {
		// The first lasts until the hub had anything of its kinds, and no track begins before that.
		gaps = gaps[1:]
	}
	t.addGaps(f.RollUp, gaps.Within(w.Span))
	if f.RollUp != events.EntityPlacement || r.query.Namespace != "" {
		return tracks, nil
	}
	verdicts, err := w.Verdicts(ctx)
	for _, v := range verdicts {
		if r.of == ofCluster && v.Cluster == r.query.Name || r.of != ofCluster && v.Placement == r.query.Name {
			t.Evictions = append(t.Evictions, mark{v.Name, v.Placement, v.Cluster, verdictOf(v), v.CarriedOut(), v.Detail(), v.DecidedAt, v.DecidedFact})
		}
	}
	return tracks, err
}

func (t *timeline) addGaps(of events.Entity, gaps replay.Gaps) {
	for _, span := range gaps {
		t.Unobserved = append(t.Unobserved, gap{span, of})
	}
}

// readHealth returns a cluster's own track, if it was a member in the span. It has the gaps of the projections that read its kinds.
func (t *timeline) readHealth(ctx context.Context, r *request, windows map[events.Projection]*replay.Window) ([]track, error) {
	w, health := windows[events.ProjectionPlacement], track{Key: r.subject()}
	before, last := w.Facts()
	changes, kinds, err := members.HealthOverTime(ctx, r.past, r.query.Name, before, last)
	for _, change := range changes {
		health.extend(w, change.Time, held{fact: change.Fact, state: string(change.Health)})
	}
	if err != nil || len(health.held) == 0 {
		return nil, err
	}
	for projection, w := range windows {
		if !projection.Optional() && slices.ContainsFunc(kinds, func(kind events.Kind) bool { return projector.Reads(projection, kind) }) {
			health.gaps = append(health.gaps, w.Unobserved()...)
		}
	}
	health.gaps = united(health.gaps)
	t.addGaps(ofCluster, health.gaps)
	return []track{health}, nil
}

// united puts spans in order, and joins those that overlap.
func united(spans replay.Gaps) (gaps replay.Gaps) {
	slices.SortFunc(spans, func(a, b replay.Span) int { return a.From.Compare(b.From) })
	for _, span := range spans {
		if last := len(gaps) - 1; last < 0 || span.From.After(gaps[last].To) {
			gaps = append(gaps, span)
		} else if span.To.After(gaps[last].To) {
			gaps[last].To = span.To
		}
	}
	return gaps
}

// verdictOf shows none that rests on a kind which was not seen.
func verdictOf(v replay.Verdict) events.Verdict {
	if v.Unseen != "" {
		return events.Undetermined
	}
	return v.Verdict
}
