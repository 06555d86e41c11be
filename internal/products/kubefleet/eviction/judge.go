package eviction

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// rules say in words when [decider.judge] gives each reason.
var rules = map[events.EvictionReason]string{
	events.ReasonPlacementNotFound:   "A request is invalid if its placement does not exist.",
	events.ReasonPlacementDeleting:   "A request is invalid if its placement is being deleted.",
	events.ReasonPickFixedPlacement:  "A request is invalid if its placement has a PickFixed policy.",
	events.ReasonMultipleBindings:    "A request is invalid if the placement has more than one binding on the cluster.",
	events.ReasonBindingNotFound:     "A request is invalid if the placement has no binding on the cluster.",
	events.ReasonAlreadyRemoving:     "A request is allowed if its binding is deleting already, or is reserved by an earlier request.",
	events.ReasonNotYetPlaced:        "A request is blocked if its binding has never been bound.",
	events.ReasonPlacementFailed:     "A request is allowed, whatever the budget, if a stage of its binding is False or it only reports a diff.",
	events.ReasonNoBudget:            "A request is allowed if no disruption budget has the placement's name.",
	events.ReasonBudgetMisconfigured: "A request is blocked if the budget is malformed, or needs a number of clusters that a PickAll policy does not have.",
	events.ReasonWithinBudget:        "A request is allowed if the placement's disruption budget has a headroom of at least 1.",
	events.ReasonBudgetExhausted:     "A request is blocked unless the placement's disruption budget has a headroom of at least 1.",
	events.ReasonBindingReplaced:     "A request that is decided again is blocked if the binding that it was allowed to remove has been replaced.",
	events.ReasonSettledByHub:        "A request that the hub had answered when it was first seen is not judged again, and keeps the hub's verdict.",
}

// judge fills in a verdict by the first rule that applies.
func (d decider) judge(v *events.Eviction) {
	placement := fold.View[kube.Placement](d.world.Object(events.KindClusterResourcePlacement, "", v.Placement))
	var targets []string
	for name, binding := range d.bindings[v.Placement] {
		if binding.Spec.TargetCluster == v.Cluster {
			targets = append(targets, name)
		}
	}
	switch {
	case placement == nil:
		rule(v, events.Invalid, events.ReasonPlacementNotFound, "There is no placement named %s.", v.Placement)
		v.Unseen = d.world.Unseen(events.KindClusterResourcePlacement)
	case placement.Deleting():
		rule(v, events.Invalid, events.ReasonPlacementDeleting, "Placement %s is being deleted.", v.Placement)
	case placement.Spec.Policy.Type() == kube.PickFixed:
		rule(v, events.Invalid, events.ReasonPickFixedPlacement,
			"Placement %s names its clusters. Take %s out of its clusterNames instead.", v.Placement, v.Cluster)
	case len(targets) > 1:
		rule(v, events.Invalid, events.ReasonMultipleBindings,
			"Placement %s has %d bindings on %s, so it is unclear which should go.", v.Placement, len(targets), v.Cluster)
	case len(targets) == 0:
		rule(v, events.Invalid, events.ReasonBindingNotFound, "Placement %s has no binding on %s.", v.Placement, v.Cluster)
		v.Unseen = d.world.Unseen(events.KindClusterResourceBinding)
	default:
		d.judgeTarget(v, placement, targets[0])
	}
}

func (d decider) judgeTarget(v *events.Eviction, placement *kube.Placement, name string) {
	target := d.bindings[v.Placement][name]
	v.Target = events.BindingRef{Name: name, UID: target.Metadata.UID, ResourceVersion: target.Metadata.ResourceVersion}
	budget := d.world.Object(events.KindBudget, "", v.Placement)
	unhealthy := cmp.Or(falseStage(target), target.Current("DiffReported"))
	switch held := d.reservation(reservationKey(v.Placement, v.Cluster, name)); {
	case target.Deleting():
		rule(v, events.Allowed, events.ReasonAlreadyRemoving, "Placement %s is leaving %s anyway.", v.Placement, v.Cluster)
	case held != nil:
		rule(v, events.Allowed, events.ReasonAlreadyRemoving,
			"Placement %s is leaving %s anyway, through eviction %s.", v.Placement, v.Cluster, held.Eviction)
	case !isPresent(target):
		rule(v, events.Blocked, events.ReasonNotYetPlaced, "Placement %s has not reached %s, so nothing can be taken off.", v.Placement, v.Cluster)
	case unhealthy != nil:
		rule(v, events.Allowed, events.ReasonPlacementFailed,
			"Placement %s has %s=%s on %s, so no budget protects it there.", v.Placement, unhealthy.Type, unhealthy.Status, v.Cluster)
	case budget == nil:
		rule(v, events.Allowed, events.ReasonNoBudget, "No disruption budget guards placement %s.", v.Placement)
		v.Unseen = d.world.Unseen(events.KindBudget)
	case budget.View == nil:
		// A budget that cannot be read must not count as no budget.
		rule(v, events.Blocked, events.ReasonBudgetMisconfigured, "The budget of placement %s is malformed: %s.", v.Placement, budget.Error)
	default:
		d.judgeBudget(v, newAllowance(fold.View[kube.Budget](budget), placement))
	}
}

