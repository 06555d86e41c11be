// Package placement derives the status of KubeFleet placements from their snapshots and bindings,
// and warns of rollouts that are stuck and of a hub whose own status says otherwise.
package placement

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	kinds := []events.Kind{
		events.KindClusterResourceBinding, events.KindClusterResourcePlacement,
		events.KindClusterPolicySnapshot, events.KindClusterResourceSnapshot,
		events.KindResourceBinding, events.KindResourcePlacement,
		events.KindPolicySnapshot, events.KindResourceSnapshot,
	}
	return fold.Spec{
		Name:    events.ProjectionPlacement,
		Version: 1,
		Kinds:   kinds,
		ByName:  kinds,
		New: func(world *fold.World) fold.Projection {
			return &projection{world: world, placements: map[events.NamespacedName]*placement{}}
		},
	}
}

type projection struct {
	world      *fold.World
	placements map[events.NamespacedName]*placement
	dirty      fold.Backlog[*placement]
}

// A placement gathers the objects that carry one placement's name, whether or not it exists.
type placement struct {
	name              events.NamespacedName
	object            *kube.Placement
	policySnapshots   map[string]*kube.PolicySnapshot
	resourceSnapshots map[string]*kube.Common
	// bindings are by target cluster, which seldom has more than one.
	bindings map[string][]*fold.Object

	// plan is what the published entries were made under, and tally sums them up. The plan may have
	// changed if replan is set. Unless it has or redo is set, only the entries of dirtyClusters are out of date.
	plan          plan
	tally         tally
	replan, redo  bool
	dirtyClusters fold.Backlog[string]
}

func (p *projection) Observe(before, after *fold.Object) {
	if before != nil && before.View != nil {
		p.index(before, false)
	}
	if after != nil && after.View != nil {
		p.index(after, true)
	}
}

func (p *projection) index(object *fold.Object, present bool) {
	if view, ok := object.View.(*kube.Placement); ok {
		owner := p.mark(object.Namespace, object.Name)
		if owner.object, owner.replan = nil, true; present {
			owner.object = view
		}
		return
	}
	parent, owned := object.View.Meta().Metadata.Labels.Lookup(kube.LabelParent)
	if !owned {
		return
	}
	owner := p.mark(object.Namespace, parent)
	switch view := object.View.(type) {
	case *kube.Binding:
		cluster := view.Spec.TargetCluster
		bindings := slices.DeleteFunc(owner.bindings[cluster], func(other *fold.Object) bool { return other.Ref == object.Ref })
		if present {
			bindings = append(bindings, object)
		}
		put(owner.bindings, cluster, bindings, len(bindings) > 0)
		owner.dirtyClusters.Add(cluster)
	case *kube.PolicySnapshot:
		put(owner.policySnapshots, object.Name, view, present)
		owner.replan = true
	case *kube.Common:
		put(owner.resourceSnapshots, object.Name, view, present)
		owner.redo = true
	}
}

func put[V any](m map[string]V, name string, value V, present bool) {
	if present {
		m[name] = value
	} else {
		delete(m, name)
	}
}

func (p *projection) mark(namespace, name string) *placement {
	id := events.NamespacedName{Namespace: namespace, Name: name}
	owner := p.placements[id]
	if owner == nil {
		owner = &placement{
			name:              id,
			policySnapshots:   map[string]*kube.PolicySnapshot{},
			resourceSnapshots: map[string]*kube.Common{},
			bindings:          map[string][]*fold.Object{},
			redo:              true,
		}
		p.placements[id] = owner
	}
	p.dirty.Add(owner)
	return owner
}

func (p *projection) Touch(key events.Key) { p.mark(key.Namespace, key.Name) }

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, owner := range p.dirty.Take() {
		d := decider{placement: owner, world: p.world, ledger: ledger}
		if owner.object != nil {
			d.decide()
			continue
		}
		d.withdraw()
		if len(owner.bindings)+len(owner.policySnapshots)+len(owner.resourceSnapshots) == 0 {
			delete(p.placements, owner.name)
		}
	}
}

// A decider brings one placement's keys up to date.
type decider struct {
	*placement
	world  *fold.World
	ledger *fold.Ledger
	// inherits is false for a placement that has taken the name of the one last published.
	inherits bool
	// lastConditions are those of the cluster last decided.
	lastConditions []events.Condition
}

