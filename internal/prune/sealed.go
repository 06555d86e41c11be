package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// openingEvery is how many times its own size in events lies between one opening and the next. Openings
// thus add about half as many records at most, and a reader of a state passes no more than that and a segment.
const openingEvery = 2

// WriteSegment puts the facts after the log's last pruning, up to one, and their decisions into an archive. It returns
// the catalog that has them too. That is not stored, and the log does not name the segment yet.
func (j *Job) WriteSegment(ctx context.Context, last eventlog.Pruning, through uint64, archive segment.Archive) (*segment.Catalog, error) {
	log := j.Log
	catalog := &segment.Catalog{Start: last.Pruned}
	if last.Sealed != nil {
		sealed, err := log.Segments(ctx, last)
		if err != nil {
			return nil, err
		}
		catalog = sealed.Catalog
	}
	content := segment.Content{
		After: last.Through,
		Facts: flow.Map(log.Facts(ctx, last.Through, through), func(fact events.Fact) (events.Fact, error) {
			j.Progress("Writing the segment", fact.Sequence-last.Through.Sequence, through-last.Through.Sequence)
			return fact, nil
		}),
		Decisions: map[events.Projection]iter.Seq2[segment.Decision, error]{}, Kept: map[events.Projection]iter.Seq2[segment.Decision, error]{},
	}
	if last.Fact > 0 && (last.Sealed == nil || j.opens(last, catalog)) {
		base, err := log.PackedBase(ctx, last)
		if err != nil {
			return nil, err
		}
		content.Opening, content.Base = &segment.Opening{Base: base.Digest, Streams: base.Streams}, base
		if last.Sealed != nil {
			content.Opening.Rules = last.Sealed.Rules
		}
	}
	for _, projection := range events.Projections() {
		if err := addStream(ctx, log, last, projection, through, &content); err != nil {
			return nil, err
		}
	}
	return catalog.Append(ctx, archive, content)
}

// opens leaves out a base of other rules, from which no fold would start.
func (j *Job) opens(last eventlog.Pruning, catalog *segment.Catalog) bool {
	outdated := func(projection events.Projection) bool {
		return last.Sealed.Rules[projection] != j.RulesVersion(projection)
	}
	return catalog.SinceOpening() >= openingEvery*records(last) && !slices.ContainsFunc(events.Projections(), outdated)
}

// records estimates an opening's: for each key its decision, its entry in the base, and an object.
func records(last eventlog.Pruning) (count uint64) {
	for _, stream := range last.Streams {
		count += 3 * stream.Kept
	}
	return count
}

func addStream(ctx context.Context, log *eventlog.Log, last eventlog.Pruning, projection events.Projection, through uint64, to *segment.Content) error {
	stream, err := log.Hub().Decisions(ctx, projection)
	if errors.Is(err, eventlog.ErrNoDecisions) {
		return nil
	}
	if err != nil {
		return err
	}
	stream = stream.Strict()
	floor, err := stream.Floor(ctx, last)
	if err != nil {
		return err
	}
	if last.Sealed != nil && floor != last.Streams.Of(projection).Sequence {
		return fmt.Errorf(`the %s stream does not go on from its segments: rebuild it with "fleetfold worker --once --rebuild %[1]s"`, projection)
	}
	if to.Opening != nil {
		to.Kept[projection] = forSegment(stream.ReadKept(ctx, last, floor))
	}
	end, err := stream.Search(ctx, func(d events.Decision) bool { return d.Fact <= through })
	to.Decisions[projection] = forSegment(stream.Read(ctx, floor, end))
	return err
}

func forSegment(decisions iter.Seq2[eventlog.StoredDecision, error]) iter.Seq2[segment.Decision, error] {
	return flow.Map(decisions, func(d eventlog.StoredDecision) (segment.Decision, error) { return segment.Decision(d), nil })
}

