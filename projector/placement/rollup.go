package placement

import (
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// A tally sums up a placement's entries, so that the roll-up never has to visit them.
type tally struct {
	clusters int
	// pending and failed count the clusters that stopped at each stage.
	pending, failed [maxStages]int
	overridden      int
	// indexes counts the clusters at each resource index.
	indexes map[string]int
}

// add counts an entry in, or with a weight of -1 out.
func (t *tally) add(entry *events.PlacementCluster, weight int) {
	t.clusters += weight
	switch stage, status := stoppedAt(entry); status {
	case events.Unknown:
		t.pending[stage] += weight
	case events.False:
		t.failed[stage] += weight
	case events.True:
	}
	if len(entry.ApplicableResourceOverrides)+len(entry.ApplicableClusterResourceOverrides) > 0 {
		t.overridden += weight
	}
	if t.indexes == nil {
		t.indexes = map[string]int{}
	}
	if t.indexes[entry.ObservedResourceIndex] += weight; t.indexes[entry.ObservedResourceIndex] == 0 {
		delete(t.indexes, entry.ObservedResourceIndex)
	}
}

// stoppedAt returns the last stage of an entry, whose conditions are Scheduled and then the stages.
func stoppedAt(entry *events.PlacementCluster) (stage int, status events.ConditionStatus) {
	last := len(entry.Conditions) - 1
	return last - 1, entry.Conditions[last].Status
}

// sharedIndex returns the resource index that all clusters are at, or nothing.
func (t *tally) sharedIndex() string {
	for index, clusters := range t.indexes {
		if clusters == t.clusters {
			return index
		}
	}
	return ""
}

// rollUp returns the placement's top-level status, without times and generations.
func (p *placement) rollUp() *events.Placement {
	status := &events.Placement{UID: p.plan.uid, Phase: p.phase(), Fault: p.plan.fault}
	if p.plan.fault != "" {
		return status
	}
	status.ObservedResourceIndex = p.plan.resourceIndex
	if p.plan.external {
		status.ObservedResourceIndex = p.tally.sharedIndex()
	}
	status.Conditions = append(make([]events.Condition, 0, 1+maxStages), p.scheduledCondition())
	switch {
	case p.tally.clusters == 0:
	case p.plan.external && (status.ObservedResourceIndex == "" || p.tally.pending[0] > 0):
		status.Conditions = append(status.Conditions, events.Condition{
			Type: conditionRolloutStarted, Status: events.Unknown, Reason: "RolloutControlledByExternalController",
			Message: "Another controller runs this rollout, and has not brought all clusters to one version.",
		})
	default:
		status.Conditions = p.appendStages(status.Conditions)
	}
	for i := range status.Conditions {
		status.Conditions[i].Type = p.conditionPrefix() + status.Conditions[i].Type
	}
	return status
}

func (p *placement) conditionPrefix() string {
	if p.name.Namespace == "" {
		return events.KindClusterResourcePlacement.Name()
	}
	return events.KindResourcePlacement.Name()
}

func (p *placement) scheduledCondition() events.Condition {
	if p.plan.scheduled == nil {
		return events.Condition{
			Type: conditionScheduled, Status: events.Unknown, Reason: "SchedulePending",
			Message: "The scheduler has not answered the current policy.",
		}
	}
	reported := p.plan.scheduled.Status.Conditions.Find(conditionScheduled)
	message := "The scheduler chose " + fold.Count(p.tally.clusters, "cluster")
	if reported.Status == events.False {
		message += ", which does not satisfy the policy"
	}
	return events.Condition{Type: conditionScheduled, Status: reported.Status, Reason: reported.Reason, Message: message + "."}
}

func (p *placement) appendStages(conditions []events.Condition) []events.Condition {
	all := fold.Count(p.tally.clusters, "cluster")
	for i, stage := range p.plan.stages() {
		if pending := p.tally.pending[i]; pending > 0 {
			return append(conditions, stage.condition(events.Unknown, fmt.Sprintf(" for %d of %s.%s", pending, all, p.failuresFrom(max(i, 1)))))
		}
		if failed := p.tally.failed[i]; failed > 0 {
			return append(conditions, stage.condition(events.False, fmt.Sprintf(" on %d of %s.%s", failed, all, p.failuresFrom(i+1))))
		}
		condition := stage.condition(events.True, " on "+all+".")
		if stage.name == conditionOverridden && p.tally.overridden == 0 {
			condition.Reason, condition.Message = "NoOverrideSpecified", "No cluster has overrides."
		}
		conditions = append(conditions, condition)
	}
	return conditions
}

// failuresFrom tells of the failures that a roll-up which stops before them would hide.
func (p *placement) failuresFrom(stage int) string {
	if failed := sum(p.tally.failed[stage:]); failed > 0 {
		return " It has failed on " + fold.Count(failed, "other") + "."
	}
	return ""
}

// phase looks past the roll-up, in which clusters that wait their turn hide one that has failed.
func (p *placement) phase() events.Phase {
	switch {
	case p.object.Deleting():
		return events.PhaseDeleting
	case p.plan.fault != "":
		return events.PhaseFaulty
	case p.plan.scheduled == nil:
		return events.PhaseScheduling
	case p.tally.clusters == 0:
		return events.PhaseUnscheduled
	case sum(p.tally.failed[1:]) > 0:
		return events.PhaseFailing
	case sum(p.tally.pending[:])+p.tally.failed[0] > 0, p.plan.external && p.tally.sharedIndex() == "":
		return events.PhaseProgressing
	}
	return p.plan.finalPhase()
}

func sum(counts []int) (total int) {
	for _, count := range counts {
		total += count
	}
	return total
}
