package products

import "github.com/fleetfold/fleetfold/events"

// placed are the kinds, by RESOURCE.GROUP, that placements commonly copy from a hub. An audit event names only the resource.
var placed = map[string]events.Kind{
	"namespaces.": "Namespace", "configmaps.": "ConfigMap", "secrets.": "Secret", "services.": "Service", "serviceaccounts.": "ServiceAccount",
	"persistentvolumeclaims.": "PersistentVolumeClaim", "resourcequotas.": "ResourceQuota", "limitranges.": "LimitRange",
	"deployments.apps": "Deployment.apps", "statefulsets.apps": "StatefulSet.apps", "daemonsets.apps": "DaemonSet.apps",
	"jobs.batch": "Job.batch", "cronjobs.batch": "CronJob.batch",
	"horizontalpodautoscalers.autoscaling":           "HorizontalPodAutoscaler.autoscaling",
	"poddisruptionbudgets.policy":                    "PodDisruptionBudget.policy",
	"ingresses.networking.k8s.io":                    "Ingress.networking.k8s.io",
	"networkpolicies.networking.k8s.io":              "NetworkPolicy.networking.k8s.io",
	"roles.rbac.authorization.k8s.io":                "Role.rbac.authorization.k8s.io",
	"rolebindings.rbac.authorization.k8s.io":         "RoleBinding.rbac.authorization.k8s.io",
	"clusterroles.rbac.authorization.k8s.io":         "ClusterRole.rbac.authorization.k8s.io",
	"clusterrolebindings.rbac.authorization.k8s.io":  "ClusterRoleBinding.rbac.authorization.k8s.io",
	"customresourcedefinitions.apiextensions.k8s.io": "CustomResourceDefinition.apiextensions.k8s.io",
}

// AuditedKind returns the kind of a resource whose requests are recorded, or nothing.
func AuditedKind(group, resource string) events.Kind {
	for _, known := range Kinds {
		if known.Plural == resource && known.Kind.Group() == group {
			return known.Kind
		}
	}
	return placed[resource+"."+group]
}

// Audited reports whether the requests on a kind are recorded.
func Audited(kind events.Kind) bool {
	for _, other := range placed {
		if other == kind {
			return true
		}
	}
	return Find(kind) != nil
}
