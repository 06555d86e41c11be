package placement

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// compareWithHub keeps the HubDisagrees warning.
func (d *decider) compareWithHub(derived *events.Placement) {
	var ours, theirs string
	hub := &d.object.Status
	scheduled := hub.Conditions.Find(d.conditionPrefix() + conditionScheduled)
	switch {
	case scheduled == nil, d.hubMayDiffer(scheduled):
	case d.plan.scheduled == nil:
		// While scheduling is pending the hub leaves its later conditions as they were.
		ours, theirs = d.summary(derived.Conditions, ""), d.summary([]events.Condition{*scheduled}, "")
	default:
		ours = d.summary(derived.Conditions, derived.ObservedResourceIndex)
		theirs = d.summary(hub.Conditions, hub.ObservedResourceIndex)
	}
	d.ledger.CompareWithHub(events.EntityPlacement, d.name, theirs, ours)
}

// hubMayDiffer lists the cases in which a healthy hub writes no status, or no dependable one.
func (d *decider) hubMayDiffer(scheduled *events.Condition) bool {
	policy := &d.object.Spec.Policy
	surplus := policy.Type() != kube.PickAll && d.tally.clusters > d.plan.wanted
	unnumbered := policy.Type() == kube.PickN && policy.NumberOfClusters == nil
	return d.object.Deleting() || d.plan.fault != "" || d.plan.guessed || d.plan.unseen != "" || surplus || unnumbered ||
		scheduled.Reason == string(events.WarningInvalidResourceSelectors) || d.hasInvalidSelector()
}

// hasInvalidSelector reports whether the hub gives up on the placement without writing any status.
func (d *decider) hasInvalidSelector() bool {
	return slices.ContainsFunc(d.object.Spec.ResourceSelectors, func(selector kube.ResourceSelector) bool {
		_, err := fold.CompileSelector(selector.LabelSelector)
		return selector.Name == "" && err != nil
	})
}

// summary says how far a status gets, such as "Scheduled=True, Applied=False at resource index 3".
func (d *decider) summary(conditions kube.Conditions, index string) string {
	var parts []string
	prefix, reached := d.conditionPrefix(), ""
	if scheduled := conditions.Find(prefix + conditionScheduled); scheduled != nil {
		parts = append(parts, conditionScheduled+"="+string(scheduled.Status))
	}
	for _, stage := range d.plan.stages() {
		condition := conditions.Find(prefix + stage.name)
		if condition == nil {
			break
		}
		reached = stage.name + "=" + string(condition.Status)
		if condition.Status != events.True {
			break
		}
	}
	if reached == "" {
		return strings.Join(parts, ", ")
	}
	return strings.Join(append(parts, reached), ", ") + " at resource index " + cmp.Or(index, "none")
}
