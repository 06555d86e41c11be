package kubefleet

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// A Scope has the kinds of a ClusterResourcePlacement, or those of the ResourcePlacements in a namespace.
type Scope struct {
	Namespace                                                string
	Placements, Bindings, PolicySnapshots, ResourceSnapshots events.Kind
}

// ScopeOf is given no namespace for the cluster's scope.
func ScopeOf(namespace string) Scope {
	if namespace == "" {
		return Scope{
			"", events.KindClusterResourcePlacement, events.KindClusterResourceBinding,
			events.KindClusterPolicySnapshot, events.KindClusterResourceSnapshot,
		}
	}
	return Scope{namespace, events.KindResourcePlacement, events.KindResourceBinding, events.KindPolicySnapshot, events.KindResourceSnapshot}
}

// Placement names one.
func (s Scope) Placement(name string) events.Ref {
	return events.Ref{Kind: s.Placements, Namespace: s.Namespace, Name: name}
}

// Binding names one.
func (s Scope) Binding(name string) events.Ref {
	return events.Ref{Kind: s.Bindings, Namespace: s.Namespace, Name: name}
}

// Member names a member cluster.
func Member(name string) events.Ref { return events.Ref{Kind: events.KindMemberCluster, Name: name} }

func parentOf(view kube.Object) string { return view.Meta().Metadata.Labels.Get(kube.LabelParent) }

// OwnerOf returns the placement that a binding, which may be nil, belongs to.
func OwnerOf(binding *kube.Binding) (placement string, owned bool) {
	if binding == nil {
		return "", false
	}
	return binding.Metadata.Labels.Lookup(kube.LabelParent)
}

// IsLatest reports whether a snapshot is labelled as the latest.
func IsLatest(snapshot kube.Object) bool {
	return snapshot.Meta().Metadata.Labels.Get(kube.LabelLatestSnapshot) == "true"
}

// Answered reports whether the scheduler has dealt with a snapshot as it now is.
func Answered(snapshot *kube.PolicySnapshot) bool {
	scheduled := snapshot.Status.Conditions.Find("Scheduled")
	return scheduled != nil && (scheduled.Status == events.True || scheduled.Status == events.False) &&
		scheduled.ObservedGeneration >= snapshot.Metadata.Generation
}

// Selected returns the clusters that the scheduler has chosen.
func Selected(snapshot *kube.PolicySnapshot) (clusters []string) {
	for _, decision := range snapshot.Status.TargetClusters {
		if decision.Selected {
			clusters = append(clusters, decision.ClusterName)
		}
	}
	return clusters
}
