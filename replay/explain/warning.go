package explain

import (
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/replay"
)

// raised returns the decision that last raised the warning, or nil.
func (a *account) raised() *replay.Entry {
	for _, entry := range slices.Backward(a.decisions) {
		if entry.Change.Value != nil {
			return &entry
		}
	}
	return nil
}

func (a *account) warning() {
	warning, known := a.last.(*events.Warning)
	if !known {
		a.Rule = "A warning is raised once, and cleared when its trouble ends."
		return
	}
	a.Summary = title(a.Key) + " is raised."
	if raised := a.raised(); raised != nil {
		a.Summary = fmt.Sprintf("%s was raised at %s (fact %d)", title(a.Key), stamp(raised.Time), raised.Fact)
		if a.value == nil {
			a.Summary += fmt.Sprintf(", and cleared at %s (fact %d)", stamp(a.Decision.Time), a.Decision.Fact)
		}
		a.Summary += "."
	}
	a.say("%s", warning.Message)
	switch warning.Type {
	case events.WarningStuck:
		a.Rule = fmt.Sprintf("A rollout is stuck when the stages that remain, summed over its clusters, reach no new low in %s of observed time.",
			a.fold.Settings().StuckAfter())
		a.say("The last progress, or the start of the rollout, was at %s.", stamp(warning.Since))
		a.citeBindings(a.Name, first(warning.Clusters))
		a.citeSnapshots()
	case events.WarningBudgetBreached:
		a.Rule = "A budget is breached when the available bindings fall below minAvailable, or below the wanted clusters less maxUnavailable, whatever the cause."
		a.say("Available - required = %d - %d = %d.", *warning.Available, *warning.Required, *warning.Available-*warning.Required)
		cite(a, events.Ref{Kind: events.KindBudget, Name: a.Name}, readBudget)
		cite(a, scopeOf("").placement(a.Name), readPolicyType)
		a.citeBindings(a.Name, first(warning.Clusters))
		a.findRemovals()
		a.Removals = slices.DeleteFunc(a.Removals, func(r Removal) bool { return r.Fact > a.fold.Position().Sequence })
	default:
		a.Rule = "The hub disagrees when its own top-level status differs from the one derived from its objects for over a minute of observed time."
		a.say("They have differed since %s.", stamp(warning.Since))
		a.disagreement(warning.About)
	}
}

func (a *account) disagreement(about events.Entity) {
	switch derived := a.state.Get(a.keyOf(about, "")).(type) {
	case *events.Policy:
		cite(a, a.root(), readReport)
		a.clustersOf(derived)
	case *events.Placement:
		cite(a, scopeOf(a.Namespace).placement(a.Name), func(view *kube.Placement, _ events.Heartbeat) string {
			var conditions []string
			for _, condition := range view.Status.Conditions {
				conditions = append(conditions, condition.Type+"="+string(condition.Status))
			}
			return fmt.Sprintf("has the hub's status %s at resource index %q", list(conditions), view.Status.ObservedResourceIndex)
		})
		a.rollUp(derived)
	}
}

// notice explains the keys that every projection has.
func (a *account) notice() {
	switch a.Entity {
	case events.EntityMalformed:
		a.Rule = "An object that the rules cannot read is reported, and they go on without it."
		cite(a, events.Ref{Kind: events.Kind(a.Item), Namespace: a.Namespace, Name: a.Name}, func(kube.Object, events.Heartbeat) string {
			return "can be read"
		})
	case events.EntityFreshness:
		a.Rule = "A projection is stale, and decides nothing, while a kind that it reads is being listed or is forbidden."
		if freshness, ok := a.value.(*events.Freshness); ok && freshness.Stale {
			a.say("Its kinds were last all confirmed at %s. The time since is unobserved.", stamp(freshness.Since))
		}
	default:
		a.Rule = "A worker with newer rules marks the stream, and then corrects the keys whose answers have changed."
	}
	if a.value != nil {
		a.say("%s", a.value.Detail())
	}
}
