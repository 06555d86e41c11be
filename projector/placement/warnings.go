package placement

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

func (d *decider) warningKey(warning events.WarningType) events.Key {
	return warning.Key(events.EntityPlacement, d.name.Namespace, d.name.Name)
}

// watchProgress keeps the Stuck warning. Progress is a new low in the stages that remain, summed
// over the clusters, so that one which flaps between two stages does not put the deadline off.
func (d *decider) watchProgress(status *events.Placement) {
	key := d.warningKey(events.WarningStuck)
	if !d.underWay(status.Phase) {
		d.ledger.Clear(key)
		return
	}
	stages, remaining := len(d.plan.stages()), 0
	for i := range stages {
		remaining += (stages - i) * (d.tally.pending[i] + d.tally.failed[i])
	}
	rollout := d.rolloutIdentity()
	if memo, ok := d.ledger.Memo(key); !ok || memo.Subject != rollout || remaining < memo.Level {
		d.ledger.Clear(key)
		d.ledger.Remember(key, rollout, remaining)
	}
	d.ledger.Warn(key, d.world.Settings.StuckAfter(), d.describeStall)
}

func (d *decider) underWay(phase events.Phase) bool {
	if phase == events.PhaseProgressing && d.plan.external {
		// A cluster that waits for another controller may be waiting on purpose, as for an approval.
		return sum(d.tally.pending[1:]) > 0
	}
	return phase == events.PhaseScheduling || phase == events.PhaseProgressing || phase == events.PhaseFailing
}

// rolloutIdentity changes when there is new work, against which earlier progress says nothing.
func (d *decider) rolloutIdentity() string {
	reached := 0
	if d.plan.external {
		reached = d.tally.indexes[d.plan.resourceIndex]
	}
	return fmt.Sprintf("%s/%d/%s/%s/%d/%d",
		d.plan.uid, d.plan.generation, d.plan.policySnapshot, d.plan.resourceSnapshot, d.tally.clusters, reached)
}

// describeStall blames the clusters that have begun and not finished, since the others are only
// waiting for them. If there are none, it names those that wait.
func (d *decider) describeStall() *events.Warning {
	warning := &events.Warning{Type: events.WarningStuck, About: events.EntityPlacement, Stage: conditionScheduled}
	stalled := fmt.Sprintf("No progress for %s: ", d.world.Settings.StuckAfter())
	if d.plan.scheduled == nil {
		warning.Message = stalled + "the scheduler has not answered."
		return warning
	}
	var waiting, begun []string
	earliest := maxStages
	for key := range d.ledger.Keys(events.EntityPlacementCluster, d.name.Namespace, d.name.Name) {
		switch stage, status := stoppedAt(d.entry(key.Cluster)); {
		case status == events.True:
		case stage == 0:
			waiting = append(waiting, key.Cluster)
		default:
			begun, earliest = append(begun, key.Cluster), min(earliest, stage)
		}
	}
	if len(begun) == 0 {
		begun, earliest = waiting, 0
	}
	warning.Stage, warning.Clusters = d.plan.stages()[earliest].name, fold.FirstNames(begun)
	warning.Message = fmt.Sprintf("%sheld up at %s on %s.", stalled, warning.Stage, fold.ListNames(begun))
	return warning
}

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
	return d.object.Deleting() || d.plan.fault != "" || d.plan.guessed || surplus || unnumbered ||
		scheduled.Reason == "InvalidResourceSelectors" || d.hasInvalidSelector()
}

// hasInvalidSelector reports whether the hub gives up on the placement without writing any status.
func (d *decider) hasInvalidSelector() bool {
	for _, selector := range d.object.Spec.ResourceSelectors {
		if selector.Name == "" && selector.LabelSelector != nil {
			if _, err := fold.CompileSelector(selector.LabelSelector); err != nil {
				return true
			}
		}
	}
	return false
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
		if reached = stage.name + "=" + string(condition.Status); condition.Status != events.True {
			break
		}
	}
	if reached == "" {
		return strings.Join(parts, ", ")
	}
	return strings.Join(append(parts, reached), ", ") + " at resource index " + cmp.Or(index, "none")
}
