// Package k8sbridge turns a Kubernetes hub, or files taken from one, into facts. It is the only
// package that speaks Kubernetes.
//
// Whatever the source, objects pass through the same two steps. observe trims an object, so that
// no payload goes further. The recorder compares it with what the log holds, and appends a fact only
// if something that is kept has changed.
package k8sbridge

import "github.com/fleetfold/fleetfold/events"

// A product is the software that defines a kind. Files that hold one of a product's kinds are taken
// to speak for all of them.
type product int

const (
	kubeFleet product = iota + 1
	openClusterManagement
)

// A hubKind is a kind that is recorded whole, on every hub that serves it.
type hubKind struct {
	kind       events.Kind
	resource   string
	namespaced bool
	product    product
}

var hubKinds = []hubKind{
	{events.KindMemberCluster, "memberclusters", false, kubeFleet},
	{events.KindClusterResourcePlacement, "clusterresourceplacements", false, kubeFleet},
	{events.KindClusterPolicySnapshot, "clusterschedulingpolicysnapshots", false, kubeFleet},
	{events.KindClusterResourceSnapshot, "clusterresourcesnapshots", false, kubeFleet},
	{events.KindClusterResourceBinding, "clusterresourcebindings", false, kubeFleet},
	{events.KindResourcePlacement, "resourceplacements", true, kubeFleet},
	{events.KindPolicySnapshot, "schedulingpolicysnapshots", true, kubeFleet},
	{events.KindResourceSnapshot, "resourcesnapshots", true, kubeFleet},
	{events.KindResourceBinding, "resourcebindings", true, kubeFleet},
	{events.KindBudget, "clusterresourceplacementdisruptionbudgets", false, kubeFleet},
	{events.KindEviction, "clusterresourceplacementevictions", false, kubeFleet},
	{events.KindLegacyMemberCluster, "memberclusters", false, kubeFleet},
	{events.KindLegacyPlacement, "clusterresourceplacements", false, kubeFleet},
	{events.KindManagedCluster, "managedclusters", false, openClusterManagement},
	{events.KindOCMPlacement, "placements", true, openClusterManagement},
	{events.KindPlacementDecision, "placementdecisions", true, openClusterManagement},
	{events.KindPlacementRule, "placementrules", true, openClusterManagement},
	{events.KindPolicy, "policies", true, openClusterManagement},
	{events.KindPolicySet, "policysets", true, openClusterManagement},
	{events.KindPlacementBinding, "placementbindings", true, openClusterManagement},
}

// findHubKind returns nil for any other kind: a resource, of which only the identity is recorded.
func findHubKind(kind events.Kind) *hubKind {
	for i := range hubKinds {
		if hubKinds[i].kind == kind {
			return &hubKinds[i]
		}
	}
	return nil
}

func isMemberCluster(kind events.Kind) bool {
	return kind == events.KindMemberCluster || kind == events.KindLegacyMemberCluster
}
