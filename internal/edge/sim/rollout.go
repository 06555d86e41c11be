package sim

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// The methods here write to a binding as KubeFleet's hub agent does, step by step. Even a healthy
// rollout has False conditions on the way.

// Release makes a new resource snapshot. The clusters keep serving the old one until it is their turn.
func (p *Placement) Release() {
	p.newSnapshot()
	for _, cluster := range p.clusters {
		p.setRolloutStarted(cluster, events.False, "RolloutNotStartedYet", "waiting its turn")
	}
}

func (p *Placement) newSnapshot() {
	p.hub.Put(p.resourceSnapshot(), Object{"labels": p.snapshotLabels(kube.LabelResourceIndex, p.index, false)})
	p.index++
	p.putResourceSnapshot()
}

// Begin hands the latest resources to a cluster. One that is silent gets no further.
func (p *Placement) Begin(cluster string) {
	spec := p.bindingSpec(cluster, "Bound", p.resourceSnapshot().Name)
	p.addOverride(cluster, spec)
	p.hub.Put(p.Binding(cluster), Object{"spec": spec})
	p.setRolloutStarted(cluster, events.True, "RolloutStarted", "simulated")
	p.report(cluster, nil, stage{"Applied", events.False, "ApplyInProgress", "the cluster has just been given its work"})
}

// Apply has a cluster take up its resources and apply them. Their pods are still starting.
func (p *Placement) Apply(cluster string) {
	p.report(cluster, nil, notApplied("the cluster is applying its work"))
	p.report(cluster, &stage{"Available", events.False, "ManifestNotAvailableYet", "no pod is ready yet"},
		applied, stage{"Available", events.False, "NotAllWorkAreAvailable", "the cluster's pods are starting"})
}

// Succeed has a cluster report its resources as applied and available.
func (p *Placement) Succeed(cluster string) {
	p.report(cluster, nil, applied, stage{"Available", events.True, "AllWorkAreAvailable", ""})
}

// Fail has a cluster report that it could not apply its resources. As on a real hub, the binding's
// own condition is that of an apply which is under way, and only the failed placement has the error.
func (p *Placement) Fail(cluster, message string) {
	p.report(cluster, &stage{"Applied", events.False, "ManifestApplyFailed", message}, notApplied("the cluster did not apply its work"))
}

// RollOut brings clusters to the latest resources at once.
func (p *Placement) RollOut(clusters ...string) {
	for _, cluster := range clusters {
		p.Begin(cluster)
		p.Succeed(cluster)
	}
}

// A stage is a condition without its time and generation.
type stage struct {
	name            string
	status          events.ConditionStatus
	reason, message string
}

var (
	// handedOver are the stages that the hub passes without the cluster.
	handedOver = []stage{{"Overridden", events.True, "NoOverrideSpecified", ""}, {"WorkSynchronized", events.True, "AllWorkSynced", ""}}
	applied    = stage{"Applied", events.True, "AllWorkHaveBeenApplied", ""}
)

func notApplied(message string) stage {
	return stage{"Applied", events.False, "NotAllWorkHaveBeenApplied", message}
}

func (p *Placement) condition(cluster string, s stage) Object {
	return p.hub.condition(s.name, s.status, s.reason, cmp.Or(s.message, "simulated"), p.hub.Generation(p.Binding(cluster)))
}

// status returns a copy of a binding's status, and its conditions, of which RolloutStarted is the first.
func (p *Placement) status(cluster string) (Object, []Object) {
	status := Object{}
	current, _ := p.hub.Get(p.Binding(cluster))["status"].(Object)
	maps.Copy(status, current)
	conditions, _ := status["conditions"].([]Object)
	return status, conditions
}

// setRolloutStarted plays the rollout controller, which leaves the other conditions as they were.
func (p *Placement) setRolloutStarted(cluster string, started events.ConditionStatus, reason, message string) {
	status, conditions := p.status(cluster)
	first := p.condition(cluster, stage{"RolloutStarted", started, reason, message})
	status["conditions"] = append([]Object{first}, conditions[min(1, len(conditions)):]...)
	p.hub.Put(p.Binding(cluster), Object{"status": status})
}

// report plays the work generator, which writes all but RolloutStarted anew. failed, unless nil, is said of the Deployment.
func (p *Placement) report(cluster string, failed *stage, stages ...stage) {
	_, before := p.status(cluster)
	conditions := slices.Clone(before[:min(1, len(before))])
	for _, s := range slices.Concat(handedOver, stages) {
		conditions = append(conditions, p.condition(cluster, s))
	}
	status := Object{"conditions": conditions}
	if failed != nil {
		status["failedPlacements"] = []Object{{
			"group": "apps", "version": "v1", "kind": "Deployment", "namespace": p.Name, "name": p.Name, "condition": p.condition(cluster, *failed),
		}}
	}
	p.hub.Put(p.Binding(cluster), Object{"status": status})
}
