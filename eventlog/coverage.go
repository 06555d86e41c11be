package eventlog

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// Coverage returns the coverage of each kind after a fact, in the order of the kinds. Ticks since the
// last snapshot are not looked at, so a kind may be confirmed for longer than it says.
func (l *Log) Coverage(ctx context.Context, through uint64) ([]events.KindStatus, error) {
	// The server would read the whole log to find the few facts about coverage.
	usable := func(snapshot Snapshot) bool { return len(snapshot.Coverage) > 0 }
	snapshot := l.restore(ctx, snapshotsPart, through, usable, func(Lines) error { return nil }, func(error) {})
	kinds, after := map[events.Kind]events.KindStatus{}, snapshot.Position.Sequence
	for _, kind := range snapshot.Coverage {
		kinds[kind.Kind] = kind
	}
	for fact, err := range l.FactsOn(ctx, after, through, events.FactSubject(events.Coverage{})) {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		if err != nil {
			return nil, err
		}
		changes, _ := body.(events.Coverage)
		for _, change := range changes.Kinds {
			kinds[change.Kind] = events.KindStatus{KindCoverage: change, Confirmed: fact.Time}
		}
	}
	if after == 0 {
		if err := l.confirmFromBase(ctx, kinds); err != nil {
			return nil, err
		}
	}
	return slices.SortedFunc(maps.Values(kinds), func(a, b events.KindStatus) int { return cmp.Compare(a.Kind, b.Kind) }), nil
}

// confirmFromBase adds what only pruned facts vouched for, such as the deletion of an object.
func (l *Log) confirmFromBase(ctx context.Context, kinds map[events.Kind]events.KindStatus) error {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return err
	}
	base, err := l.baseContent(ctx, pruning)
	for kind, status := range kinds {
		if until := base.confirmed[kind]; until.After(status.Confirmed) {
			status.Confirmed = until
			kinds[kind] = status
		}
	}
	return err
}
