// Package resources says which of the hub's objects each KubeFleet placement selects, and in which
// order they propagate.
package resources

import (
	"cmp"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:    events.ProjectionResources,
		Version: 2,
		Enabled: func(settings events.Settings) bool { return settings.RecordResources },
		Explain: explain,
		New: func(world *fold.World) fold.Projection {
			return &projection{inventory: newInventory(world), selections: map[events.NamespacedName]*selection{}}
		},
	}
}

type projection struct {
	*inventory
	// selections, and the two indexes over them, are as of the last Decide.
	selections map[events.NamespacedName]*selection
	// byBucket finds the selections that an object can enter or leave.
	byBucket fold.Index[bucket, *selection, struct{}]
	// byKind finds the selections whose plan depends on whether the hub serves a kind.
	byKind fold.Index[gvk, *selection, struct{}]

	// outdated are the placements that need a new plan. The others need a look at their changed objects only.
	outdated fold.Queue[events.NamespacedName]
	changed  fold.Index[*selection, events.Ref, struct{}]
}

func (p *projection) Observe(before, after *fold.Object) {
	ref := cmp.Or(after, before).Ref
	switch ref.Kind {
	case events.KindClusterResourcePlacement, events.KindResourcePlacement:
		was, is := fold.View[kube.Placement](before), fold.View[kube.Placement](after)
		if was == nil || is == nil || !fold.Equal(was.Spec.ResourceSelectors, is.Spec.ResourceSelectors) {
			p.outdated.Add(events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
		}
	case kube.KindCRD:
		for _, kind := range p.define(events.QualifiedName(ref.Namespace, ref.Name), fold.View[kube.CRD](before), fold.View[kube.CRD](after)) {
			for s := range p.byKind[kind] {
				p.outdated.Add(s.name)
			}
		}
	case kindNamespace:
		p.observeNamespace(ref, fold.View[kube.Common](after))
	case kindService:
		p.observeObject(events.Ref{Kind: kindEndpoints, Namespace: ref.Namespace, Name: ref.Name})
	default:
	}
	p.observeObject(ref)
}

func (p *projection) observeNamespace(ref events.Ref, after *kube.Common) {
	if ref.Namespace != "" {
		// Only a file can put a Namespace inside another, and it must not pass for the real one.
		return
	}
	before := p.namespaces[ref.Name]
	delete(p.namespaces, ref.Name)
	if after != nil {
		p.namespaces[ref.Name] = after
	}
	for _, where := range bucketsOf(ref) {
		for s := range p.byBucket[where] {
			if s.plan.dependsOn(ref.Name, before, after) {
				p.outdated.Add(s.name)
			}
		}
	}
}

func (p *projection) observeObject(ref events.Ref) {
	if !p.refresh(ref) {
		return
	}
	for _, where := range bucketsOf(ref) {
		for s := range p.byBucket[where] {
			p.changed.Put(s, ref, struct{}{})
		}
	}
}

func (p *projection) Touch(key events.Key) {
	p.outdated.Add(events.NamespacedName{Namespace: key.Namespace, Name: key.Name})
}

func (p *projection) Decide(ledger *fold.Ledger) {
	for s, refs := range p.changed {
		if !p.outdated.Has(s.name) {
			s.update(ledger, refs)
		}
	}
	p.changed = nil
	for _, name := range p.outdated.Take() {
		p.replan(ledger, name)
	}
}

func (p *projection) replan(ledger *fold.Ledger, name events.NamespacedName) {
	if old := p.selections[name]; old != nil {
		p.unregister(old)
	}
	s := &selection{name: name, inventory: p.inventory}
	placement := fold.View[kube.Placement](p.world.Object(kubefleet.ScopeOf(name.Namespace).Placements, name.Namespace, name.Name))
	if placement == nil {
		s.withdraw(ledger)
		return
	}
	s.plan = newPlan(p.inventory, name.Namespace, placement.Spec.ResourceSelectors)
	p.register(s)
	s.redo(ledger)
}

func (p *projection) register(s *selection) {
	p.selections[s.name] = s
	for _, where := range s.plan.buckets() {
		p.byBucket.Put(where, s, struct{}{})
	}
	for _, kind := range s.plan.kinds {
		p.byKind.Put(kind, s, struct{}{})
	}
}

func (p *projection) unregister(s *selection) {
	delete(p.selections, s.name)
	for _, where := range s.plan.buckets() {
		p.byBucket.Remove(where, s)
	}
	for _, kind := range s.plan.kinds {
		p.byKind.Remove(kind, s)
	}
}
