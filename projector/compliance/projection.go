// Package compliance rolls the reports of OCM's replicated policies up into their root policies,
// and warns of a hub whose own roll-up says otherwise.
package compliance

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:    events.ProjectionCompliance,
		Version: 1,
		Kinds: []events.Kind{
			events.KindPolicy, events.KindPlacementBinding, events.KindPolicySet, events.KindOCMPlacement,
			events.KindPlacementDecision, events.KindPlacementRule, events.KindManagedCluster,
		},
		ByName: []events.Kind{events.KindPolicy},
		New: func(world *fold.World) fold.Projection {
			return &projection{world: world, roots: map[events.NamespacedName]*root{}}
		},
	}
}

type projection struct {
	world *fold.World
	// bindings are by namespace, then name.
	bindings fold.Index[string, string, *kube.PlacementBinding]
	// decisions are by their placement, then their own name.
	decisions fold.Index[events.NamespacedName, string, *kube.ClusterDecisions]
	// unlabelled are the policies that are roots unless their namespace is a cluster's, by namespace.
	unlabelled fold.Index[string, string, struct{}]

	// roots has an entry for each root as of the last Decide.
	roots map[events.NamespacedName]*root
	dirty map[events.NamespacedName]*work
	// dirtySources are the placements and rules whose clusters may have changed.
	dirtySources fold.Backlog[events.Ref]
}

// work is what is out of date about one policy besides its roll-up.
type work struct {
	selection bool
	clusters  fold.Backlog[string]
}

func (p *projection) Observe(before, after *fold.Object) {
	ref := cmp.Or(after, before).Ref
	appearedOrLeft := (before == nil || before.View == nil) != (after == nil || after.View == nil)
	switch ref.Kind {
	case events.KindPolicy:
		p.observePolicy(ref, fold.View[kube.Policy](before), fold.View[kube.Policy](after))
	case events.KindPlacementBinding:
		p.observeBinding(ref, fold.View[kube.PlacementBinding](before), fold.View[kube.PlacementBinding](after))
	case events.KindPolicySet:
		// A set's status changes with its policies', which must not cost a pass over their clusters.
		if was, is := members(before), members(after); !slices.Equal(was, is) {
			p.reselect(ref.Namespace, slices.Concat(was, is)...)
		}
	case events.KindPlacementDecision:
		p.observeDecision(ref, fold.View[kube.ClusterDecisions](before), fold.View[kube.ClusterDecisions](after))
	case events.KindPlacementRule:
		p.dirtySources.Add(ref)
	case events.KindOCMPlacement:
		if appearedOrLeft {
			p.dirtySources.Add(ref)
		}
	case events.KindManagedCluster:
		for name := range p.unlabelled[ref.Name] {
			p.mark(ref.Name, name)
		}
	default:
	}
}

func (p *projection) observePolicy(ref events.Ref, before, after *kube.Policy) {
	if unlabelled(before) || unlabelled(after) {
		p.mark(ref.Namespace, ref.Name)
		if p.unlabelled.Remove(ref.Namespace, ref.Name); unlabelled(after) {
			p.unlabelled.Put(ref.Namespace, ref.Name, struct{}{})
		}
	}
	// Any policy of such a name is a replica, whatever its labels.
	if namespace, name, ok := strings.Cut(ref.Name, "."); ok {
		p.mark(namespace, name).clusters.Add(ref.Namespace)
	}
}

func unlabelled(policy *kube.Policy) bool {
	return policy != nil && !policy.Metadata.Labels.Has(kube.LabelRootPolicy)
}

func (p *projection) observeBinding(ref events.Ref, before, after *kube.PlacementBinding) {
	if before != nil {
		p.bindings.Remove(ref.Namespace, ref.Name)
		p.reselectSubjects(ref.Namespace, before)
	}
	if after != nil {
		p.bindings.Put(ref.Namespace, ref.Name, after)
		p.reselectSubjects(ref.Namespace, after)
	}
}

func (p *projection) observeDecision(ref events.Ref, before, after *kube.ClusterDecisions) {
	placementOf := func(decision *kube.ClusterDecisions) events.NamespacedName {
		name := decision.Metadata.Labels.Get(kube.LabelPlacement)
		p.dirtySources.Add(events.Ref{Kind: events.KindOCMPlacement, Namespace: ref.Namespace, Name: name})
		return events.NamespacedName{Namespace: ref.Namespace, Name: name}
	}
	if before != nil {
		p.decisions.Remove(placementOf(before), ref.Name)
	}
	if after != nil {
		p.decisions.Put(placementOf(after), ref.Name, after)
	}
}

func (p *projection) reselectSubjects(namespace string, binding *kube.PlacementBinding) {
	for _, subject := range binding.Subjects {
		if subject.Is(events.KindPolicy) {
			p.reselect(namespace, subject.Name)
		} else if subject.Is(events.KindPolicySet) {
			p.reselect(namespace, members(p.world.Object(events.KindPolicySet, namespace, subject.Name))...)
		}
	}
}

func members(set *fold.Object) []string {
	if view := fold.View[kube.PolicySet](set); view != nil {
		return view.Spec.Policies
	}
	return nil
}

func (p *projection) reselect(namespace string, policies ...string) {
	for _, name := range policies {
		p.mark(namespace, name).selection = true
	}
}

func (p *projection) mark(namespace, name string) *work {
	id := events.NamespacedName{Namespace: namespace, Name: name}
	if p.dirty == nil {
		p.dirty = map[events.NamespacedName]*work{}
	}
	if p.dirty[id] == nil {
		p.dirty[id] = new(work)
	}
	return p.dirty[id]
}

func (p *projection) Touch(key events.Key) { p.mark(key.Namespace, key.Name) }

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, source := range p.dirtySources.Take() {
		for _, binding := range p.bindings[source.Namespace] {
			if binding.PlacementRef.Name == source.Name && binding.PlacementRef.Is(source.Kind) {
				p.reselectSubjects(source.Namespace, binding)
			}
		}
	}
	for name, work := range p.dirty {
		p.decide(ledger, name, work)
	}
	p.dirty = nil
}
