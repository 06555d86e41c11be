package placement

import (
	"strconv"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// A plan is all that a placement's entries depend on besides their own bindings and, in an
// external rollout, the indexes of older resource snapshots.
type plan struct {
	uid        string
	generation int64
	wanted     int
	reportDiff bool
	deleting   bool
	// external and clusterIndexes are what KubeFleet 0.3 adds to Fleet 0.14.
	external, clusterIndexes bool
	// gated is set under any rules if another controller runs the rollout.
	gated bool

	// fault, unless empty, says why the rules have no answer.
	fault string
	// scheduled is the latest policy snapshot, or nil while the scheduler has yet to answer it.
	scheduled                       *kube.PolicySnapshot
	policySnapshot                  string
	resourceSnapshot, resourceIndex string
	// guessed is set when several snapshots exist and none is labelled latest.
	guessed bool
	// unseen is a kind that the files lacked, and without which no cluster's progress is known.
	unseen events.Kind
}

func (p *placement) scope() kubefleet.Scope { return kubefleet.ScopeOf(p.name.Namespace) }

func (p *placement) makePlan(world *fold.World) plan {
	spec, rules, kinds := &p.object.Spec, world.Settings.Rules, p.scope()
	result := plan{
		uid:            p.object.Metadata.UID,
		generation:     p.object.Metadata.Generation,
		wanted:         spec.Policy.Wanted(),
		reportDiff:     spec.Strategy.ApplyStrategy.Type == "ReportDiff",
		deleting:       p.object.Deleting(),
		unseen:         world.Unseen(kinds.PolicySnapshots, kinds.Bindings, kinds.ResourceSnapshots),
		external:       spec.Strategy.Type == "External" && rules != events.Fleet014,
		gated:          spec.Strategy.Type == "External",
		clusterIndexes: rules != events.Fleet014,
	}
	policy := latest(p.policySnapshots, kube.LabelPolicyIndex)
	resources := latest(p.resourceSnapshots, kube.LabelResourceIndex)
	switch {
	case policy.labelled > 1:
		result.fault = "More than one scheduling policy snapshot is labelled as the latest."
	case resources.labelled > 1 && !result.external:
		result.fault = "More than one resource snapshot is labelled as the latest."
	case answered(p.policySnapshots[policy.name], result.generation):
		result.scheduled = p.policySnapshots[policy.name]
	}
	result.policySnapshot, result.resourceSnapshot = policy.name, resources.name
	result.resourceIndex = p.indexOf(resources.name)
	result.guessed = policy.guessed() || resources.guessed()
	return result
}

// indexOf returns a resource snapshot's index, or nothing if there is no such snapshot.
func (p *placement) indexOf(resourceSnapshot string) string {
	if snapshot := p.resourceSnapshots[resourceSnapshot]; snapshot != nil {
		return snapshot.Metadata.Labels.Get(kube.LabelResourceIndex)
	}
	return ""
}

// A choice is the latest among some snapshots.
type choice struct {
	name                 string
	candidates, labelled int
}

func (c choice) guessed() bool { return c.labelled == 0 && c.candidates > 1 }

// latest picks the snapshot that is labelled so, or else the one with the highest index.
func latest[S kube.Object](snapshots map[string]S, indexLabel string) choice {
	var (
		result       choice
		bestLabelled bool
		bestIndex    int
	)
	for name, snapshot := range snapshots {
		metadata := &snapshot.Meta().Metadata
		if metadata.Annotations.Has(kube.AnnotationSubindex) {
			continue
		}
		labelled := kubefleet.IsLatest(snapshot)
		index, err := strconv.Atoi(metadata.Labels.Get(indexLabel))
		if err != nil {
			index = -1
		}
		better := index > bestIndex || index == bestIndex && name > result.name
		if result.candidates == 0 || labelled && !bestLabelled || labelled == bestLabelled && better {
			result.name, bestLabelled, bestIndex = name, labelled, index
		}
		result.candidates++
		if labelled {
			result.labelled++
		}
	}
	return result
}

// answered reports whether the scheduler has dealt with a snapshot and with the placement's generation.
func answered(snapshot *kube.PolicySnapshot, generation int64) bool {
	return snapshot != nil && kubefleet.Answered(snapshot) && snapshot.Status.ObservedPlacementGeneration >= generation
}

// schedule returns nil while there is none.
func (p *plan) schedule() *events.Schedule {
	if p.scheduled == nil {
		return nil
	}
	schedule := &events.Schedule{Clusters: kubefleet.Selected(p.scheduled)}
	selected := len(schedule.Clusters)
	schedule.Shortfall = max(0, min(p.wanted-selected, len(p.scheduled.Status.TargetClusters)-selected))
	return schedule
}

func (p *plan) stages() []stage {
	if p.reportDiff {
		return diffStages
	}
	return applyStages
}

// finalPhase is that of a cluster, or a placement, which has passed every stage.
func (p *plan) finalPhase() events.Phase {
	if p.reportDiff {
		return events.PhaseDiffReported
	}
	return events.PhaseAvailable
}
