package files

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
)

// kubernetesKinds are what kube-apiserver 1.34 to 1.37 can serve. Alpha and beta versions are
// included although they are off by default, since a file cannot say which a hub has turned on.
var kubernetesKinds = []struct{ group, versions, clusterScoped, namespaced string }{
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

// builtinCatalog stands in for discovery when the input is files. It is sorted by kind.
func builtinCatalog() events.Catalog {
	served := map[events.Kind]events.ServedKind{}
	add := func(group, versions, names string, namespaced bool) {
		for name := range strings.FieldsSeq(names) {
			kind := events.KindOf(group, name)
			served[kind] = events.ServedKind{Kind: kind, Versions: strings.Fields(versions), Namespaced: namespaced}
		}
	}
	for _, row := range kubernetesKinds {
		add(row.group, row.versions, row.clusterScoped, false)
		add(row.group, row.versions, row.namespaced, true)
	}
	for _, p := range products.All {
		for _, row := range p.Others {
			add(row.Group, row.Versions, row.ClusterScoped, false)
			add(row.Group, row.Versions, row.Namespaced, true)
		}
		for _, d := range p.Kinds {
			add(d.Kind.Group(), d.Versions, d.Kind.Name(), d.Namespaced)
		}
	}
	return events.Catalog{Kinds: slices.SortedFunc(maps.Values(served), func(a, b events.ServedKind) int { return cmp.Compare(a.Kind, b.Kind) })}
}
