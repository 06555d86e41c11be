package placement

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// clusterStatus returns a selected cluster's entry, without times and generations.
func (p *placement) clusterStatus(cluster string, health member) *events.PlacementCluster {
	entry := &events.PlacementCluster{
		Phase:       events.PhaseProgressing,
		Conditions:  append(make([]events.Condition, 0, 1+maxStages), selectedCondition),
		Unreachable: health.silent,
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
		p.walk(entry, binding, health)
		return entry
	}
	status := events.Unknown
	if started := binding.Current(conditionRolloutStarted); started != nil && started.Status == events.False {
		status = events.False
	}
	entry.Conditions = append(entry.Conditions, rolloutStarted.condition(status, ": the binding does not have the latest resources."))
	return entry
}

// bindingOf returns the live binding on a cluster: that of the latest policy or, until the scheduler has
// answered that, of any. Should there be two, the hub's answer is undefined, and the first by name keeps
// ours the same on every replay.
func (p *placement) bindingOf(cluster string) (string, *kube.Binding) {
	for _, object := range p.bindings[cluster] {
		binding := fold.View[kube.Binding](object)
		current := p.plan.scheduled == nil || binding.Spec.PolicySnapshotName == p.plan.policySnapshot
		if cluster != "" && !binding.Deleting() && current {
			return object.Name, binding
		}
	}
	return "", nil
}

// walk copies the binding's stages up to the first that has not passed.
func (p *placement) walk(entry *events.PlacementCluster, binding *kube.Binding, health member) {
	for _, stage := range p.plan.stages() {
		reported := binding.Current(stage.name)
		if reported == nil || reported.Status != events.True && reported.Status != events.False {
			entry.Conditions = append(entry.Conditions, stage.condition(events.Unknown, "."))
			return
		}
		condition := stage.condition(reported.Status, ".")
		if reported.Status == events.False {
			failed, cause := diagnose(binding, reported, health)
			ending := "."
			if cause != "" {
				ending = ": " + fold.Excerpt(cause)
			}
			condition = stage.condition(events.False, ending)
			if failed {
				condition, entry.Phase = stage.failure(ending), events.PhaseFailing
			}
		}
		condition.Reason = reported.Reason
		entry.Conditions = append(entry.Conditions, condition)
		copyDetails(entry, binding, stage.name, reported.Status == events.True)
		if reported.Status == events.False {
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
