package compliance

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A selection is what all the bindings of a root's namespace give it, besides its clusters.
type selection struct {
	placement []events.PolicyPlacement
	// excluded gives, for each selected cluster that no binding brings the policy to, a set that excludes it.
	excluded map[string]string
	// unseen is a kind that the files lacked, and that might select more clusters.
	unseen events.Kind
}

// A grant is what one binding gives a root.
type grant struct {
	entries []events.PolicyPlacement
	// clusters keeps repeats.
	clusters []string
}

// selectClusters combines all the bindings of a root's namespace.
func (p *projection) selectClusters(root events.NamespacedName, disabled bool) (selection, fold.Set[string]) {
	var (
		entries              []events.PolicyPlacement
		selected             fold.Set[string]
		ordinary, restricted []grant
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
		entries, ordinary = append(entries, given.entries...), append(ordinary, given)
		selected.Add(given.clusters...)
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
	result := selection{placement: entries, excluded: p.excluded(root, ordinary)}
	if !disabled {
		result.unseen = p.unseen(root)
	}
	return result, selected
}

// excluded returns the clusters that every way of binding a root excludes, each with the first such set by name.
// The hub gives them no replica, and yet lists them.
func (p *projection) excluded(root events.NamespacedName, grants []grant) map[string]string {
	bySet := map[string]fold.Set[string]{}
	for _, given := range grants {
		for _, entry := range given.entries {
			if clusters := excludedFrom(setOf(p.world.Object(events.KindPolicySet, root.Namespace, entry.PolicySet)), root.Name); len(clusters) > 0 {
				bySet[entry.PolicySet] = clusters
			}
		}
	}
	if len(bySet) == 0 {
		return nil
	}
	var reached fold.Set[string]
	excluded := map[string]string{}
	for _, given := range grants {
		for _, entry := range given.entries {
			exclusions := bySet[entry.PolicySet]
			for _, cluster := range given.clusters {
				if !exclusions.Has(cluster) {
					reached.Add(cluster)
				} else if first, known := excluded[cluster]; !known || entry.PolicySet < first {
					excluded[cluster] = entry.PolicySet
				}
			}
		}
	}
	maps.DeleteFunc(excluded, func(cluster, _ string) bool { return reached.Has(cluster) })
	return excluded
}

// excludedFrom returns the clusters that a set keeps a policy off.
func excludedFrom(set *kube.PolicySet, policy string) (clusters fold.Set[string]) {
	for _, exclusion := range set.Exclusions {
		if exclusion.PolicyName == policy {
			clusters.Add(exclusion.ClusterNames...)
		}
	}
	return clusters
}

// unseen returns a kind that the files lacked, and through which a root may be bound to more clusters.
func (p *projection) unseen(root events.NamespacedName) events.Kind {
	needed := []events.Kind{events.KindPlacementBinding}
	for _, binding := range p.bindings[root.Namespace] {
		if slices.ContainsFunc(binding.Subjects, func(subject kube.TypedName) bool { return subject.Is(events.KindPolicySet) }) {
			needed = append(needed, events.KindPolicySet)
		}
		switch {
		case len(p.routes(root, binding)) == 0:
		case binding.PlacementRef.Is(events.KindPlacementRule):
			needed = append(needed, events.KindPlacementRule)
		case binding.PlacementRef.Is(events.KindOCMPlacement):
			needed = append(needed, events.KindOCMPlacement, events.KindPlacementDecision)
		}
	}
	slices.Sort(needed)
	return p.world.Unseen(needed...)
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
	source, lists := p.sourceOf(root.Namespace, binding)
	switch {
	case source == nil:
	case source.Kind == events.KindPlacementRule:
		entry.PlacementRule = ref.Name
	default:
		entry.Placement = ref.Name
	}
	for _, list := range lists {
		given.clusters = appendClusters(given.clusters, fold.View[kube.ClusterDecisions](list))
	}
	for _, set := range sets {
		entry.PolicySet = set
		given.entries = append(given.entries, entry)
	}
	return given
}

// sourceOf returns the well-formed placement or rule that a binding refers to, or nil, and what lists
// its clusters: the rule itself, or the placement's pages by name.
func (p *projection) sourceOf(namespace string, binding *kube.PlacementBinding) (source *fold.Object, lists []*fold.Object) {
	ref := binding.PlacementRef
	source = p.world.Object(events.KindOf(ref.APIGroup, ref.Kind), namespace, ref.Name)
	switch {
	case source == nil || source.View == nil:
		return nil, nil
	case source.Kind == events.KindPlacementRule:
		return source, []*fold.Object{source}
	}
	pages := p.decisions[events.NamespacedName{Namespace: namespace, Name: ref.Name}]
	return source, slices.SortedFunc(maps.Values(pages), func(a, b *fold.Object) int { return cmp.Compare(a.Name, b.Name) })
}

func appendClusters(clusters []string, list *kube.ClusterDecisions) []string {
	for _, decision := range list.Status.Decisions {
		clusters = append(clusters, decision.ClusterName)
	}
	return clusters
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
			slices.Contains(setOf(p.world.Object(events.KindPolicySet, root.Namespace, subject.Name)).Spec.Policies, root.Name):
			sets = append(sets, subject.Name)
		}
	}
	slices.Sort(sets)
	return slices.Compact(sets)
}
