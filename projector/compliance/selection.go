package compliance

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// A grant is what one binding gives a root.
type grant struct {
	entries []events.PolicyPlacement
	// clusters keeps repeats.
	clusters []string
}

// selectClusters combines all the bindings of a root's namespace.
func (p *projection) selectClusters(root events.NamespacedName, disabled bool) ([]events.PolicyPlacement, fold.Set[string]) {
	var (
		entries    []events.PolicyPlacement
		selected   fold.Set[string]
		restricted []grant
	)
	for name, binding := range p.bindings[root.Namespace] {
		given := p.grant(root, name, binding)
		if disabled {
			given.clusters = nil
		}
		if len(given.entries) > 0 && binding.SubFilter == "restricted" {
			restricted = append(restricted, given)
			continue
		}
		entries = append(entries, given.entries...)
		for _, cluster := range given.clusters {
			selected.Add(cluster)
		}
	}
	// A hub takes these in no fixed order. Name order is our convention.
	slices.SortFunc(restricted, func(a, b grant) int { return compareEntries(a.entries[0], b.entries[0]) })
	for _, given := range restricted {
		overlaps := false
		for _, cluster := range given.clusters {
			overlaps = overlaps || selected.Has(cluster)
			selected.Add(cluster)
		}
		if overlaps {
			entries = append(entries, given.entries...)
		}
	}
	slices.SortFunc(entries, compareEntries)
	return entries, selected
}

func compareEntries(a, b events.PolicyPlacement) int {
	return cmp.Or(cmp.Compare(a.PlacementBinding, b.PlacementBinding), cmp.Compare(a.PolicySet, b.PolicySet))
}

func (p *projection) grant(root events.NamespacedName, name string, binding *kube.PlacementBinding) grant {
	sets := p.routes(root, binding)
	ref := binding.PlacementRef
	if len(sets) == 0 || !ref.Is(events.KindOCMPlacement) && !ref.Is(events.KindPlacementRule) {
		return grant{}
	}
	var given grant
	entry := events.PolicyPlacement{PlacementBinding: name}
	switch source := p.world.Object(events.KindOf(ref.APIGroup, ref.Kind), root.Namespace, ref.Name); {
	case source == nil || source.View == nil:
	case source.Kind == events.KindPlacementRule:
		entry.PlacementRule = ref.Name
		given.addClusters(fold.View[kube.ClusterDecisions](source))
	default:
		entry.Placement = ref.Name
		for _, decision := range p.decisions[events.NamespacedName{Namespace: root.Namespace, Name: ref.Name}] {
			given.addClusters(decision)
		}
	}
	for _, set := range sets {
		entry.PolicySet = set
		given.entries = append(given.entries, entry)
	}
	return given
}

func (g *grant) addClusters(from *kube.ClusterDecisions) {
	for _, decision := range from.Status.Decisions {
		g.clusters = append(g.clusters, decision.ClusterName)
	}
}

// routes returns the distinct sets through which a binding names a root. The empty name stands for
// naming it directly.
func (p *projection) routes(root events.NamespacedName, binding *kube.PlacementBinding) []string {
	var sets []string
	for _, subject := range binding.Subjects {
		switch {
		case subject.Name == root.Name && subject.Is(events.KindPolicy):
			sets = append(sets, "")
		case subject.Is(events.KindPolicySet) &&
			slices.Contains(members(p.world.Object(events.KindPolicySet, root.Namespace, subject.Name)), root.Name):
			sets = append(sets, subject.Name)
		}
	}
	slices.Sort(sets)
	return slices.Compact(sets)
}
