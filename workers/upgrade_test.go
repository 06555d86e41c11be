package workers

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

// withRules returns this release's rules, with a step added to each Decide of one projection.
func withRules(projection events.Projection, versions int, step func(*fold.World, *fold.Ledger)) *fold.Rules {
	rules := &fold.Rules{Specs: slices.Clone(products.Rules.Specs), NewView: products.NewView}
	spec := rules.Spec(projection)
	inner := spec.New
	spec.Version += versions
	spec.New = func(world *fold.World) fold.Projection { return extended{inner(world), world, step} }
	return rules
}

type extended struct {
	fold.Projection
	world *fold.World
	step  func(*fold.World, *fold.Ledger)
}

func (e extended) Decide(ledger *fold.Ledger) {
	e.Projection.Decide(ledger)
	e.step(e.world, ledger)
}

// nextRelease changes an answer: under its compliance rules, a policy is at best Pending.
var nextRelease = withRules(events.ProjectionCompliance, 1, func(world *fold.World, ledger *fold.Ledger) {
	for object := range world.Objects() {
		key := events.Key{Entity: events.EntityPolicy, Namespace: object.Namespace, Name: object.Name}
		if policy := fold.Published[events.Policy](ledger, key); policy != nil && policy.Compliant == events.Compliant {
			strict := *policy
			strict.Compliant = events.Pending
			ledger.Set(key, &strict)
		}
	}
})

const upgradeAt = 240

func TestAnUpgradeAppendsAMarkerAndCorrections(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	next := Options{rules: nextRelease, SnapshotEvery: 1}
	logtest.Check(t, CatchUp(t.Context(), s.Hub, upgradeAt, Options{SnapshotEvery: 1}))
	old := stored(t, s.Hub, events.ProjectionCompliance)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), next))
	upgraded := stored(t, s.Hub, events.ProjectionCompliance)

	if !slices.EqualFunc(upgraded[:len(old)], old, events.Decision.Equal) {
		t.Error("the old decisions were rewritten")
	}
	var story []string
	for _, decision := range upgraded[len(old):] {
		change := logtest.Must(decision.Change())(t)
		if decision.RulesVersion != old[0].RulesVersion+1 || decision.Epoch != old[0].Epoch {
			t.Errorf("%s has rules version %d and epoch %s", change.Key, decision.RulesVersion, decision.Epoch)
		}
		story = append(story, fmt.Sprint(change.Entity, " ", change.PreviousState, ">", change.State, " ", decision.Correction))
	}
	want := []string{
		"rules >Upgraded true", "policy Compliant>Pending true",
		"policy-cluster Compliant>NonCompliant false", "policy Pending>NonCompliant false",
		"policy-cluster NonCompliant>Compliant false", "policy NonCompliant>Pending false",
		"policy-cluster Compliant>NonCompliant false", "policy Pending>NonCompliant false",
	}
	if got := slices.Compact(story); !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}

	// A hub that only the new release has seen ends in the same state.
	fresh := logtest.Must(s.Store.Hub("fresh"))(t)
	copyFacts(t, fresh, facts)
	logtest.Check(t, CatchUp(t.Context(), fresh, last(facts), next))
	state := func(hub *eventlog.Hub) events.State {
		return logtest.Must(logtest.Must(hub.Decisions(t.Context(), events.ProjectionCompliance))(t).State(t.Context()))(t)
	}
	if differences := state(s.Hub).Diff(state(fresh)); len(differences) > 0 {
		t.Errorf("after the upgrade, %s is not what the new rules give", differences[0].Key)
	}
	if got, want := stored(t, s.Hub, events.ProjectionPlacement), logtest.Derive(t, facts)[events.ProjectionPlacement]; !slices.EqualFunc(got, want, events.Decision.Equal) {
		t.Error("a projection whose rules are the same was disturbed")
	}

	t.Run("the old release stops", func(t *testing.T) {
		if err := Run(t.Context(), s.Hub, Options{}); !errors.Is(err, ErrNewerRules) {
			t.Errorf("got %v", err)
		}
	})
	t.Run("corrections that were cut short are completed", func(t *testing.T) {
		for _, kept := range []int{1, 2} {
			hub := logtest.Must(s.Store.Hub(fmt.Sprint("cut-", kept)))(t)
			copyFacts(t, hub, facts)
			publish(t, hub, events.ProjectionCompliance, upgraded[:len(old)+kept])
			logtest.Check(t, CatchUp(t.Context(), hub, last(facts), next))
			if !slices.EqualFunc(stored(t, hub, events.ProjectionCompliance), upgraded, events.Decision.Equal) {
				t.Errorf("after %d corrections, the rest came out otherwise", kept)
			}
		}
	})
	t.Run("a lost stream of two versions comes back as a new epoch", func(t *testing.T) {
		logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
		logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), next))
		rebuilt := stored(t, s.Hub, events.ProjectionCompliance)
		if rebuilt[0].Epoch == old[0].Epoch || !slices.EqualFunc(rebuilt, stored(t, fresh, events.ProjectionCompliance), events.Decision.Equal) {
			t.Errorf("got %d decisions in epoch %s", len(rebuilt), rebuilt[0].Epoch)
		}
	})
}