func (d *decider) key(entity events.Entity, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: d.name.Namespace, Name: d.name.Name, Cluster: cluster}
}

func (d *decider) decide() {
	key := d.key(events.EntityPlacement, "")
	previous := fold.Published[events.Placement](d.ledger, key)
	d.inherits = previous != nil && previous.UID == d.object.Metadata.UID

	// The hub rewrites a placement's own status after every binding's change. That leaves the plan
	// as it is, so it costs no pass over the clusters.
	if d.replan || d.redo {
		plan := d.makePlan(d.world.Settings.Rules)
		d.plan, d.replan, d.redo = plan, false, d.redo || plan != d.plan
	}
	if dirtyClusters := d.dirtyClusters.Take(); d.redo {
		d.redo = false
		d.decideSchedule()
	} else {
		for _, cluster := range dirtyClusters {
			if entry := d.entry(cluster); entry != nil {
				d.tally.add(entry, -1)
				d.decideCluster(cluster)
			}
		}
	}

	status := d.rollUp()
	var before []events.Condition
	if previous != nil {
		before = previous.Conditions
	}
	d.stamp(status.Conditions, before)
	d.ledger.Set(key, status)
	d.watchProgress(status)
	d.compareWithHub(status)
}

func (d *decider) entry(cluster string) *events.PlacementCluster {
	return fold.Published[events.PlacementCluster](d.ledger, d.key(events.EntityPlacementCluster, cluster))
}

// decideSchedule publishes the schedule and every entry.
func (d *decider) decideSchedule() {
	d.tally = tally{}
	var selected fold.Set[string]
	key := d.key(events.EntitySchedule, "")
	if schedule := d.plan.schedule(); schedule == nil {
		d.ledger.Remove(key)
	} else {
		if schedule.Shortfall > 0 {
			conditions := []events.Condition{shortfallCondition}
			var before []events.Condition
			if previous := fold.Published[events.Schedule](d.ledger, key); previous != nil {
				before = append(before, previous.ShortfallCondition)
			}
			d.stamp(conditions, before)
			schedule.ShortfallCondition = conditions[0]
		}
		d.ledger.Set(key, schedule)
		for _, cluster := range schedule.Clusters {
			if !selected.Has(cluster) {
				selected.Add(cluster)
				d.decideCluster(cluster)
			}
		}
	}
	d.removeEntriesBut(selected)
}

func (d *decider) removeEntriesBut(selected fold.Set[string]) {
	for key := range d.ledger.Keys(events.EntityPlacementCluster, d.name.Namespace, d.name.Name) {
		if !selected.Has(key.Cluster) {
			d.ledger.Remove(key)
		}
	}
}

func (d *decider) decideCluster(cluster string) {
	entry := d.clusterStatus(cluster)
	var before []events.Condition
	if previous := d.entry(cluster); previous != nil {
		before = previous.Conditions
	}
	// After a listing most clusters have the same conditions, which are most of an entry's memory.
	if d.stamp(entry.Conditions, before); fold.Equal(entry.Conditions, d.lastConditions) {
		entry.Conditions = d.lastConditions
	}
	d.lastConditions = entry.Conditions
	d.tally.add(entry, 1)
	d.ledger.Set(d.key(events.EntityPlacementCluster, cluster), entry)
}

// stamp gives conditions the placement's generation, and the time at which each last changed its status.
func (d *decider) stamp(conditions []events.Condition, before kube.Conditions) {
	for i := range conditions {
		condition := &conditions[i]
		condition.ObservedGeneration, condition.LastTransitionTime = d.plan.generation, d.world.Now()
		if previous := before.Find(condition.Type); d.inherits && previous != nil && previous.Status == condition.Status {
			condition.LastTransitionTime = previous.LastTransitionTime
		}
	}
}

// withdraw removes the keys of a placement that does not exist.
func (d *decider) withdraw() {
	d.redo = true
	d.dirtyClusters.Take()
	d.removeEntriesBut(nil)
	d.ledger.Remove(d.key(events.EntitySchedule, ""))
	d.ledger.Remove(d.key(events.EntityPlacement, ""))
	d.ledger.Clear(d.warningKey(events.WarningStuck))
	d.ledger.Clear(d.warningKey(events.WarningHubDisagrees))
}
