package compliance_test

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
)

// A twin works every root out from scratch, by scanning all objects.
type twin struct {
	// last is the state after the fact before, and left says since when each of its clusters is not selected.
	last events.State
	left map[events.Key]time.Time
}

func (w *twin) check(t *rapid.T, hub *foldtest.Hub, state events.State) {
	policies := foldtest.Views[kube.Policy](hub, events.KindPolicy)
	var want []events.PolicyResult
	left := map[events.Key]time.Time{}
	for _, ref := range slices.SortedFunc(maps.Keys(policies), events.Ref.Compare) {
		replica := policies[ref].Metadata.Labels.Has(kube.LabelRootPolicy)
		if replica || hub.Objects[events.Ref{Kind: events.KindManagedCluster, Name: ref.Namespace}] != nil {
			continue
		}
		root := events.PolicyResult{NamespacedName: events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}}
		root.Disabled = policies[ref].Spec.Disabled
		var clusters []string
		root.Placement, clusters = naiveSelection(hub, ref, root.Disabled)
		for _, name := range clusters {
			root.Status = append(root.Status, events.PolicyClusterResult{ClusterName: name, ClusterNamespace: name, PolicyCluster: naiveEntry(hub, ref, name)})
		}
		// A cluster that may be moving between pages stays as it was, for less than five seconds.
		for key, entry := range state {
			if key.Entity != events.EntityPolicyCluster || key.Namespace != ref.Namespace || key.Name != ref.Name || slices.Contains(clusters, key.Cluster) {
				continue
			}
			left[key] = cmp.Or(w.left[key], hub.Position.Time)
			foldtest.Same(t, "a cluster that is no longer selected", entry, w.last[key])
			if hub.Position.Time.Sub(left[key]) < 5*time.Second && len(foldtest.Views[kube.ClusterDecisions](hub, events.KindPlacementDecision)) > 1 {
				root.Status = append(root.Status, events.PolicyClusterResult{ClusterName: key.Cluster, ClusterNamespace: key.Cluster, PolicyCluster: *entry.(*events.PolicyCluster)})
			}
		}
		slices.SortFunc(root.Status, func(a, b events.PolicyClusterResult) int { return cmp.Compare(a.ClusterName, b.ClusterName) })
		want = append(want, naiveRollUp(root))
	}
	w.last, w.left = state, left
	foldtest.Same(t, "policies", state.Result().Policies, want)
}

func naiveRollUp(root events.PolicyResult) events.PolicyResult {
	var words []events.Compliance
	for _, item := range root.Status {
		words = append(words, item.Compliant)
		if item.Unreachable {
			root.UnreachableClusters++
		}
		if item.State() == "Excluded" {
			root.ExcludedClusters++
		}
	}
	switch {
	case slices.Contains(words, events.NonCompliant):
		root.Compliant = events.NonCompliant
	case slices.Contains(words, events.Pending):
		root.Compliant = events.Pending
	case slices.Equal(slices.Compact(words), []events.Compliance{events.Compliant}):
		root.Compliant = events.Compliant
	}
	return root
}

