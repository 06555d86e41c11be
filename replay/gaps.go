package replay

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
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
func findGaps(ctx context.Context, log *eventlog.Log, projection events.Projection, covered Span) (Gaps, error) {
	gaps := Gaps{{To: covered.From}, {covered.To, endOfTime}}
	open := false
	announcements := Query{Filter: events.Filter{Entities: []events.Entity{events.EntityFreshness}, Name: string(projection)}}
	for entry, err := range announcements.read(ctx, log.Hub(), projection) {
		if err != nil {
			return nil, err
		}
		// A tombstone means that the projection was switched off.
		switch freshness, _ := entry.Change.Value.(*events.Freshness); {
		case freshness == nil && !open:
			gaps, open = append(gaps, Span{entry.Time, endOfTime}), true
		case freshness == nil:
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

// lastConfirmed returns the time up to which a tick or a fact vouches for each watched kind that a projection reads.
func lastConfirmed(ctx context.Context, log *eventlog.Log, projection events.Projection) (time.Time, error) {
	head, err := log.Head(ctx)
	if err != nil {
		return time.Time{}, err
	}
	kinds, err := coverage(ctx, log, head.Sequence)
	if err != nil {
		return time.Time{}, err
	}
	earliest := head.Time
	for _, kind := range kinds {
		if kind.State != events.Watching || !kind.Confirmed.Before(earliest) || !projector.Reads(projection, kind.Kind) {
			continue
		}
		last, err := log.LastFact(ctx, events.KindSubjects(kind.Kind))
		if err != nil {
			return time.Time{}, err
		}
		if last != nil && last.Time.After(kind.Confirmed) {
			kind.Confirmed = last.Time
		}
		if kind.Confirmed.Before(earliest) {
			earliest = kind.Confirmed
		}
	}
	return earliest, nil
}
