package replay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ErrBehind means that an answer would rest on decisions that no worker has stored yet.
var ErrBehind = errors.New("the stored decisions are behind the facts")

// ErrBadRange means that two points do not bound a span of time that can be measured.
var ErrBadRange = errors.New("the range is not valid")

// longestRange, in years, is well within what a time.Duration holds.
const longestRange = 200

// A Span is the time from one moment to another.
type Span struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// Duration returns the span's length.
func (s Span) Duration() time.Duration { return s.To.Sub(s.From) }

// Within returns the part of the span that lies in another. It has no length if there is none.
func (s Span) Within(other Span) Span {
	if s.From.Before(other.From) {
		s.From = other.From
	}
	if s.To.After(other.To) {
		s.To = other.To
	}
	if s.To.Before(s.From) {
		s.To = s.From
	}
	return s
}

// A Window is a span of one projection's history, for which all decisions are stored. Both of its
// ends are included.
type Window struct {
	Span
	// Head is the log's last fact when the window was opened.
	Head events.Position
	// Gaps are all the log's unobserved spans, in order and apart, whether in the window or not. The
	// first runs from long ago, and the last without end. In a pruned log the first takes in the gaps that are pruned.
	Gaps Gaps

	past       *query.Past
	projection events.Projection
	// The window has the decisions of the facts after after, up to and including through.
	after, through uint64
}

// OpenWindow bounds a projection's history. The zero value of from is the oldest fact or the base, and that of
// to the newest. It returns [ErrBehind] rather than a window with decisions missing.
func OpenWindow(ctx context.Context, log *eventlog.Log, projection events.Projection, from, to Point) (*Window, error) {
	ctx, past, err := query.Of(ctx, log)
	if err == nil {
		err = cmp.Or(past.Check(projection), Query{From: from}.checkNotPruned(past.Pruning))
	}
	if err != nil {
		return nil, err
	}
	w := &Window{Head: past.Head, past: past, projection: projection}
	oldest, err := past.Find(ctx, query.Bound{Fact: max(past.Pruning.Through.Sequence, 1)})
	if err != nil {
		return nil, err
	}
	if w.through, w.To, err = to.locate(ctx, past, oldest); err != nil {
		return nil, err
	}
	switch {
	case !from.IsHead():
		_, w.From, err = from.locate(ctx, past, oldest)
		if err == nil {
			w.after, err = from.before(ctx, past)
		}
	case past.Pruning.Fact > 0:
		w.From, w.after = oldest.Time, oldest.Sequence
	default:
		w.From = slices.MinFunc([]time.Time{oldest.Time, w.To}, time.Time.Compare)
	}
	switch {
	case err != nil:
		return nil, err
	case w.To.Before(w.From):
		return nil, fmt.Errorf("%w: it starts at %s, after its end at %s", ErrBadRange, AtTime(w.From), AtTime(w.To))
	case w.From.AddDate(longestRange, 0, 0).Before(w.To):
		return nil, fmt.Errorf("%w: it is longer than %d years", ErrBadRange, longestRange)
	}
	vouching, err := w.lastVouching(ctx)
	if err == nil {
		w.Gaps, err = w.findGaps(ctx, oldest, vouching)
	}
	return w, err
}

// locate returns the last fact at a point, and the point's time.
func (p Point) locate(ctx context.Context, past *query.Past, oldest events.Position) (uint64, time.Time, error) {
	position, err := past.Find(ctx, p.bound())
	switch {
	case p.kind == atTime:
		return position.Sequence, p.time, err
	case position.Sequence == 0:
		return 0, oldest.Time, err
	}
	return position.Sequence, position.Time, err
}

// lastVouching returns the last fact that can show the window to be observed. That is the head, unless decisions are missing.
func (w *Window) lastVouching(ctx context.Context) (events.Position, error) {
	// A change of coverage that is still to be decided on may announce a gap inside the window.
	coverage, err := query.First(w.past.Facts(ctx, query.FactSelection{Subject: events.FactSubject(events.Coverage{}), Through: query.End}))
	decided := w.past.Decided(w.projection)
	switch {
	case err != nil || decided >= max(w.through, coverage.Sequence):
		return w.Head, err
	case w.past.Lenient:
		return w.past.Locate(ctx, query.Bound{Fact: decided})
	}
	advice := `Let the worker catch up, or run "fleetfold worker --once"`
	if stopped := w.past.Streams[w.projection].Stopped; stopped != "" {
		advice = "The worker has stopped the projection: " + stopped
	}
	return events.Position{}, fmt.Errorf("%w: they reach fact %d of %d. %s", ErrBehind, decided, w.Head.Sequence, advice)
}

// Facts returns the last fact before the window, and the last in it.
func (w *Window) Facts() (before, last uint64) { return w.after, w.through }

// Unobserved returns the parts of the window in which the projection's kinds were not observed.
func (w *Window) Unobserved() Gaps { return w.Gaps.Within(w.Span) }

// Includes reports whether a decision is at or after the window's start.
func (w *Window) Includes(decision events.Decision) bool { return decision.Fact > w.after }

// History yields the decisions that a filter selects, from the oldest up to the window's end.
func (w *Window) History(ctx context.Context, filter events.Filter) iter.Seq2[Entry, error] {
	return flow.Map(w.past.History(ctx, w.selection(filter).Between(0, w.through)), entryOf)
}

// Decisions yields the last decision before the window on each key that a filter selects, unless
// it is a tombstone, and then the decisions in the window.
func (w *Window) Decisions(ctx context.Context, filter events.Filter) iter.Seq2[Entry, error] {
	selection := w.selection(filter)
	return flow.Map(query.Concat(w.past.Tracks(ctx, selection.At(min(w.after, w.through))), w.past.History(ctx, selection)), entryOf)
}

// DecisionsByKey yields the same, key by key.
func (w *Window) DecisionsByKey(ctx context.Context, filter events.Filter) iter.Seq2[Entry, error] {
	return flow.Map(w.past.Tracks(ctx, w.selection(filter)), entryOf)
}

func (w *Window) selection(filter events.Filter) query.Selection {
	if len(filter.Projections) == 0 || slices.Contains(filter.Projections, w.projection) {
		filter.Projections = []events.Projection{w.projection}
		return query.Selection{Filter: filter, After: w.after, Through: w.through}
	}
	return query.Selection{}
}
