package ocm

import (
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

var keptManagedCluster = product.Object().And(keep.Fields{
	"spec": keep.Values("hubAcceptsClient", "leaseDurationSeconds").And(keep.Fields{
		"managedClusterClientConfigs": keep.List(keep.Values("url")),
		"taints":                      keep.List(keep.Values("key", "value", "effect", "timeAdded")),
	}),
	"status": keep.Fields{
		"conditions":        product.ConditionsTiming("ManagedClusterConditionAvailable"),
		"capacity":          keep.ValueMap,
		"allocatable":       keep.ValueMap,
		"clusterClaims":     keep.List(keep.Values("name", "value")),
		"managedNamespaces": keep.List(keep.Fields{"name": keep.Value, "clusterSet": keep.Value, "conditions": product.Conditions}),
		"version":           keep.Values("kubernetes"),
	},
})

var keptOCMPlacement = product.Object("cluster.open-cluster-management.io/experimental-scheduling-disable").And(keep.Fields{
	"spec": keep.Values("numberOfClusters", "sortBy", "scoreRateLimit").And(keep.Fields{
		"clusterSets": keep.ValueList,
		"predicates": keep.List(keep.Fields{
			"requiredClusterSelector": managedClusterSelector.And(keep.Fields{"celSelector": keep.Fields{"celExpressions": keep.ValueList}}),
		}),
		"prioritizerPolicy": keep.Fields{"mode": keep.Value, "configurations": keep.List(keep.Fields{
			"weight":          keep.Value,
			"scoreCoordinate": keep.Values("type", "builtIn").And(keep.Fields{"addOn": keep.Values("resourceName", "scoreName")}),
		})},
		"spreadPolicy": keep.Fields{"spreadConstraints": keep.List(keep.Values("maxSkew", "topologyKey", "topologyKeyType", "whenUnsatisfiable"))},
		"tolerations":  keep.List(keep.Values("key", "operator", "value", "effect", "tolerationSeconds")),
		"decisionStrategy": keep.Fields{"groupStrategy": keep.Fields{
			"clustersPerDecisionGroup": keep.Value,
			"decisionGroups":           keep.List(keep.Fields{"groupName": keep.Value, "groupClusterSelector": managedClusterSelector}),
		}},
	}),
	"status": keep.Fields{
		"conditions":               product.Conditions,
		"numberOfSelectedClusters": keep.Value,
		"lastScoreUpdateTime":      keep.NoiseValue,
		"decisionGroups":           keep.List(keep.Values("decisionGroupIndex", "decisionGroupName", "clusterCount").And(keep.Fields{"decisions": keep.ValueList})),
	},
})

var keptPlacementDecision = product.Object().And(keep.Fields{
	"status": keep.Fields{"decisions": keep.List(keep.Values("clusterName", "reason", "score"))},
})

var keptPlacementRule = product.Object().And(keep.Fields{
	"spec": keep.Values("clusterReplicas", "schedulerName").And(keep.Fields{
		"clusters":          keep.List(keep.Values("name")),
		"clusterSelector":   product.LabelSelector,
		"clusterConditions": keep.List(keep.Values("type", "status")),
		"resourceHint":      keep.Values("type", "order"),
		"policies":          keep.List(keep.Values("apiVersion", "kind", "namespace", "name", "uid", "resourceVersion", "fieldPath")),
	}),
	"status": keep.Fields{"decisions": ruleDecisions},
})

// A root's per-cluster list, status.status, is left out: it grows with the fleet, and repeats the replicas.
var keptPolicy = product.Object(
	kube.AnnotationStandards, kube.AnnotationCategories, kube.AnnotationControls,
	"policy.open-cluster-management.io/description",
).And(keep.Fields{
	"spec": keep.Values("disabled", "remediationAction", "copyPolicyMetadata").And(keep.Fields{
		"dependencies":       policyDependencies,
		"hubTemplateOptions": keep.Values("serviceAccountName"),
		"policy-templates": keep.List(keep.Fields{
			"ignorePending":     keep.Value,
			"extraDependencies": policyDependencies,
			"objectDefinition":  keep.OmitEmpty(policyTemplate),
		}),
	}),
	"status": keep.Fields{
		"compliant": keep.Value,
		"placement": keep.List(keep.Values("placementBinding", "placement", "placementRule", "policySet").And(keep.Fields{
			"decisions":  ruleDecisions,
			"exclusions": keep.List(keep.Values("clusterName")),
		})),
		"details": keep.List(keep.Fields{
			"compliant":    keep.Value,
			"templateMeta": keep.Values("name", "namespace"),
			"history":      keep.List(keep.Fields{"message": keep.Value, "lastTimestamp": keep.NoiseValue, "eventName": keep.NoiseValue}),
		}),
	},
})

var keptPolicySet = product.Object().And(keep.Fields{
	"spec": keep.Fields{
		"description": keep.Value,
		"policies":    keep.ValueList,
		"exclusions":  keep.List(keep.Fields{"policyName": keep.Value, "reason": keep.Value, "clusterNames": keep.ValueList}),
	},
	"status": keep.Values("compliant", "statusMessage").And(keep.Fields{
		"placement":  keep.List(keep.Values("placementBinding", "placement", "placementRule")),
		"exclusions": keep.List(keep.Fields{"policyName": keep.Value, "clusters": keep.ValueList}),
	}),
})

var keptPlacementBinding = product.Object().And(keep.Fields{
	"placementRef":     keep.Values("apiGroup", "kind", "name"),
	"subjects":         keep.List(keep.Values("apiGroup", "kind", "name")),
	"subFilter":        keep.Value,
	"bindingOverrides": keep.Values("remediationAction"),
})

// The parts that several kinds or fields share.
var (
	managedClusterSelector = keep.Fields{"labelSelector": product.LabelSelector, "claimSelector": keep.Fields{"matchExpressions": product.Requirements}}
	ruleDecisions          = keep.List(keep.Values("clusterName", "clusterNamespace"))
	policyDependencies     = keep.List(keep.Values("apiVersion", "kind", "namespace", "name", "compliance"))

	policyTemplate = product.EmbeddedObject.And(keep.Fields{
		"spec": keep.OmitEmpty(keep.Values("severity", "remediationAction").And(keep.Fields{
			"object-templates": keep.List(keep.Fields{"complianceType": keep.Value, "objectDefinition": keep.OmitEmpty(product.EmbeddedObject)}),
		})),
	})
)
