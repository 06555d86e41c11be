// Package kubefleet describes the kinds of KubeFleet and of Fleet, its predecessor. The packages below it are their projections.
package kubefleet

import (
	"errors"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

type readBy = []events.Projection

const placement, eviction, clusters, runs = events.ProjectionPlacement, events.ProjectionEviction, events.ProjectionClusters, events.ProjectionRuns

const (
	// complete is the version to read. A hub prefers v1, which lacks fields that the rules read.
	complete = "v1beta1"
	// snapshotsAPage is low because each may be close to a megabyte.
	snapshotsAPage = 50
	placementGroup = "placement.kubernetes-fleet.io"
)

// Product lists the kinds.
var Product = product.Product{
	Name:                "KubeFleet",
	Domains:             []string{"kubernetes-fleet.io", "fleet.azure.com"},
	TimeFields:          []string{"lastReceivedHeartbeat", "observationTime"},
	ResourceAnnotations: []string{kube.AnnotationEnvelope},
	Kinds: []product.Descriptor{
		{
			Kind: events.KindMemberCluster, Plural: "memberclusters", Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptMemberCluster, View: product.View[kube.MemberCluster], ReadBy: readBy{placement, clusters},
			Heartbeat: lastHeartbeat, Membership: membership, ClusterField: "metadata.name",
		},
		{
			Kind: events.KindClusterResourcePlacement, Plural: "clusterresourceplacements", Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptPlacement, Edits: placementEdits, View: product.View[kube.Placement], ReadBy: readBy{placement, eviction, clusters}, SelectsResources: true,
		},
		{
			Kind: events.KindClusterPolicySnapshot, Plural: "clusterschedulingpolicysnapshots", Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptPolicySnapshot, Edits: product.Edits{Generated: true}, View: product.View[kube.PolicySnapshot], ReadBy: readBy{placement},
		},
		{
			Kind: events.KindClusterResourceSnapshot, Plural: "clusterresourcesnapshots", Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptResourceSnapshot, Edits: resourceSnapshotEdits, View: product.View[kube.ResourceSnapshot], ReadBy: readBy{placement}, PageSize: snapshotsAPage,
		},
		{
			Kind: events.KindClusterResourceBinding, Plural: "clusterresourcebindings", Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptBinding, Edits: bindingEdits, KeptWithSecrets: keptBindingWithSecrets, View: product.View[kube.Binding], ReadBy: readBy{placement, eviction},
			ClusterField: "spec.targetCluster",
		},
		{
			Kind: events.KindResourcePlacement, Plural: "resourceplacements", Namespaced: true, Versions: "v1 v1beta1", Preferred: complete,
			Kept: keptPlacement, Edits: placementEdits, View: product.View[kube.Placement], ReadBy: readBy{placement, clusters}, SelectsResources: true,
		},
		{
			Kind: events.KindPolicySnapshot, Plural: "schedulingpolicysnapshots", Namespaced: true, Versions: "v1beta1", Preferred: complete,
			Kept: keptPolicySnapshot, Edits: product.Edits{Generated: true}, View: product.View[kube.PolicySnapshot], ReadBy: readBy{placement},
		},
		{
			Kind: events.KindResourceSnapshot, Plural: "resourcesnapshots", Namespaced: true, Versions: "v1beta1", Preferred: complete,
			Kept: keptResourceSnapshot, Edits: resourceSnapshotEdits, View: product.View[kube.ResourceSnapshot], ReadBy: readBy{placement}, PageSize: snapshotsAPage,
		},
		{
			Kind: events.KindResourceBinding, Plural: "resourcebindings", Namespaced: true, Versions: "v1beta1", Preferred: complete,
			Kept: keptBinding, Edits: bindingEdits, KeptWithSecrets: keptBindingWithSecrets, View: product.View[kube.Binding], ReadBy: readBy{placement},
			ClusterField: "spec.targetCluster",
		},
		{
			Kind: events.KindBudget, Plural: "clusterresourceplacementdisruptionbudgets", Versions: "v1beta1 v1alpha1", Preferred: complete,
			Kept: keptBudget, Edits: budgetEdits, View: product.View[kube.Budget], ReadBy: readBy{eviction},
		},
		{
			Kind: events.KindEviction, Plural: "clusterresourceplacementevictions", Versions: "v1beta1 v1alpha1", Preferred: complete,
			Kept: keptEviction, Edits: evictionEdits, View: product.View[kube.Eviction], ReadBy: readBy{eviction},
		},
		{
			Kind: events.KindLegacyMemberCluster, Plural: "memberclusters", Versions: "v1alpha1", Legacy: true,
			Kept: keptMemberCluster, View: product.View[kube.MemberCluster], ReadBy: readBy{clusters},
			Heartbeat: lastHeartbeat, Membership: membership, ClusterField: "metadata.name",
		},
		{
			Kind: events.KindLegacyPlacement, Plural: "clusterresourceplacements", Versions: "v1alpha1", Legacy: true,
			Kept: keptPlacement, Edits: placementEdits, View: product.View[kube.Placement], ReadBy: readBy{clusters}, SelectsResources: true,
		},
		{
			Kind: KindClusterRun, Plural: "clusterstagedupdateruns", Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptRun, Edits: runEdits, View: product.View[Run], ReadBy: readBy{runs},
		},
		{
			Kind: KindRun, Plural: "stagedupdateruns", Namespaced: true, Versions: "v1 v1beta1", Preferred: complete,
			Optional: true, Kept: keptRun, Edits: runEdits, View: product.View[Run], ReadBy: readBy{runs},
		},
		{
			Kind: KindClusterApproval, Plural: "clusterapprovalrequests", Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptApprovalRequest, Edits: approvalEdits, View: product.View[ApprovalRequest], ReadBy: readBy{runs},
		},
		{
			Kind: KindApproval, Plural: "approvalrequests", Namespaced: true, Versions: "v1 v1beta1", Preferred: complete,
			Optional: true, Kept: keptApprovalRequest, Edits: approvalEdits, View: product.View[ApprovalRequest], ReadBy: readBy{runs},
		},
		{
			Kind: KindClusterStrategy, Plural: "clusterstagedupdatestrategies", Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptUpdateStrategy,
		},
		{
			Kind: KindStrategy, Plural: "stagedupdatestrategies", Namespaced: true, Versions: "v1 v1beta1", Preferred: complete,
			Optional: true, Kept: keptUpdateStrategy,
		},
		{
			Kind: KindClusterOverride, Plural: "clusterresourceoverrides", Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptOverride, Edits: overrideEdits,
		},
		{
			Kind: KindOverride, Plural: "resourceoverrides", Namespaced: true, Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptOverride, Edits: overrideEdits,
		},
		{
			Kind: KindClusterOverrideSnapshot, Plural: "clusterresourceoverridesnapshots", Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptOverrideSnapshot, Edits: product.Edits{Generated: true},
		},
		{
			Kind: KindOverrideSnapshot, Plural: "resourceoverridesnapshots", Namespaced: true, Versions: "v1 v1beta1 v1alpha1", Preferred: complete,
			Optional: true, Kept: keptOverrideSnapshot, Edits: product.Edits{Generated: true},
		},
	},
	Others: []product.Served{
		{Group: "cluster.kubernetes-fleet.io", Versions: "v1 v1beta1", Namespaced: "InternalMemberCluster"},
		{Group: placementGroup, Versions: "v1 v1beta1", Namespaced: "ClusterResourcePlacementStatus Work"},
		{Group: placementGroup, Versions: "v1beta1", ClusterScoped: "ClusterResourceEnvelope", Namespaced: "ResourceEnvelope"},
		{Group: "fleet.azure.com", Versions: "v1alpha1", Namespaced: "InternalMemberCluster"},
		{Group: "multicluster.x-k8s.io", Versions: "v1alpha1", Namespaced: "ClusterProfile Work"},
		{Group: "networking.fleet.azure.com", Versions: "v1beta1 v1alpha1", Namespaced: "ServiceExport TrafficManagerBackend TrafficManagerProfile"},
		{Group: "networking.fleet.azure.com", Versions: "v1alpha1", Namespaced: "ServiceImport"},
	},
}

// lastHeartbeat returns the member agent's.
func lastHeartbeat(cluster map[string]any) (time.Time, error) {
	status, _ := cluster["status"].(map[string]any)
	agents, _ := status["agentStatus"].([]any)
	for _, entry := range agents {
		agent, _ := entry.(map[string]any)
		if agent["type"] != kube.MemberAgentType {
			continue
		}
		if agent["lastReceivedHeartbeat"] == nil {
			break
		}
		text, _ := agent["lastReceivedHeartbeat"].(string)
		heartbeat, err := time.Parse(time.RFC3339, text)
		if err != nil {
			return time.Time{}, errors.New("the member agent's lastReceivedHeartbeat must be an RFC 3339 time")
		}
		return heartbeat, nil
	}
	return time.Time{}, nil
}
