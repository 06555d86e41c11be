package placement

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// clusterStatus returns a selected cluster's entry, without times and generations.
func (p *placement) clusterStatus(cluster string) *events.PlacementCluster {
	entry := &events.PlacementCluster{
		Phase:      events.PhaseProgressing,
		Conditions: append(make([]events.Condition, 0, 1+maxStages), selectedCondition),
	}
	name, binding := p.bindingOf(cluster)
	if binding == nil {
		entry.Conditions = append(entry.Conditions, rolloutStarted.condition(events.Unknown, ": the cluster has no binding."))
		return entry
	}
	entry.Binding = name
	snapshot := binding.Spec.ResourceSnapshotName
	if p.plan.external {
		entry.ObservedResourceIndex = p.indexOf(snapshot)
	} else if p.plan.clusterIndexes {
		entry.ObservedResourceIndex = p.plan.resourceIndex
	}
	if p.plan.external || snapshot != "" && snapshot == p.plan.resourceSnapshot {
		p.walk(entry, binding)
		return entry
	}
	status := events.Unknown
	if started := binding.Current(conditionRolloutStarted); started != nil && started.Status == events.False {
		status = events.False
	}
	entry.Conditions = append(entry.Conditions, rolloutStarted.condition(status, ": the binding does not have the latest resources."))
	return entry
}

// bindingOf returns the live binding of the latest policy on a cluster. Should there be two, the
// hub's answer is undefined, and the first by name keeps ours the same on every replay.
func (p *placement) bindingOf(cluster string) (string, *kube.Binding) {
	var (
		firstName string
		first     *kube.Binding
	)
	for _, object := range p.bindings[cluster] {
		name, binding := object.Name, fold.View[kube.Binding](object)
		if cluster != "" && !binding.Deleting() && binding.Spec.PolicySnapshotName == p.plan.policySnapshot &&
			(first == nil || name < firstName) {
			firstName, first = name, binding
		}
	}
	return firstName, first
}

// walk copies the binding's stages up to the first that has not passed.
func (p *placement) walk(entry *events.PlacementCluster, binding *kube.Binding) {
	for i, stage := range p.plan.stages() {
		reported := binding.Current(stage.name)
		if reported == nil || !known(reported.Status) {
			entry.Conditions = append(entry.Conditions, stage.condition(events.Unknown, "."))
			return
		}
		ending := "."
		if reported.Status == events.False && reported.Message != "" {
			ending = ": " + fold.Excerpt(reported.Message)
		}
		condition := stage.condition(reported.Status, ending)
		condition.Reason = reported.Reason
		entry.Conditions = append(entry.Conditions, condition)
		copyDetails(entry, binding, stage.name, reported.Status == events.True)
		if reported.Status == events.False {
			if i > 0 {
				entry.Phase = events.PhaseFailing
			}
			return
		}
	}
	entry.Phase = p.plan.finalPhase()
}

func copyDetails(entry *events.PlacementCluster, binding *kube.Binding, stage string, passed bool) {
	switch {
	case stage == conditionRolloutStarted && passed:
		entry.ApplicableResourceOverrides = binding.Spec.ResourceOverrideSnapshots
		entry.ApplicableClusterResourceOverrides = binding.Spec.ClusterResourceOverrideSnapshots
	case stage == conditionApplied || stage == conditionAvailable:
		entry.DriftedPlacements = binding.Status.DriftedPlacements
		if !passed {
			entry.FailedPlacements, entry.DiffedPlacements = binding.Status.FailedPlacements, binding.Status.DiffedPlacements
		}
	case stage == conditionDiffReported && passed:
		entry.DiffedPlacements = binding.Status.DiffedPlacements
	}
}
