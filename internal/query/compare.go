package query

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// Compare returns the first difference between two implementations' answers about a log, or nothing: in
// the facts and decisions up to a fact, and in the state there. Unless it is given only some projections,
// it compares the tallies too.
func Compare(ctx context.Context, got, want Queries, through uint64, projections ...events.Projection) (string, error) {
	all := Selection{Filter: events.Filter{Projections: projections}, Through: through}
	if got.Reach().HasSealed {
		all.After = want.Reach().Pruning.Through.Sequence
	}
	describeRow := func(row Row) string { return fmt.Sprintf("%s decision %d", row.Projection, row.Sequence) }
	sameRow := func(a, b Row) bool { return a.Sequence == b.Sequence && a.Stored().Equal(b.Stored().Decision) }
	differences := []func() (string, error){
		func() (string, error) {
			return firstDifference(got.History(ctx, all), want.History(ctx, all), sameRow, describeRow)
		},
		func() (string, error) {
			if all.After == 0 {
				return "", nil
			}
			// These stand in for the part of the history that only one of the two has whole.
			kept := all.At(all.After)
			kept.Removed = true
			return firstDifference(got.Tracks(ctx, kept), want.Tracks(ctx, kept), sameRow, describeRow)
		},
		func() (string, error) {
			return firstDifference(got.Tracks(ctx, all.At(through)), want.Tracks(ctx, all.At(through)), sameRow, describeRow)
		},
		func() (string, error) {
			if len(projections) > 0 && len(projections) < len(events.Projections()) {
				return "", nil
			}
			return firstDifference(sortedTallies(got.Tallies(ctx, all)), sortedTallies(want.Tallies(ctx, all)),
				func(a, b Tally) bool {
					return a.Key == b.Key && maps.Equal(a.Counts, b.Counts) && slices.Equal(a.Failing, b.Failing)
				},
				func(tally Tally) string { return "the tally of " + tally.String() })
		},
	}
	for _, find := range differences {
		if difference, err := find(); difference != "" || err != nil {
			return difference, err
		}
	}
	return compareFacts(ctx, got, want, through)
}

// CompareRefolded returns the first key in which the end of an index's refold differs from a fold, or nothing.
func CompareRefolded(ctx context.Context, log *eventlog.Log, index, scan Queries) (string, error) {
	if index.Reach().Refolded <= index.Reach().Pruning.Through.Sequence {
		return "", nil
	}
	indexed, err := NewPast(ctx, log, index)
	if err != nil {
		return "", err
	}
	scanned, err := NewPast(ctx, log, scan)
	if err != nil {
		return "", err
	}
	at, err := indexed.Locate(ctx, Bound{Fact: indexed.Refolded})
	if err != nil {
		return "", err
	}
	folded, err := scanned.State(ctx, at)
	if err != nil {
		return "", err
	}
	refolded := State{At: at, past: indexed, projections: events.Projections(), refolded: true}
	return firstDifference(refolded.Items(ctx, Selection{}), folded.Items(ctx, Selection{}),
		func(a, b Item) bool {
			return a.Key == b.Key && len(events.State{a.Key: a.Value}.Diff(events.State{b.Key: b.Value})) == 0
		},
		func(item Item) string { return fmt.Sprintf("%s at fact %d", item.Key, at.Sequence) })
}

// compareFacts checks the chain backwards from a fact that both agree on, which needs no second read of the log.
func compareFacts(ctx context.Context, got, want Queries, through uint64) (string, error) {
	expected, err := want.Locate(ctx, Bound{Fact: through})
	if err != nil {
		return "", err
	}
	base := want.Reach().Pruning.Through
	for fact, err := range got.Facts(ctx, FactSelection{Through: through}) {
		if err != nil {
			return "", err
		}
		before := events.Position{Log: fact.Log, Sequence: fact.Sequence - 1, Hash: fact.Previous}
		if before.Sequence == 0 {
			before = events.Position{}
		}
		if expected.Sequence == base.Sequence || fact.Hash != expected.Hash || fact.Sequence != expected.Sequence || before.Check(fact) != nil {
			break
		}
		expected = before
	}
	if expected.Sequence != base.Sequence {
		return fmt.Sprint("fact ", expected.Sequence), nil
	}
	return "", nil
}

func firstDifference[T any](got, want iter.Seq2[T, error], same func(a, b T) bool, describe func(T) string) (string, error) {
	next, stop := iter.Pull2(got)
	defer stop()
	for wanted, err := range want {
		item, gotErr, more := next()
		if err := cmp.Or(err, gotErr); err != nil {
			return "", err
		}
		if !more || !same(item, wanted) {
			return describe(wanted), nil
		}
	}
	item, err, more := next()
	if more && err == nil {
		return describe(item), nil
	}
	return "", err
}

func sortedTallies(tallies iter.Seq2[Tally, error]) iter.Seq2[Tally, error] {
	return Sorted(tallies, func(all []Tally) { slices.SortFunc(all, func(a, b Tally) int { return a.Compare(b.Key) }) })
}