func (d decider) judgeBudget(v *events.Eviction, budget allowance) {
	if budget.misconfigured {
		rule(v, events.Blocked, events.ReasonBudgetMisconfigured,
			"Placement %s picks all clusters, so its budget can only be a whole number in minAvailable.", v.Placement)
		return
	}
	unavailable := d.unavailable(v.Placement)
	total := len(d.bindings[v.Placement])
	available := total - len(unavailable)
	v.AvailableBindings, v.TotalBindings = &available, &total

	v.Budget = &budget.BudgetEvidence
	v.Budget.Headroom, _ = budget.headroom(available, total)
	v.Budget.Unavailable = slices.Clone(unavailable[:min(len(unavailable), fold.MaxListed)])

	counted := fmt.Sprintf("%d of %s available, and %s", available, fold.Count(total, "binding"), budget)
	if v.Budget.Headroom > 0 {
		rule(v, events.Allowed, events.ReasonWithinBudget, "With %s, %d can go.", counted, v.Budget.Headroom)
	} else {
		rule(v, events.Blocked, events.ReasonBudgetExhausted, "With %s, none can go.", counted)
	}
}

// spareReplacement keeps a request that is decided again from passing to a binding that was
// created after it had been allowed. before is the request's earlier verdict, or nil.
func spareReplacement(v, before *events.Eviction) {
	if before == nil || before.UID != v.UID {
		return
	}
	replaced := before.Verdict == events.Allowed && before.Target.UID != "" && v.Target.UID != "" && v.Target.UID != before.Target.UID
	if replaced || before.Reason == events.ReasonBindingReplaced {
		v.AvailableBindings, v.TotalBindings, v.Budget = nil, nil, nil
		rule(v, events.Blocked, events.ReasonBindingReplaced,
			"The binding of placement %s on %s was replaced after this request was allowed. The new one needs a new request.", v.Placement, v.Cluster)
	}
}

const whyReserved, whyDeleting, whyNotAvailable = "Reserved", "Deleting", "NotAvailable"

// unavailable lists a placement's bindings that do not count as available, by cluster.
func (d decider) unavailable(placement string) []events.UnavailableBinding {
	var list []events.UnavailableBinding
	for name, binding := range d.bindings[placement] {
		entry := events.UnavailableBinding{Name: name, Cluster: binding.Spec.TargetCluster}
		switch held := d.reservation(reservationKey(placement, entry.Cluster, name)); {
		case held != nil:
			entry.Why, entry.ReservedBy = whyReserved, held.Eviction
		case isAvailable(binding):
			continue
		case binding.Deleting():
			entry.Why = whyDeleting
		default:
			entry.Why = whyNotAvailable
		}
		list = append(list, entry)
	}
	slices.SortFunc(list, func(a, b events.UnavailableBinding) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	})
	return list
}

func rule(v *events.Eviction, verdict events.Verdict, reason events.EvictionReason, format string, args ...any) {
	v.Verdict, v.Reason, v.Message = verdict, reason, fmt.Sprintf(format, args...)
}

func isPresent(binding *kube.Binding) bool {
	const bound = "Bound"
	return binding.Spec.State == bound ||
		binding.Spec.State == "Unscheduled" && binding.Metadata.Annotations.Get(kube.AnnotationPreviousState) == bound
}

func isAvailable(binding *kube.Binding) bool {
	available := binding.Current("Available")
	return available != nil && available.Status == events.True
}

// falseStage returns a stage that is False, or nil. To an eviction that is a failure, even while it only means "not yet".
func falseStage(binding *kube.Binding) *kube.BindingCondition {
	for _, stage := range []string{"Overridden", "WorkSynchronized", "Applied", "Available"} {
		if condition := binding.Current(stage); condition != nil && condition.Status == events.False {
			return condition
		}
	}
	return nil
}
