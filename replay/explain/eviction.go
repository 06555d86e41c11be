package explain

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

var evictionRules = map[events.EvictionReason]string{
	events.ReasonPlacementNotFound:   "A request is invalid if its placement does not exist.",
	events.ReasonPlacementDeleting:   "A request is invalid if its placement is being deleted.",
	events.ReasonPickFixedPlacement:  "A request is invalid if its placement has a PickFixed policy.",
	events.ReasonMultipleBindings:    "A request is invalid if the placement has more than one binding on the cluster.",
	events.ReasonBindingNotFound:     "A request is invalid if the placement has no binding on the cluster.",
	events.ReasonAlreadyRemoving:     "A request is allowed if its binding is deleting already, or is reserved by an earlier request.",
	events.ReasonNotYetPlaced:        "A request is blocked if its binding has never been bound.",
	events.ReasonPlacementFailed:     "A request is allowed, whatever the budget, if its binding has failed or only reports differences.",
	events.ReasonNoBudget:            "A request is allowed if no disruption budget has the placement's name.",
	events.ReasonBudgetMisconfigured: "A request is blocked if the budget is malformed, or needs a number of clusters that a PickAll policy does not have.",
	events.ReasonWithinBudget:        "A request is allowed if the placement's disruption budget has a headroom of at least 1.",
	events.ReasonBudgetExhausted:     "A request is blocked unless the placement's disruption budget has a headroom of at least 1.",
	events.ReasonBindingReplaced:     "A request that is decided again is blocked if the binding that it was allowed to remove has been replaced.",
	events.ReasonSettledByHub:        "A request that the hub had answered when it was first seen is not judged again, and keeps the hub's verdict.",
}

func (a *account) eviction() {
	v, known := a.last.(*events.Eviction)
	if !known {
		a.Rule = "A verdict is kept for as long as its request exists."
		a.ownerExists(events.Ref{Kind: events.KindEviction, Name: a.Name})
		return
	}
	request := events.Ref{Kind: events.KindEviction, Name: a.Name}
	a.Summary = fmt.Sprintf("Eviction %s, of placement %s from %s, was %s (%s) at %s (fact %d).",
		a.Name, v.Placement, v.Cluster, v.Verdict, v.Reason, stamp(v.DecidedAt), v.DecidedFact)
	a.Rule = evictionRules[v.Reason]
	a.noteReuse(request)
	a.say("%s", v.Message)
	cite(a, request, func(view *kube.Eviction, _ events.Heartbeat) string {
		return fmt.Sprintf("asks to take %s off %s", view.Spec.PlacementName, view.Spec.ClusterName)
	})
	if v.Reason != events.ReasonSettledByHub {
		cite(a, scopeOf("").placement(v.Placement), readPolicyType)
		a.citeBindings(v.Placement, []string{v.Cluster})
	}
	if v.Budget != nil || v.Reason == events.ReasonNoBudget || v.Reason == events.ReasonBudgetMisconfigured {
		cite(a, events.Ref{Kind: events.KindBudget, Name: v.Placement}, readBudget)
	}
	if v.Budget != nil {
		a.arithmetic(v)
	}
	a.outcome(v)
	if a.value == nil && a.Decision != nil {
		a.say("The request was gone by %s (fact %d).", stamp(a.Decision.Time), a.Decision.Fact)
	}
}

func (a *account) arithmetic(v *events.Eviction) {
	budget, available, total := v.Budget, *v.AvailableBindings, *v.TotalBindings
	if stated := budget.MinAvailable + budget.MaxUnavailable; stated != "" && stated != strconv.Itoa(budget.Limit) {
		a.say("With %s wanted, and percentages rounded up, the budget's %q counts as %d.", count(budget.WantedClusters, "cluster"), stated, budget.Limit)
	}
	switch {
	case budget.MaxUnavailable != "":
		a.say("Headroom = maxUnavailable - (total - available) = %d - (%d - %d) = %d.", budget.Limit, total, available, budget.Headroom)
	case budget.MinAvailable != "":
		a.say("Headroom = available - minAvailable = %d - %d = %d.", available, budget.Limit, budget.Headroom)
	default:
		a.say("A budget that sets no limit has a headroom of 0.")
	}
	for _, binding := range first(budget.Unavailable) {
		why := map[string]string{"Reserved": "eviction " + binding.ReservedBy + " had reserved it", "Deleting": "it was being deleted"}[binding.Why]
		if why == "" {
			why = "it did not report Available=True at its generation"
		}
		a.say("Binding %s on %s did not count as available: %s.", binding.Name, binding.Cluster, why)
		cite(a, scopeOf("").binding(binding.Name), readBinding)
	}
	if more := total - available - mostCited; more > 0 {
		a.say("Nor did %d more.", more)
	}
}

func (a *account) outcome(v *events.Eviction) {
	if v.Enforcement != "" {
		a.say("The enforcing bridge's last step on it was %q.", v.Enforcement)
	}
	if v.Hub == nil {
		a.say("The log shows no answer from the hub.")
		return
	}
	when := ""
	for _, entry := range slices.Backward(a.decisions) {
		if was, ok := entry.Change.Value.(*events.Eviction); ok && was.RequestFact == v.RequestFact && was.Hub != nil && was.Hub.Verdict == v.Hub.Verdict {
			when = fmt.Sprintf(" (fact %d, %s)", entry.Fact, stamp(entry.Time))
		}
	}
	agreement := ""
	if v.Hub.Agrees != nil {
		agreement = map[bool]string{true: ", which agrees", false: ", which disagrees"}[*v.Hub.Agrees]
	}
	a.say("The hub's own answer was %s%s%s.", v.Hub.Verdict, when, agreement)
	if v.Hub.Message != "" {
		a.say("The hub said: %s", v.Hub.Message)
	}
}

func readBudget(budget *kube.Budget, _ events.Heartbeat) string {
	switch spec := budget.Spec; {
	case spec.MaxUnavailable != nil:
		return "sets maxUnavailable to " + spec.MaxUnavailable.Text
	case spec.MinAvailable != nil:
		return "sets minAvailable to " + spec.MinAvailable.Text
	}
	return "sets no limit"
}

func (a *account) reservation() {
	a.Rule = "An allowed eviction reserves its binding until the log shows it deleting or gone, the hub refuses or withdraws the request, " +
		"or two minutes of observed time pass. A delete that an enforcing bridge has announced keeps it until the outcome."
	if held, ok := a.last.(*events.Reservation); ok {
		a.say("Eviction %s was allowed at fact %d, which reserved binding %s.", held.Eviction, held.DecidedFact, held.Target.Name)
		cite(a, events.Ref{Kind: events.KindEviction, Name: held.Eviction}, func(request *kube.Eviction, _ events.Heartbeat) string {
			if outcome := request.Outcome(); outcome != nil {
				return "has the hub's answer " + string(outcome.Verdict)
			}
			return "has no answer from the hub"
		})
	}
	cite(a, scopeOf("").binding(a.Item), readBinding)
}