// Stored gives decisions from segments the type of those from a stream.
func Stored(decisions iter.Seq2[segment.Decision, error]) iter.Seq2[eventlog.StoredDecision, error] {
	return flow.Map(decisions, func(d segment.Decision) (eventlog.StoredDecision, error) { return eventlog.StoredDecision(d), nil })
}

// ReadThrough yields a projection's decisions after one sequence, up to and including another that exists, wherever
// they are: in segments, or in the stream. A seal may overtake it. The stream is nil if there is none.
func ReadThrough(
	ctx context.Context, log *eventlog.Log, projection events.Projection, stream *eventlog.Decisions, after, through uint64,
) iter.Seq2[eventlog.StoredDecision, error] {
	return flow.Fallible(func(yield func(eventlog.StoredDecision, error) bool) error {
		for last := after; last < through; {
			decisions, seal, err := partAfter(ctx, log, projection, stream, last, through)
			if err != nil {
				return err
			}
			before := last
			for decision, readErr := range decisions {
				if err = readErr; err != nil || decision.Sequence != last+1 || last == through {
					break
				}
				if !yield(decision, nil) {
					return nil
				}
				last++
			}
			if now, nowErr := log.Pruning(ctx); nowErr == nil && now.Fact != seal.Fact {
				if now.Sealed == nil {
					return now.Refusal()
				}
			} else if err != nil || last == before {
				return cmp.Or[error](err, &eventlog.DecisionError{Projection: projection, Sequence: last + 1, Problem: "is missing"})
			}
		}
		return nil
	})
}

func partAfter(
	ctx context.Context, log *eventlog.Log, projection events.Projection, stream *eventlog.Decisions, after, through uint64,
) (iter.Seq2[eventlog.StoredDecision, error], eventlog.Pruning, error) {
	seal, err := log.Pruning(ctx)
	if err != nil {
		return nil, seal, err
	}
	if seal.Sealed == nil || after >= seal.Streams.Of(projection).Sequence {
		return stream.Read(ctx, after, through), seal, nil
	}
	sealed, err := log.Segments(ctx, seal)
	if err != nil {
		return nil, seal, err
	}
	return Stored(sealed.Stream(ctx, projection, after)), seal, nil
}

// KeptInSegments returns what a seal has left in a projection's stream, from the segments alone.
func KeptInSegments(ctx context.Context, log *eventlog.Log, seal eventlog.Pruning, projection events.Projection) ([]events.Decision, error) {
	sealed, err := log.Segments(ctx, seal)
	if err != nil {
		return nil, err
	}
	var last Latest
	from := sealed.Nearest(seal.Through.Sequence, func(*segment.Opening) bool { return true })
	kept := sealed.Kept(ctx, from, projection, segment.Selection{Through: eventlog.Follow})
	for decision, err := range Stored(kept) {
		if err != nil {
			return nil, err
		}
		last.Take(decision)
	}
	for decision, err := range Stored(sealed.Stream(ctx, projection, last.Sequence)) {
		if err != nil {
			return nil, err
		}
		last.Take(decision)
	}
	return last.Decisions(), nil
}

// Latest collects the last decision on each subject. The zero value is ready to use.
type Latest struct {
	// Sequence is that of the last one taken.
	Sequence  uint64
	bySubject map[string]eventlog.StoredDecision
}

// Take must be given a stream's decisions in order.
func (l *Latest) Take(decision eventlog.StoredDecision) {
	if l.bySubject == nil {
		l.bySubject = map[string]eventlog.StoredDecision{}
	}
	l.bySubject[decision.Subject], l.Sequence = decision, decision.Sequence
}

// Decisions returns them in the stream's order.
func (l *Latest) Decisions() []events.Decision {
	decisions := make([]events.Decision, 0, len(l.bySubject))
	for _, stored := range slices.SortedFunc(maps.Values(l.bySubject), func(a, b eventlog.StoredDecision) int { return cmp.Compare(a.Sequence, b.Sequence) }) {
		decisions = append(decisions, stored.Decision)
	}
	return decisions
}
