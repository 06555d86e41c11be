// Package placement derives the status of KubeFleet placements from their snapshots and bindings,
// and warns of what keeps them from being placed as they ask.
package placement

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:       events.ProjectionPlacement,
		Version:    2,
		Kinds:      kubefleet.Product.ReadBy(events.ProjectionPlacement),
		OwnerLabel: kube.LabelParent,
		New:        func(world *fold.World) fold.Projection { return newProjection(world) },
		Explain:    explain,
		Subjects: func(key events.Key) []events.Ref {
			return []events.Ref{kubefleet.ScopeOf(key.Namespace).Placement(key.Name)}
		},
	}
}

func newProjection(world *fold.World) *projection {
	return &projection{world: world, placements: map[events.NamespacedName]*placement{}}
}

type projection struct {
	world      *fold.World
	placements map[events.NamespacedName]*placement
	dirty      fold.Queue[*placement]
	// dirtyMembers are the clusters whose warning may be out of date, and changedMembers those whose entries may be.
	dirtyMembers, changedMembers fold.Queue[string]
}

// A placement gathers the objects that carry one placement's name, whether or not it exists.
type placement struct {
	name              events.NamespacedName
	object            *kube.Placement
	policySnapshots   map[string]*kube.PolicySnapshot
	resourceSnapshots map[string]*kube.ResourceSnapshot
	// bindings are by target cluster, which seldom has more than one, and in order of name.
	bindings map[string][]*fold.Object

	// plan is what the published entries were made under, and tally sums them up. The plan may have
	// changed if replan is set. Unless it has or redo is set, only the entries of dirtyClusters are out of date.
	plan          plan
	tally         tally
	replan, redo  bool
	dirtyClusters fold.Queue[string]
	// orphans are the clusters that are gone and still have a binding.
	orphans fold.Set[string]
	// underWay are the clusters that have begun and not finished. stalled are those past their deadline.
	underWay, stalled fold.Set[string]
}

func (p *projection) Observe(before, after *fold.Object) {
	switch ref := cmp.Or(after, before).Ref; ref.Kind {
	case events.KindMemberCluster:
		if readMember(p.world, before) != readMember(p.world, after) {
			p.dirtyMembers.Add(ref.Name)
			p.changedMembers.Add(ref.Name)
		}
	case events.KindClusterResourcePlacement, events.KindResourcePlacement:
		// Even a malformed one keeps its bindings from being orphans.
		owner := p.mark(ref.Namespace, ref.Name)
		owner.object, owner.replan = fold.View[kube.Placement](after), true
	default:
		p.index(before, false)
		p.index(after, true)
	}
}

// index adds a snapshot or a binding to its placement, or takes it away.
func (p *projection) index(object *fold.Object, present bool) {
	if object == nil || object.View == nil {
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
			slices.SortFunc(bindings, func(a, b *fold.Object) int { return cmp.Compare(a.Name, b.Name) })
		}
		put(owner.bindings, cluster, bindings, len(bindings) > 0)
		owner.dirtyClusters.Add(cluster)
	case *kube.PolicySnapshot:
		put(owner.policySnapshots, object.Name, view, present)
		owner.replan = true
	case *kube.ResourceSnapshot:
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
			resourceSnapshots: map[string]*kube.ResourceSnapshot{},
			bindings:          map[string][]*fold.Object{},
			redo:              true,
		}
		p.placements[id] = owner
	}
	p.dirty.Add(owner)
	return owner
}

func (p *projection) Touch(key events.Key) {
	owner := p.mark(key.Namespace, key.Name)
	if key.Cluster != "" {
		owner.dirtyClusters.Add(key.Cluster)
	}
	if key.Entity == events.EntityWarning && key.Namespace == "" {
		p.dirtyMembers.Add(key.Name)
	}
}

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, name := range p.dirtyMembers.Take() {
		watchHeartbeat(p.world, ledger, name)
	}
	p.markPlacementsOn(ledger, p.changedMembers.Take())
	for _, owner := range p.dirty.Take() {
		d := decider{placement: owner, world: p.world, ledger: ledger}
		if owner.object != nil {
			d.decide()
		} else {
			d.withdraw()
		}
		d.watchOrphans()
		if owner.object == nil && len(owner.bindings)+len(owner.policySnapshots)+len(owner.resourceSnapshots) == 0 {
			delete(p.placements, owner.name)
		}
	}
}

// markPlacementsOn marks those that have an entry or a binding on one of some clusters.
func (p *projection) markPlacementsOn(ledger *fold.Ledger, clusters []string) {
	if len(clusters) == 0 {
		return
	}
	for _, owner := range p.placements {
		if owner.redo && p.dirty.Has(owner) {
			continue
		}
		for _, cluster := range clusters {
			if owner.bindings[cluster] != nil || ledger.Get(owner.key(events.EntityPlacementCluster, cluster)) != nil {
				owner.dirtyClusters.Add(cluster)
				p.dirty.Add(owner)
			}
		}
	}
}

func (p *placement) key(entity events.Entity, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: p.name.Namespace, Name: p.name.Name, Cluster: cluster}
}
