package replay

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
)

// ErrBehind means that an answer would rest on decisions that no worker has stored yet.
var ErrBehind = errors.New("the stored decisions are behind the facts")

// ErrBadRange means that two points do not bound a span of time that can be measured.
var ErrBadRange = errors.New("the range is not valid")

const (
	// workerPatience is how long a running worker gets to note that it has reached the head.
	workerPatience = 5 * time.Second
	// longestRange, in years, is well within what a time.Duration holds.
	longestRange = 200
)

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
	// first runs from long ago, and the last without end.
	Gaps Gaps

	log        *eventlog.Log
	projection events.Projection
	// from is a time or a fact.
	from    Point
	through uint64
}

// OpenWindow bounds a projection's history. The zero value of from is the oldest fact or the base, and that of
// to the newest. It returns [ErrBehind] rather than a window with decisions missing.
func OpenWindow(ctx context.Context, log *eventlog.Log, projection events.Projection, from, to Point) (*Window, error) {
	w := &Window{log: log, projection: projection, from: from}
	// In this order, a bridge that returns meanwhile cannot vouch for a gap whose announcement is not read.
	confirmed, err := lastConfirmed(ctx, log, projection)
	if err != nil {
		return nil, err
	}
	if w.Head, err = log.Head(ctx); err != nil {
		return nil, err
	}
	oldest, err := oldestFact(ctx, log)
	if err != nil {
		return nil, err
	}
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return nil, err
	}
	if err := (Query{From: from}).checkNotPruned(pruning); err != nil {
		return nil, err
	}
	if to.IsHead() {
		to = AtFact(w.Head.Sequence)
	}
	if w.through, w.To, err = to.locate(ctx, log, oldest); err != nil {
		return nil, err
	}
	w.through = min(w.through, w.Head.Sequence)
	if from.IsHead() && pruning.Fact > 0 {
		w.From, w.from = pruning.Through.Time, AtFact(pruning.Through.Sequence+1)
	} else if from.IsHead() {
		w.From = slices.MinFunc([]time.Time{oldest.Time, w.To}, time.Time.Compare)
		w.from = AtTime(w.From)
	} else if _, w.From, err = from.locate(ctx, log, oldest); err != nil {
		return nil, err
	}
	switch {
	case w.To.Before(w.From):
		return nil, fmt.Errorf("%w: it starts at %s, after its end at %s", ErrBadRange, AtTime(w.From), AtTime(w.To))
	case w.From.AddDate(longestRange, 0, 0).Before(w.To):
		return nil, fmt.Errorf("%w: it is longer than %d years", ErrBadRange, longestRange)
	}
	if err := w.awaitDecisions(ctx); err != nil {
		return nil, err
	}
	w.Gaps, err = findGaps(ctx, log, projection, Span{oldest.Time, confirmed})
	return w, err
}

// locate returns the last fact at a point, and the point's time.
func (p Point) locate(ctx context.Context, log *eventlog.Log, oldest events.Position) (uint64, time.Time, error) {
	sequence, err := p.Resolve(ctx, log)
	switch {
	case err != nil || p.kind == atTime:
		return sequence, p.time, err
	case sequence <= oldest.Sequence:
		return sequence, oldest.Time, nil
	}
	fact, err := log.Fact(ctx, sequence)
	return sequence, fact.Time, err
}

// oldestFact returns the first fact, or the last of those that were pruned.
func oldestFact(ctx context.Context, log *eventlog.Log) (events.Position, error) {
	if pruning, err := log.Pruning(ctx); pruning.Fact > 0 || err != nil {
		return pruning.Through, err
	}
	fact, err := log.Fact(ctx, 1)
	return fact.Position, err
}

func (w *Window) awaitDecisions(ctx context.Context) error {
	decided, err := awaitWorker(ctx, w.log, w.Head)
	if err != nil || decided >= w.Head.Sequence {
		return err
	}
	// A change of coverage that is still to be decided on may announce a gap inside the window.
	coverage, err := w.log.LastFact(ctx, events.FactSubject(events.Coverage{}))
	if err != nil || decided >= w.through && (coverage == nil || coverage.Sequence <= decided) {
		return err
	}
	return fmt.Errorf(`%w: they reach fact %d of %d. Let the worker catch up, or run "fleetfold worker --once"`, ErrBehind, decided, w.Head.Sequence)
}

// awaitWorker returns the last fact that is decided on, after giving a running worker a moment to reach head.
func awaitWorker(ctx context.Context, log *eventlog.Log, head events.Position) (uint64, error) {
	for deadline := time.Now().Add(workerPatience); ; {
		progress, err := log.Hub().Progress(ctx)
		if progress.Log != head.Log {
			progress = events.Position{}
		}
		if err != nil || progress.Sequence >= head.Sequence || time.Now().After(deadline) {
			return progress.Sequence, err
		}
		if worker, err := log.Hub().Holder(ctx, eventlog.RoleWorker); worker == nil {
			return progress.Sequence, err
		}
		if err := wait.For(ctx, 50*time.Millisecond); err != nil {
			return 0, err
		}
	}
}

// Unobserved returns the parts of the window in which the projection's kinds were not observed.
func (w *Window) Unobserved() Gaps { return w.Gaps.Within(w.Span) }

// Includes reports whether a decision is at or after the window's start.
func (w *Window) Includes(decision events.Decision) bool { return w.from.compare(decision) <= 0 }

// History yields the decisions that a filter selects, from the oldest up to the window's end.
func (w *Window) History(ctx context.Context, filter events.Filter) iter.Seq2[Entry, error] {
	return Query{Filter: filter, To: AtFact(w.through)}.read(ctx, w.log.Hub(), w.projection)
}

// Decisions yields the last decision before the window on each key that a filter selects, unless
// it is a tombstone, and then the decisions in the window.
func (w *Window) Decisions(ctx context.Context, filter events.Filter) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		opening, err := w.opening(ctx, filter)
		if err != nil {
			yield(Entry{}, err)
			return
		}
		for _, entry := range opening {
			if !yield(entry, nil) {
				return
			}
		}
		Query{Filter: filter, From: w.from, To: AtFact(w.through)}.read(ctx, w.log.Hub(), w.projection)(yield)
	}
}

// opening decodes only the decisions that stand when the window begins.
func (w *Window) opening(ctx context.Context, filter events.Filter) ([]Entry, error) {
	decisions := Query{Filter: filter, To: w.from}.find(ctx, w.log.Hub(), w.projection)
	last := map[string]eventlog.StoredDecision{}
	for decision, err := range decisions {
		if err != nil {
			return nil, err
		}
		if w.Includes(decision.Decision) {
			break
		}
		last[decision.Subject] = decision
	}
	var entries []Entry
	for _, subject := range slices.Sorted(maps.Keys(last)) {
		change, err := last[subject].Change()
		if err != nil && !errors.Is(err, events.ErrUnknownEntity) {
			return nil, err
		}
		if change.Value != nil {
			entries = append(entries, Entry{last[subject], change})
		}
	}
	return entries, nil
}
