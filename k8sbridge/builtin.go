package k8sbridge

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// servedKinds are some kinds of one group that have the same versions. Each list is separated by spaces.
type servedKinds struct{ group, versions, clusterScoped, namespaced string }

// kubernetesKinds are what kube-apiserver 1.34 to 1.37 can serve. Alpha and beta versions are
// included although they are off by default, since a file cannot say which a hub has turned on.
var kubernetesKinds = []servedKinds{
	{"", "v1", "ComponentStatus Namespace Node PersistentVolume", "Binding ConfigMap Endpoints Event LimitRange PersistentVolumeClaim"},
	{"", "v1", "", "Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount"},
	{"admissionregistration.k8s.io", "v1", "MutatingWebhookConfiguration ValidatingWebhookConfiguration", ""},
	{"admissionregistration.k8s.io", "v1", "ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding", ""},
	{"admissionregistration.k8s.io", "v1 v1beta1 v1alpha1", "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding", ""},
	{"apiextensions.k8s.io", "v1", "CustomResourceDefinition", ""},
	{"apiregistration.k8s.io", "v1", "APIService", ""},
	{"apps", "v1", "", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet"},
	{"authentication.k8s.io", "v1", "SelfSubjectReview TokenReview", ""},
	{"authorization.k8s.io", "v1", "SelfSubjectAccessReview SelfSubjectRulesReview SubjectAccessReview", "LocalSubjectAccessReview"},
	{"autoscaling", "v2 v1", "", "HorizontalPodAutoscaler"},
	{"batch", "v1", "", "CronJob Job"},
	{"certificates.k8s.io", "v1", "CertificateSigningRequest", ""},
	{"certificates.k8s.io", "v1 v1beta1 v1alpha1", "ClusterTrustBundle", "PodCertificateRequest"},
	{"coordination.k8s.io", "v1", "", "Lease"},
	{"coordination.k8s.io", "v1beta1 v1alpha2", "", "LeaseCandidate"},
	{"discovery.k8s.io", "v1", "", "EndpointSlice"},
	{"events.k8s.io", "v1", "", "Event"},
	{"flowcontrol.apiserver.k8s.io", "v1", "FlowSchema PriorityLevelConfiguration", ""},
	{"internal.apiserver.k8s.io", "v1alpha1", "StorageVersion", ""},
	{"lifecycle.k8s.io", "v1alpha1", "", "Eviction EvictionRequest"},
	{"networking.k8s.io", "v1", "IngressClass", "Ingress NetworkPolicy"},
	{"networking.k8s.io", "v1 v1beta1", "IPAddress ServiceCIDR", ""},
	{"node.k8s.io", "v1", "RuntimeClass", ""},
	{"policy", "v1", "", "PodDisruptionBudget"},
	{"rbac.authorization.k8s.io", "v1", "ClusterRole ClusterRoleBinding", "Role RoleBinding"},
	{"resource.k8s.io", "v1 v1beta2 v1beta1", "DeviceClass ResourceSlice", "ResourceClaim ResourceClaimTemplate"},
	{"resource.k8s.io", "v1 v1beta2 v1alpha3", "DeviceTaintRule", ""},
	{"resource.k8s.io", "v1alpha3", "ResourcePoolStatusRequest", ""},
	{"scheduling.k8s.io", "v1", "PriorityClass", ""},
	{"scheduling.k8s.io", "v1beta1 v1alpha3", "", "PodGroup Workload"},
	{"scheduling.k8s.io", "v1alpha3", "", "CompositePodGroup"},
	{"storage.k8s.io", "v1", "CSIDriver CSINode StorageClass VolumeAttachment", "CSIStorageCapacity"},
	{"storage.k8s.io", "v1 v1beta1 v1alpha1", "VolumeAttributesClass", ""},
	{"storagemigration.k8s.io", "v1 v1beta1 v1alpha1", "StorageVersionMigration", ""},
}

const placementGroup = "placement.kubernetes-fleet.io"

// productKinds come with a KubeFleet or OCM hub, so a dump need not hold their definitions.
var productKinds = []servedKinds{
	{"cluster.kubernetes-fleet.io", "v1 v1beta1", "MemberCluster", "InternalMemberCluster"},
	{placementGroup, "v1 v1beta1", "ClusterResourcePlacement", "ResourcePlacement ClusterResourcePlacementStatus Work"},
	{placementGroup, "v1 v1beta1", "ClusterResourceBinding ClusterResourceSnapshot ClusterSchedulingPolicySnapshot", ""},
	{placementGroup, "v1beta1", "", "ResourceBinding ResourceSnapshot SchedulingPolicySnapshot"},
	{placementGroup, "v1beta1", "ClusterResourceEnvelope", "ResourceEnvelope"},
	{placementGroup, "v1beta1 v1alpha1", "ClusterResourcePlacementDisruptionBudget ClusterResourcePlacementEviction", ""},
	{placementGroup, "v1 v1beta1 v1alpha1", "ClusterResourceOverride", "ResourceOverride"},
	{placementGroup, "v1 v1beta1 v1alpha1", "ClusterResourceOverrideSnapshot", "ResourceOverrideSnapshot"},
	{placementGroup, "v1 v1beta1 v1alpha1", "ClusterApprovalRequest ClusterStagedUpdateRun ClusterStagedUpdateStrategy", ""},
	{placementGroup, "v1 v1beta1", "", "ApprovalRequest StagedUpdateRun StagedUpdateStrategy"},
	{"fleet.azure.com", "v1alpha1", "ClusterResourcePlacement MemberCluster", "InternalMemberCluster"},
	{"multicluster.x-k8s.io", "v1alpha1", "", "ClusterProfile Work"},
	{"networking.fleet.azure.com", "v1beta1 v1alpha1", "", "ServiceExport TrafficManagerBackend TrafficManagerProfile"},
	{"networking.fleet.azure.com", "v1alpha1", "", "ServiceImport"},

	{"apps.open-cluster-management.io", "v1", "", "PlacementRule"},
	{"cluster.open-cluster-management.io", "v1", "ManagedCluster", ""},
	{"cluster.open-cluster-management.io", "v1beta1", "", "Placement PlacementDecision"},
	{"cluster.open-cluster-management.io", "v1beta2", "ManagedClusterSet", "ManagedClusterSetBinding"},
	{"policy.open-cluster-management.io", "v1", "", "PlacementBinding Policy"},
	{"policy.open-cluster-management.io", "v1beta1", "", "PolicyAutomation PolicySet"},
}

// builtinCatalog stands in for discovery when the input is files. It is sorted by kind.
func builtinCatalog() events.Catalog {
	var catalog events.Catalog
	for _, row := range slices.Concat(kubernetesKinds, productKinds) {
		add := func(names string, namespaced bool) {
			for name := range strings.FieldsSeq(names) {
				catalog.Kinds = append(catalog.Kinds, events.ServedKind{
					Kind: events.KindOf(row.group, name), Versions: strings.Fields(row.versions), Namespaced: namespaced,
				})
			}
		}
		add(row.clusterScoped, false)
		add(row.namespaced, true)
	}
	slices.SortFunc(catalog.Kinds, func(a, b events.ServedKind) int { return cmp.Compare(a.Kind, b.Kind) })
	return catalog
}
