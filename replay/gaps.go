package replay

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
)

// Gaps are spans in which the hub was not observed, in order and apart from each other.
type Gaps []Span

// endOfTime is the last moment that a fact can be dated.
var endOfTime = time.Date(9999, 12, 31, 23, 59, 59, 999_999_999, time.UTC)

// Within returns the parts of the gaps that lie in a span.
func (g Gaps) Within(span Span) Gaps {
	first, _ := slices.BinarySearchFunc(g, span.From, func(gap Span, t time.Time) int { return gap.To.Compare(t) })
	var parts Gaps
	for _, gap := range g[first:] {
		if !gap.From.Before(span.To) {
			break
		}
		if part := gap.Within(span); part.To.After(part.From) {
			parts = append(parts, part)
		}
	}
	return parts
}

// Duration adds the gaps up.
func (g Gaps) Duration() (total time.Duration) {
	for _, gap := range g {
		total += gap.Duration()
	}
	return total
}

// Around returns the gap that a moment lies in or ends.
func (g Gaps) Around(moment time.Time) (Span, bool) {
	i := slices.IndexFunc(g, func(gap Span) bool { return gap.From.Before(moment) && !gap.To.Before(moment) })
	if i < 0 {
		return Span{}, false
	}
	return g[i], true
}

// findGaps returns all time outside what the log covers, and the gaps that a projection has
// announced. It reads to the stream's end, since a gap is announced only when the bridge returns.
func (w *Window) findGaps(ctx context.Context, oldest, vouching events.Position) (Gaps, error) {
	confirmed, err := w.past.WatchedUntil(ctx, vouching, func(kind events.Kind) bool { return projector.Reads(w.projection, kind) })
	if err != nil {
		return nil, err
	}
	gaps, open := Gaps{{To: oldest.Time}, {confirmed, endOfTime}}, false
	if w.projection.Optional() {
		// While it is dormant it announces no gap, so it vouches for no time.
		gaps, open = append(gaps, Span{oldest.Time, endOfTime}), true
	}
	announcements := w.selection(events.Filter{Entities: []events.Entity{events.EntityFreshness}, Name: string(w.projection)})
	for entry, err := range flow.Map(w.past.History(ctx, announcements.Between(0, query.End)), entryOf) {
		if err != nil {
			return nil, err
		}
		freshness, _ := entry.Change.Value.(*events.Freshness)
		if freshness == nil {
			// The projection was switched off, unless new rules have merely found that it never had to wait.
			freshness = &events.Freshness{Stale: !entry.Correction, Since: entry.Time}
		}
		if entry.Fact <= oldest.Sequence {
			// The announcement that a pruning has kept still vouches for the time up to the base.
			gaps[0].To = freshness.Since
		}
		switch {
		case freshness.Stale && !open:
			gaps, open = append(gaps, Span{freshness.Since, endOfTime}), true
		case !freshness.Stale && open:
			gaps[len(gaps)-1].To, open = freshness.Since, false
		}
	}
	return gaps.merged(), nil
}

func (g Gaps) merged() Gaps {
	slices.SortFunc(g, func(a, b Span) int { return a.From.Compare(b.From) })
	var merged Gaps
	for _, gap := range g {
		switch last := len(merged) - 1; {
		case !gap.To.After(gap.From):
		case last < 0 || gap.From.After(merged[last].To):
			merged = append(merged, gap)
		case gap.To.After(merged[last].To):
			merged[last].To = gap.To
		}
	}
	return merged
}
