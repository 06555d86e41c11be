package logtest

import (
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// Derive folds facts in memory, with no worker, stream or snapshot.
func Derive(t testing.TB, facts []events.Fact) map[events.Projection][]events.Decision {
	t.Helper()
	decisions, f := map[events.Projection][]events.Decision{}, projector.New()
	for _, fact := range facts {
		for _, output := range f.Apply(Must(projector.Parse(fact))(t)) {
			version := projector.RulesVersion(output.Projection)
			origin := events.Origin{
				Log: fact.Log, Projection: output.Projection, Epoch: events.Epoch(version, 0), RulesVersion: version, Fact: fact.Sequence, Time: fact.Time,
			}
			decisions[output.Projection] = append(decisions[output.Projection], Collect(t, origin.DecideAll(output.Changes))...)
		}
	}
	return decisions
}
