// Package ocm describes the kinds of Open Cluster Management. The packages below it are their projections.
package ocm

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

type readBy = []events.Projection

const compliance, works = events.ProjectionCompliance, events.ProjectionWorks

// worksAPage is low because each may hold half a megabyte of manifests.
const worksAPage = 100

// Product lists the kinds.
var Product = product.Product{
	Name:       "Open Cluster Management",
	Domains:    []string{"open-cluster-management.io"},
	TimeFields: []string{"lastTimestamp"},
	Kinds: []product.Descriptor{
		{
			Kind: events.KindManagedCluster, Plural: "managedclusters", Versions: "v1", ClusterField: "metadata.name",
			Kept: keptManagedCluster, Membership: membership, View: product.View[kube.ManagedCluster], ReadBy: readBy{compliance, works},
		},
		{
			Kind: events.KindOCMPlacement, Plural: "placements", Namespaced: true, Versions: "v1beta1",
			Kept: keptOCMPlacement, View: product.View[kube.OCMPlacement], ReadBy: readBy{compliance},
		},
		{
			Kind: events.KindPlacementDecision, Plural: "placementdecisions", Namespaced: true, Versions: "v1beta1",
			Kept: keptPlacementDecision, Edits: product.Edits{Generated: true}, View: product.View[kube.ClusterDecisions], ReadBy: readBy{compliance},
		},
		{
			Kind: events.KindPlacementRule, Plural: "placementrules", Namespaced: true, Versions: "v1",
			Kept: keptPlacementRule, View: product.View[kube.ClusterDecisions], ReadBy: readBy{compliance},
		},
		{
			Kind: events.KindPolicy, Plural: "policies", Namespaced: true, Versions: "v1", ClusterField: "metadata.namespace",
			Kept: keptPolicy, Edits: policyEdits, View: product.View[kube.Policy], ReadBy: readBy{compliance},
		},
		{
			Kind: events.KindPolicySet, Plural: "policysets", Namespaced: true, Versions: "v1beta1",
			Kept: keptPolicySet, View: product.View[kube.PolicySet], ReadBy: readBy{compliance},
		},
		{
			Kind: events.KindPlacementBinding, Plural: "placementbindings", Namespaced: true, Versions: "v1",
			Kept: keptPlacementBinding, Edits: bindingEdits, View: product.View[kube.PlacementBinding], ReadBy: readBy{compliance},
		},
		{
			Kind: KindWork, Plural: "manifestworks", Namespaced: true, Versions: "v1", Optional: true, PageSize: worksAPage, ClusterField: "metadata.namespace",
			Kept: keptWork, Edits: workEdits, View: product.View[Work], ReadBy: readBy{works},
		},
		{
			Kind: KindReplicaSet, Plural: "manifestworkreplicasets", Namespaced: true, Versions: "v1alpha1", Optional: true, PageSize: worksAPage,
			Kept: keptReplicaSet, Edits: replicaSetEdits, View: product.View[ReplicaSet], ReadBy: readBy{works},
		},
	},
	Others: []product.Served{
		{Group: "cluster.open-cluster-management.io", Versions: "v1beta2", ClusterScoped: "ManagedClusterSet", Namespaced: "ManagedClusterSetBinding"},
		{Group: "policy.open-cluster-management.io", Versions: "v1beta1", Namespaced: "PolicyAutomation"},
	},
}
