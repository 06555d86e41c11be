package events

import (
	"cmp"
	"strings"
)

// A Kind is a Kubernetes kind and its API group, written as kubectl does: "KIND.GROUP", or "KIND"
// in the core group. It has no version, since every version serves the same objects.
type Kind string

// The kinds that the bridge records on every hub that serves them.
const (
	KindMemberCluster            Kind = "MemberCluster.cluster.kubernetes-fleet.io"
	KindClusterResourcePlacement Kind = "ClusterResourcePlacement.placement.kubernetes-fleet.io"
	KindClusterPolicySnapshot    Kind = "ClusterSchedulingPolicySnapshot.placement.kubernetes-fleet.io"
	KindClusterResourceSnapshot  Kind = "ClusterResourceSnapshot.placement.kubernetes-fleet.io"
	KindClusterResourceBinding   Kind = "ClusterResourceBinding.placement.kubernetes-fleet.io"
	KindResourcePlacement        Kind = "ResourcePlacement.placement.kubernetes-fleet.io"
	KindPolicySnapshot           Kind = "SchedulingPolicySnapshot.placement.kubernetes-fleet.io"
	KindResourceSnapshot         Kind = "ResourceSnapshot.placement.kubernetes-fleet.io"
	KindResourceBinding          Kind = "ResourceBinding.placement.kubernetes-fleet.io"
	KindBudget                   Kind = "ClusterResourcePlacementDisruptionBudget.placement.kubernetes-fleet.io"
	KindEviction                 Kind = "ClusterResourcePlacementEviction.placement.kubernetes-fleet.io"

	KindLegacyMemberCluster Kind = "MemberCluster.fleet.azure.com"
	KindLegacyPlacement     Kind = "ClusterResourcePlacement.fleet.azure.com"

	KindManagedCluster    Kind = "ManagedCluster.cluster.open-cluster-management.io"
	KindOCMPlacement      Kind = "Placement.cluster.open-cluster-management.io"
	KindPlacementDecision Kind = "PlacementDecision.cluster.open-cluster-management.io"
	KindPlacementRule     Kind = "PlacementRule.apps.open-cluster-management.io"
	KindPolicy            Kind = "Policy.policy.open-cluster-management.io"
	KindPolicySet         Kind = "PolicySet.policy.open-cluster-management.io"
	KindPlacementBinding  Kind = "PlacementBinding.policy.open-cluster-management.io"
)

// KindOf combines a group, which may be empty, and a kind's name.
func KindOf(group, name string) Kind {
	if group == "" {
		return Kind(name)
	}
	return Kind(name + "." + group)
}

// Name returns the kind without its group.
func (k Kind) Name() string {
	name, _, _ := strings.Cut(string(k), ".")
	return name
}

// Group returns the API group, which is empty for the core group.
func (k Kind) Group() string {
	_, group, _ := strings.Cut(string(k), ".")
	return group
}

// A Ref names an object on a hub.
type Ref struct {
	Kind      Kind   `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// Compare orders references by kind, namespace and name.
func (r Ref) Compare(other Ref) int {
	return cmp.Or(cmp.Compare(r.Kind, other.Kind), cmp.Compare(r.Namespace, other.Namespace), cmp.Compare(r.Name, other.Name))
}

func (r Ref) String() string { return r.Kind.Name() + " " + QualifiedName(r.Namespace, r.Name) }

// QualifiedName writes NAMESPACE/NAME, or NAME alone when there is no namespace.
func QualifiedName(namespace, name string) string {
	if namespace == "" {
		return name
	}
	return namespace + "/" + name
}
