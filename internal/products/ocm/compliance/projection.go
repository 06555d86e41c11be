// Package compliance rolls the reports of OCM's replicated policies up into their root policies,
// and warns of clusters that are unavailable and of a hub whose own roll-up says otherwise.
package compliance

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:       events.ProjectionCompliance,
		Version:    2,
		Kinds:      ocm.Product.ReadBy(events.ProjectionCompliance),
		OwnerLabel: kube.LabelPlacement,
		Explain:    explain,
		Subjects: func(key events.Key) []events.Ref {
			return []events.Ref{rootRef(key), replicaRef(key.Namespace, key.Name, key.Cluster)}
		},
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
	decisions fold.Index[events.NamespacedName, string, *fold.Object]
	// unlabelled are the policies that are roots unless their namespace is a cluster's, by namespace.
	unlabelled fold.Index[string, string, struct{}]

	// roots has an entry for each root as of the last Decide.
	roots map[events.NamespacedName]*root
	dirty map[events.NamespacedName]*work
	// dirtySources are the placements and rules whose clusters may have changed.
	dirtySources fold.Queue[events.Ref]
	// dirtyClusters may have become unavailable, or available again.
	dirtyClusters fold.Queue[string]
	// holding are the roots that keep a cluster which may be moving between pages.
	holding fold.Set[events.NamespacedName]
}

// work is what is out of date about one policy besides its roll-up.
type work struct {
	selection bool
	clusters  fold.Queue[string]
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
		if was, is := setOf(before), setOf(after); !slices.Equal(was.Spec.Policies, is.Spec.Policies) || !fold.Equal(was.Exclusions, is.Exclusions) {
			p.reselect(ref.Namespace, slices.Concat(was.Spec.Policies, is.Spec.Policies)...)
		}
	case events.KindPlacementDecision:
		p.observeDecision(before, after)
	case events.KindPlacementRule:
		p.dirtySources.Add(ref)
	case events.KindOCMPlacement:
		if appearedOrLeft {
			p.dirtySources.Add(ref)
		}
		for name := range p.holding {
			p.reselect(name.Namespace, name.Name)
		}
	case events.KindManagedCluster:
		if unavailable(before) != nil || unavailable(after) != nil {
			p.dirtyClusters.Add(ref.Name)
		}
		for name := range p.unlabelled[ref.Name] {
			p.mark(ref.Name, name)
		}
	default:
	}
}

func (p *projection) observePolicy(ref events.Ref, before, after *kube.Policy) {
	if unlabelled(before) || unlabelled(after) {
		p.mark(ref.Namespace, ref.Name)
		p.unlabelled.Remove(ref.Namespace, ref.Name)
		if unlabelled(after) {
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

func (p *projection) observeDecision(before, after *fold.Object) {
	placementOf := func(page *fold.Object) events.NamespacedName {
		name := page.View.Meta().Metadata.Labels.Get(kube.LabelPlacement)
		p.dirtySources.Add(events.Ref{Kind: events.KindOCMPlacement, Namespace: page.Namespace, Name: name})
		return events.NamespacedName{Namespace: page.Namespace, Name: name}
	}
	if before != nil && before.View != nil {
		p.decisions.Remove(placementOf(before), before.Name)
	}
	if after != nil && after.View != nil {
		p.decisions.Put(placementOf(after), after.Name, after)
	}
}

func (p *projection) reselectSubjects(namespace string, binding *kube.PlacementBinding) {
	for _, subject := range binding.Subjects {
		if subject.Is(events.KindPolicy) {
			p.reselect(namespace, subject.Name)
		} else if subject.Is(events.KindPolicySet) {
			p.reselect(namespace, setOf(p.world.Object(events.KindPolicySet, namespace, subject.Name)).Spec.Policies...)
			if p.world.Unseen(events.KindPolicySet) != "" {
				// The set may hold any policy.
				p.reselect(namespace, slices.Collect(maps.Keys(p.unlabelled[namespace]))...)
			}
		}
	}
}

var noSet = new(kube.PolicySet)

// setOf returns a set without policies for one that is missing or malformed.
func setOf(object *fold.Object) *kube.PolicySet {
	return cmp.Or(fold.View[kube.PolicySet](object), noSet)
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

func (p *projection) Touch(key events.Key) {
	work := p.mark(key.Namespace, key.Name)
	work.selection = work.selection || key.Entity == events.EntityPolicyCluster
	if key.Entity == events.EntityWarning && key.Namespace == "" {
		p.dirtyClusters.Add(key.Name)
	}
}

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, cluster := range p.dirtyClusters.Take() {
		p.watchCluster(ledger, cluster)
	}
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
	// Most facts mark one policy, and a map that has held many is slow to go through.
	if len(p.dirty) > 1 {
		p.dirty = nil
	}
	clear(p.dirty)
}
