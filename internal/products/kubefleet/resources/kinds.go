package resources

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

const (
	kindNamespace events.Kind = "Namespace"
	kindService   events.Kind = "Service"
	kindEndpoints events.Kind = "Endpoints"

	placementGroup = "placement.kubernetes-fleet.io"
)

// A gvk is a kind at one version. A rule about a built-in kind holds for its exact gvk alone.
type gvk struct{ group, version, kind string }

var (
	gvkNamespace       = gvk{"", "v1", "Namespace"}
	gvkConfigMap       = gvk{"", "v1", "ConfigMap"}
	gvkSecret          = gvk{"", "v1", "Secret"}
	gvkClaim           = gvk{"", "v1", "PersistentVolumeClaim"}
	gvkEnvelope        = gvk{placementGroup, "v1beta1", "ResourceEnvelope"}
	gvkClusterEnvelope = gvk{placementGroup, "v1beta1", "ClusterResourceEnvelope"}
)

// gvkOf returns the version at which an object, which is not malformed, was recorded.
func gvkOf(object *fold.Object) gvk {
	apiVersion := object.View.Meta().APIVersion
	return gvk{object.Kind.Group(), apiVersion[strings.LastIndexByte(apiVersion, '/')+1:], object.Kind.Name()}
}

func (k gvk) apiVersion() string {
	if k.group == "" {
		return k.version
	}
	return k.group + "/" + k.version
}

func (k gvk) String() string { return k.apiVersion() + " " + k.kind }

// withheld reports whether an object of a kind that propagates is left out all the same, mostly
// because each member's own controllers make one.
func withheld(world *fold.World, kind gvk, object *fold.Object) bool {
	meta, kubeFleet := object.View.Meta(), world.Settings.Rules != events.Fleet014
	if kubeFleet && meta.Deleting() {
		return true
	}
	switch kind {
	case gvk{"", "v1", "Event"}:
		return true
	case gvkConfigMap:
		return object.Name == "kube-root-ca.crt"
	case gvk{"", "v1", "ServiceAccount"}:
		return object.Name == "default"
	case gvkSecret:
		return fold.View[kube.Secret](object).Type == "kubernetes.io/service-account-token"
	case gvk{"", "v1", "Endpoints"}:
		return world.Object(kindService, object.Namespace, object.Name) != nil
	case gvk{"discovery.k8s.io", "v1", "EndpointSlice"}:
		return meta.Metadata.Labels.Has("endpointslice.kubernetes.io/managed-by")
	case gvk{"apps", "v1", "ReplicaSet"}, gvk{"apps", "v1", "ControllerRevision"}:
		return kubeFleet && len(meta.Metadata.OwnerReferences) > 0
	case gvkClaim:
		return kubeFleet && world.Settings.HubRunsWorkloads
	}
	return false
}

func isEnvelope(rules events.RuleSet, kind gvk, meta *kube.Common) bool {
	if rules == events.Fleet014 {
		return kind == gvkConfigMap && meta.Metadata.Annotations.Get(kube.AnnotationEnvelope) != ""
	}
	return kind.group == placementGroup && (kind.kind == gvkEnvelope.kind || kind.kind == gvkClusterEnvelope.kind)
}

// The kinds that come first in a selection. KubeFleet goes by their names, whatever the group.
var (
	fleetOrder = []gvk{
		gvkNamespace, {"apiextensions.k8s.io", "v1", "CustomResourceDefinition"}, gvkConfigMap, gvkSecret, gvkClaim,
	}
	kubeFleetOrder = []string{
		"PriorityClass", "Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodDisruptionBudget",
		"ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim",
		"CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service",
		"DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler",
		"StatefulSet", "Job", "CronJob", "IngressClass", "Ingress", "APIService",
		"MutatingWebhookConfiguration", "ValidatingWebhookConfiguration",
	}
)

// rank returns the [events.SelectedResource.Rank] of a kind.
func rank(rules events.RuleSet, kind gvk) string {
	place := slices.Index(kubeFleetOrder, kind.kind)
	if rules == events.Fleet014 {
		place = slices.Index(fleetOrder, kind)
	}
	if place >= 0 {
		return fmt.Sprintf("%02d %s", place, kind.apiVersion())
	}
	return fmt.Sprintf("99 %s/%s, Kind=%s", kind.group, kind.version, kind.kind)
}
