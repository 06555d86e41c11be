package eventlog

import (
	"context"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// Coverage returns the coverage of each kind after a fact, in the order of the kinds. Ticks since the
// last snapshot are not looked at, so a kind may be confirmed for longer than it says.
func (l *Log) Coverage(ctx context.Context, through uint64) ([]events.KindStatus, error) {
	kinds, after := map[events.Kind]events.KindStatus{}, uint64(0)
	// The server would read the whole log to find the few facts about coverage.
	usable := func(snapshot Snapshot) bool { return len(snapshot.Coverage) > 0 }
	l.restore(ctx, snapshotsPart, through, usable, func(snapshot Snapshot, _ Lines) error {
		for _, kind := range snapshot.Coverage {
			kinds[kind.Kind] = kind
		}
		after = snapshot.Position.Sequence
		return nil
	}, func(error) {})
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
	var all []events.KindStatus
	for _, kind := range slices.Sorted(maps.Keys(kinds)) {
		all = append(all, kinds[kind])
	}
	return all, nil
}
