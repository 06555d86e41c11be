package eviction

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

func explain(a *fold.Account) {
	switch warning, _ := a.Last.(*events.Warning); {
	case a.Entity == events.EntityEviction:
		explainVerdict(a)
	case a.Entity == events.EntityReservation:
		explainReservation(a)
	case warning.Type == events.WarningBudgetBreached:
		explainBreach(a, warning)
	default:
		a.Rule = unansweredRule
		fold.Cite(a, events.Ref{Kind: events.KindEviction, Name: a.Name}, readAnswer)
	}
}

func explainBreach(a *fold.Account, warning *events.Warning) {
	a.Rule = breachRule
	a.Say("Available - required = %d - %d = %d.", *warning.Available, *warning.Required, *warning.Available-*warning.Required)
	fold.Cite(a, events.Ref{Kind: events.KindBudget, Name: a.Name}, readBudget)
	kubefleet.CitePolicyType(a, a.Name)
	kubefleet.CiteBindings(a, a.Name, warning.Clusters...)
	kubefleet.FindRemovals(a)
	a.Removals = slices.DeleteFunc(a.Removals, func(r fold.Removal) bool { return r.Fact > a.Fact() })
}

func explainVerdict(a *fold.Account) {
	request := events.Ref{Kind: events.KindEviction, Name: a.Name}
	v, known := a.Last.(*events.Eviction)
	if !known {
		a.Rule = "A verdict is kept for as long as its request exists."
		a.Exists(request)
		return
	}
	a.Summary = fmt.Sprintf("Eviction %s, of placement %s from %s, was %s (%s) at %s (fact %d).",
		a.Name, v.Placement, v.Cluster, v.Verdict, v.Reason, fold.Stamp(v.DecidedAt), v.DecidedFact)
	a.Rule = rules[v.Reason]
	a.NoteReuse(request)
	if v.Unseen != "" {
		a.Summary = fmt.Sprintf("Eviction %s, of placement %s from %s, could not be judged at %s (fact %d).",
			a.Name, v.Placement, v.Cluster, fold.Stamp(v.DecidedAt), v.DecidedFact)
		a.Say("%s", v.Detail())
	} else {
		a.Say("%s", v.Message)
	}
	fold.Cite(a, request, func(view *kube.Eviction, _ events.Heartbeat) string {
		return fmt.Sprintf("asks to take %s off %s", view.Spec.PlacementName, view.Spec.ClusterName)
	})
	if v.Reason != events.ReasonSettledByHub {
		kubefleet.CitePolicyType(a, v.Placement)
		kubefleet.CiteBindings(a, v.Placement, v.Cluster)
	}
	if v.Budget != nil || v.Reason == events.ReasonNoBudget || v.Reason == events.ReasonBudgetMisconfigured {
		fold.Cite(a, events.Ref{Kind: events.KindBudget, Name: v.Placement}, readBudget)
	}
	if v.Budget != nil {
		explainArithmetic(a, v)
	}
	explainOutcome(a, v)
	for last := range a.Decisions {
		if last.Value == nil {
			a.Say("The request was gone by %s (fact %d).", fold.Stamp(last.Time), last.Fact)
		}
		break
	}
}

func explainArithmetic(a *fold.Account, v *events.Eviction) {
	budget, available, total := v.Budget, *v.AvailableBindings, *v.TotalBindings
	if stated := budget.MinAvailable + budget.MaxUnavailable; stated != "" && stated != strconv.Itoa(budget.Limit) {
		a.Say("With %s wanted, and percentages rounded up, the budget's %q counts as %d.", fold.Count(budget.WantedClusters, "cluster"), stated, budget.Limit)
	}
	_, arithmetic := allowance{BudgetEvidence: *budget}.headroom(available, total)
	a.Say("%s", arithmetic)
	for _, binding := range fold.First(budget.Unavailable) {
		why := map[string]string{whyReserved: "eviction " + binding.ReservedBy + " had reserved it", whyDeleting: "it was being deleted"}[binding.Why]
		if why == "" {
			why = "it did not report Available=True at its generation"
		}
		a.Say("Binding %s on %s did not count as available: %s.", binding.Name, binding.Cluster, why)
		kubefleet.CiteBinding(a, binding.Name)
	}
	if more := total - available - fold.MaxCited; more > 0 {
		a.Say("Nor did %d more.", more)
	}
}

func explainOutcome(a *fold.Account, v *events.Eviction) {
	if v.Enforcement != "" {
		a.Say("The enforcing bridge's last step on it was %q.", v.Enforcement)
	}
	if v.Hub == nil {
		a.Say("The log shows no answer from the hub.")
		return
	}
	when := ""
	for entry := range a.Decisions {
		if entry.Fact < v.RequestFact {
			break
		}
		if was, ok := entry.Value.(*events.Eviction); ok && was.RequestFact == v.RequestFact && was.Hub != nil && was.Hub.Verdict == v.Hub.Verdict {
			when = fmt.Sprintf(" (fact %d, %s)", entry.Fact, fold.Stamp(entry.Time))
		}
	}
	agreement := ""
	if v.Hub.Agrees != nil {
		agreement = map[bool]string{true: ", which agrees", false: ", which disagrees"}[*v.Hub.Agrees]
	}
	a.Say("The hub's own answer was %s%s%s.", v.Hub.Verdict, when, agreement)
	if v.Hub.Message != "" {
		a.Say("The hub said: %s", v.Hub.Message)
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

func explainReservation(a *fold.Account) {
	a.Rule = reservationRule
	if held, ok := a.Last.(*events.Reservation); ok {
		a.Say("Eviction %s was allowed at fact %d, which reserved binding %s.", held.Eviction, held.DecidedFact, held.Target.Name)
		fold.Cite(a, events.Ref{Kind: events.KindEviction, Name: held.Eviction}, readAnswer)
	}
	kubefleet.CiteBinding(a, a.Item)
}

func readAnswer(request *kube.Eviction, _ events.Heartbeat) string {
	if outcome := request.Outcome(); outcome != nil {
		return "has the hub's answer " + string(outcome.Verdict)
	}
	return "has no answer from the hub"
}