func naiveEntry(hub *foldtest.Hub, root events.Ref, cluster string) (entry events.PolicyCluster) {
	replica := foldtest.Views[kube.Policy](hub, events.KindPolicy)[events.Ref{Kind: events.KindPolicy, Namespace: cluster, Name: root.Namespace + "." + root.Name}]
	if replica != nil && replica.Status != nil {
		entry.Compliant = replica.Status.Compliant
	}
	managed := foldtest.Views[kube.ManagedCluster](hub, events.KindManagedCluster)[events.Ref{Kind: events.KindManagedCluster, Name: cluster}]
	entry.Unreachable = managed != nil && managed.Status.Conditions[0].Status != events.True

	var excluding []string
	for ref, binding := range foldtest.Views[kube.PlacementBinding](hub, events.KindPlacementBinding) {
		routes, clusters := naiveGrant(hub, root, ref.Name, binding)
		if ref.Namespace != root.Namespace || binding.SubFilter != "" || !slices.Contains(clusters, cluster) {
			continue
		}
		for _, route := range routes {
			set := foldtest.Views[kube.PolicySet](hub, events.KindPolicySet)[events.Ref{Kind: events.KindPolicySet, Namespace: root.Namespace, Name: route.PolicySet}]
			if set == nil || !slices.ContainsFunc(set.Exclusions, func(e kube.Exclusion) bool {
				return e.PolicyName == root.Name && slices.Contains(e.ClusterNames, cluster)
			}) {
				return entry
			}
			excluding = append(excluding, route.PolicySet)
		}
	}
	if len(excluding) > 0 {
		entry.ExcludedBy = slices.Min(excluding)
	}
	return entry
}

func naiveSelection(hub *foldtest.Hub, root events.Ref, disabled bool) (entries []events.PolicyPlacement, selected []string) {
	bindings := foldtest.Views[kube.PlacementBinding](hub, events.KindPlacementBinding)
	for _, restricted := range []bool{false, true} {
		for _, ref := range slices.SortedFunc(maps.Keys(bindings), events.Ref.Compare) {
			if ref.Namespace != root.Namespace || restricted != (bindings[ref].SubFilter == "restricted") {
				continue
			}
			given, clusters := naiveGrant(hub, root, ref.Name, bindings[ref])
			keep := !restricted
			for _, name := range clusters {
				if !disabled && len(given) > 0 {
					keep = keep || slices.Contains(selected, name)
					selected = append(selected, name)
				}
			}
			if keep {
				entries = append(entries, given...)
			}
		}
	}
	slices.SortFunc(entries, func(a, b events.PolicyPlacement) int {
		return cmp.Compare(a.PlacementBinding+"\x00"+a.PolicySet, b.PlacementBinding+"\x00"+b.PolicySet)
	})
	slices.Sort(selected)
	return entries, slices.Compact(selected)
}

func naiveGrant(hub *foldtest.Hub, root events.Ref, name string, binding *kube.PlacementBinding) (entries []events.PolicyPlacement, clusters []string) {
	source := events.Ref{Kind: events.KindOf(binding.PlacementRef.APIGroup, binding.PlacementRef.Kind), Namespace: root.Namespace, Name: binding.PlacementRef.Name}
	if source.Kind != events.KindOCMPlacement && source.Kind != events.KindPlacementRule {
		return nil, nil
	}
	entry := events.PolicyPlacement{PlacementBinding: name}
	exists := hub.Objects[source] != nil && hub.Objects[source].View != nil
	if exists && source.Kind == events.KindOCMPlacement {
		entry.Placement = source.Name
	} else if exists {
		entry.PlacementRule = source.Name
	}
	for ref, list := range foldtest.Views[kube.ClusterDecisions](hub, events.KindPlacementDecision, events.KindPlacementRule) {
		labelled := ref.Kind == events.KindPlacementDecision && ref.Namespace == root.Namespace && list.Metadata.Labels.Get(kube.LabelPlacement) == source.Name
		if ref == source || entry.Placement != "" && labelled {
			for _, decision := range list.Status.Decisions {
				clusters = append(clusters, decision.ClusterName)
			}
		}
	}
	if slices.Contains(binding.Subjects, typed(events.KindPolicy, root.Name)) {
		entries = append(entries, entry)
	}
	for ref, set := range foldtest.Views[kube.PolicySet](hub, events.KindPolicySet) {
		if ref.Namespace == root.Namespace && slices.Contains(set.Spec.Policies, root.Name) &&
			slices.Contains(binding.Subjects, typed(events.KindPolicySet, ref.Name)) {
			entry.PolicySet = ref.Name
			entries = append(entries, entry)
		}
	}
	return entries, clusters
}
