package placement

import (
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A tally sums up a placement's entries, so that the roll-up never has to visit them.
type tally struct {
	clusters int
	// pending, notYet and failed count the clusters that stopped at each stage: as Unknown, as False, and with an error.
	pending, notYet, failed [maxStages]int
	overridden, unreachable int
	// indexes counts the clusters at each resource index.
	indexes map[string]int
}

// add counts an entry in, or with a weight of -1 out.
func (t *tally) add(entry *events.PlacementCluster, weight int) {
	t.clusters += weight
	switch stage, status := stoppedAt(entry), lastCondition(entry).Status; {
	case entry.Phase == events.PhaseFailing:
		t.failed[stage] += weight
	case status == events.False:
		t.notYet[stage] += weight
	case status == events.Unknown:
		t.pending[stage] += weight
	}
	if entry.Unreachable {
		t.unreachable += weight
	}
	if len(entry.ApplicableResourceOverrides)+len(entry.ApplicableClusterResourceOverrides) > 0 {
		t.overridden += weight
	}
	if t.indexes == nil {
		t.indexes = map[string]int{}
	}
	t.indexes[entry.ObservedResourceIndex] += weight
	if t.indexes[entry.ObservedResourceIndex] == 0 {
		delete(t.indexes, entry.ObservedResourceIndex)
	}
}

// stoppedAt returns the last stage of an entry, whose conditions are Scheduled and then the stages.
func stoppedAt(entry *events.PlacementCluster) int { return len(entry.Conditions) - 2 }

func lastCondition(entry *events.PlacementCluster) *events.Condition {
	return &entry.Conditions[len(entry.Conditions)-1]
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
	status := &events.Placement{
		UID: p.plan.uid, Phase: p.phase(), Fault: p.plan.fault, WantedClusters: p.plan.wanted, UnreachableClusters: p.tally.unreachable,
	}
	if status.Phase == events.PhaseUnknown {
		status.Unseen = p.plan.unseen
	}
	if p.plan.fault != "" {
		return status
	}
	status.ObservedResourceIndex = p.plan.resourceIndex
	if p.plan.external && p.plan.scheduled == nil {
		status.ObservedResourceIndex = ""
	} else if p.plan.external {
		status.ObservedResourceIndex = p.tally.sharedIndex()
	}
	status.Conditions = append(make([]events.Condition, 0, 1+maxStages), p.scheduledCondition())
	switch {
	case p.tally.clusters == 0 || p.plan.scheduled == nil:
	case p.plan.external && (status.ObservedResourceIndex == "" || p.tally.pending[0] > 0):
		status.Conditions = append(status.Conditions, events.Condition{
			Type: conditionRolloutStarted, Status: events.Unknown, Reason: "RolloutControlledByExternalController",
			Message: "Another controller runs this rollout, and has not brought all clusters to one version." + p.failuresFrom(1),
		})
	default:
		status.Conditions = p.appendStages(status.Conditions)
	}
	for i := range status.Conditions {
		status.Conditions[i].Type = p.conditionPrefix() + status.Conditions[i].Type
	}
	return status
}

func (p *placement) conditionPrefix() string { return p.scope().Placements.Name() }

// refusal returns the condition by which the hub refuses the placement's resource selectors, or nil.
// It is the one part of the hub's own status that is an input, since no other object shows it.
func (p *placement) refusal() *events.Condition {
	for i, condition := range p.object.Status.Conditions {
		if condition.Reason == string(events.WarningInvalidResourceSelectors) && condition.Status == events.False &&
			condition.ObservedGeneration == p.plan.generation {
			return &p.object.Status.Conditions[i]
		}
	}
	return nil
}

func (p *placement) scheduledCondition() events.Condition {
	if refusal := p.refusal(); refusal != nil {
		return events.Condition{
			Type: conditionScheduled, Status: events.False, Reason: refusal.Reason,
			Message: "The hub refused the placement (" + refusal.Reason + "): " + fold.Excerpt(refusal.Message),
		}
	}
	if p.plan.scheduled == nil {
		return events.Condition{
			Type: conditionScheduled, Status: events.Unknown, Reason: "SchedulePending",
			Message: "The scheduler has not answered the current policy." + p.failuresFrom(1),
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
			return append(conditions, stage.condition(events.Unknown, fmt.Sprintf(" on %d of %s.%s", pending, all, p.failuresFrom(max(i, 1)))))
		}
		if failed := p.tally.failed[i]; failed > 0 {
			return append(conditions, stage.failure(fmt.Sprintf(" on %d of %s.%s", failed, all, p.failuresFrom(i+1))))
		}
		if notYet := p.tally.notYet[i]; notYet > 0 {
			return append(conditions, stage.condition(events.False, fmt.Sprintf(" on %d of %s.%s", notYet, all, p.failuresFrom(i+1))))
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
		return " It has failed on " + fold.Count(failed, "cluster") + "."
	}
	return ""
}

// phaseRules say in words what [placement.phase] does.
var phaseRules = map[events.Phase]string{
	events.PhaseDeleting:     "A placement that has a deletion timestamp is Deleting, whatever its clusters report.",
	events.PhaseFaulty:       "A placement is Faulty when several of its snapshots claim to be the latest, since the rules then have no answer.",
	events.PhaseScheduling:   "A placement is Scheduling until the scheduler has answered its latest policy snapshot, at the placement's generation.",
	events.PhaseUnscheduled:  "A placement is Unscheduled when the scheduler has answered and selected no cluster.",
	events.PhaseFailing:      "A placement is Failing when any selected cluster reports an error. A stage that is merely not True yet is none.",
	events.PhaseInvalid:      "A placement is Invalid while the hub's status, at the placement's generation, refuses its resource selectors.",
	events.PhaseUnknown:      "A placement is Unknown when the imported files lack a kind from which its state follows.",
	events.PhaseProgressing:  "A placement is Progressing while no selected cluster fails, and some have not passed every stage with the latest resources.",
	events.PhaseAvailable:    "A placement is Available when every selected cluster has passed every stage with the latest resources.",
	events.PhaseDiffReported: "A placement that only reports differences is DiffReported when every selected cluster has reported them.",
}

// phase looks past the roll-up, in which clusters that wait their turn hide one that has failed.
func (p *placement) phase() events.Phase {
	switch {
	case p.object.Deleting():
		return events.PhaseDeleting
	case p.plan.fault != "":
		return events.PhaseFaulty
	case p.refusal() != nil:
		return events.PhaseInvalid
	case sum(p.tally.failed[:]) > 0:
		return events.PhaseFailing
	case p.plan.scheduled == nil && p.plan.unseen != p.scope().PolicySnapshots:
		return events.PhaseScheduling
	case p.plan.scheduled != nil && p.tally.clusters == 0:
		return events.PhaseUnscheduled
	case p.plan.unseen != "":
		return events.PhaseUnknown
	case sum(p.tally.pending[:])+sum(p.tally.notYet[:]) > 0, p.plan.external && p.tally.sharedIndex() == "":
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
