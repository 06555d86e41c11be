package kubefleet

import (
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// Each list serves every API version and both scopes of its kind, and the fleet.azure.com kind of the same name.

var keptMemberCluster = product.Object().And(keep.Fields{
	"spec": keep.Values("heartbeatPeriodSeconds", "state").And(keep.Fields{
		"identity":      keep.Values("apiGroup", "kind", "name", "namespace"),
		"taints":        keep.List(keep.Values("key", "value", "effect")),
		"deleteOptions": keep.Values("validationMode"),
	}),
	"status": keep.Fields{
		"conditions":  product.Conditions,
		"agentStatus": keep.List(keep.Fields{"type": keep.Value, "conditions": product.ConditionsTiming("Healthy"), "lastReceivedHeartbeat": keep.NoiseValue}),
		"namespaces":  keep.ValueMap,
		"properties":  keep.Map(keep.Fields{"value": keep.Value, "observationTime": keep.NoiseValue}),
		"resourceUsage": keep.Sampled(keep.Fields{
			"capacity": keep.ValueMap, "allocatable": keep.ValueMap, "available": keep.ValueMap, "observationTime": keep.NoiseValue,
		}),
	},
})

// A placement's per-cluster lists are left out: they grow with the fleet, and repeat its bindings.
var keptPlacement = product.Object().And(keep.Fields{
	"spec": keep.Values("revisionHistoryLimit", "statusReportingScope").And(keep.Fields{
		"resourceSelectors": keep.List(keep.Values("group", "version", "kind", "name", "selectionScope").And(keep.Fields{"labelSelector": product.LabelSelector})),
		"policy":            schedulingPolicy,
		"strategy": keep.Fields{
			"type":               keep.Value,
			"rollingUpdate":      keep.Values("maxSurge", "maxUnavailable", "unavailablePeriodSeconds"),
			"applyStrategy":      applyStrategy,
			"deleteStrategy":     keep.Values("propagationPolicy"),
			"reportBackStrategy": keep.Values("type", "destination"),
		},
	}),
	"status": keep.Fields{"conditions": product.Conditions, "observedResourceIndex": keep.Value, "selectedResources": keep.List(placedResource)},
})

var keptPolicySnapshot = product.Object("kubernetes-fleet.io/CRP-generation", "kubernetes-fleet.io/number-of-clusters").And(keep.Fields{
	// The hash is that of the policy beside it.
	"spec":   keep.Fields{"policy": schedulingPolicy, "policyHash": keep.Value},
	"status": keep.Fields{"conditions": product.Conditions, "observedCRPGeneration": keep.Value, "targetClusters": keep.List(clusterDecision)},
})

var keptResourceSnapshot = product.Object(
	kube.AnnotationSubindex,
	"kubernetes-fleet.io/number-of-resource-snapshots",
	"kubernetes-fleet.io/number-of-enveloped-object",
	"kubernetes-fleet.io/next-resource-snapshot-candidate-detection-time",
).And(keep.Fields{
	"spec":   keep.OmitEmpty(keep.Fields{"selectedResources": keep.OmitEmpty(keep.List(product.EmbeddedObject))}),
	"status": keep.Fields{"conditions": product.Conditions},
})

var (
	keptBinding            = bindingWith(keep.If(harmlessPath.String()+oneWord.String(), mayKeepValues, wholeDifference, keep.Values("path")))
	keptBindingWithSecrets = bindingWith(wholeDifference)
)

func bindingWith(difference keep.Shape) keep.Fields {
	compared := placedResource.And(keep.Fields{"targetClusterObservedGeneration": keep.Value, "observationTime": keep.NoiseValue})
	return product.Object(kube.AnnotationPreviousState).And(keep.Fields{
		"spec": keep.Values("state", "targetCluster", "resourceSnapshotName", "schedulingPolicySnapshotName").And(keep.Fields{
			"applyStrategy":                    applyStrategy,
			"clusterDecision":                  clusterDecision,
			"clusterResourceOverrideSnapshots": keep.ValueList,
			"resourceOverrideSnapshots":        keep.List(keep.Values("name", "namespace")),
		}),
		// The hub gathers these lists from a binding's Works in no fixed order.
		"status": keep.Fields{
			"conditions":        product.Conditions,
			"failedPlacements":  keep.Set(placedResource.And(keep.Fields{"condition": product.Condition})),
			"driftedPlacements": keep.Set(compared.And(keep.Fields{"firstDriftedObservedTime": keep.Value, "observedDrifts": keep.List(difference)})),
			"diffedPlacements":  keep.Set(compared.And(keep.Fields{"firstDiffedObservedTime": keep.Value, "observedDiffs": keep.List(difference)})),
		},
	})
}

var keptBudget = product.Object().And(keep.Fields{"spec": keep.Values("minAvailable", "maxUnavailable")})

var keptEviction = product.Object().And(keep.Fields{
	"spec":   keep.Values("placementName", "clusterName"),
	"status": keep.Fields{"conditions": product.Conditions},
})

// The parts that several kinds share.
var (
	schedulingPolicy = keep.Values("placementType", "numberOfClusters").And(keep.Fields{
		"clusterNames":              keep.ValueList,
		"tolerations":               keep.List(keep.Values("key", "operator", "value", "effect")),
		"topologySpreadConstraints": keep.List(keep.Values("maxSkew", "topologyKey", "whenUnsatisfiable")),
		"affinity": keep.Fields{"clusterAffinity": keep.Fields{
			"clusterSelectorTerms":                            keep.List(clusterSelectorTerm),
			"requiredDuringSchedulingIgnoredDuringExecution":  keep.Fields{"clusterSelectorTerms": keep.List(clusterSelectorTerm)},
			"preferredDuringSchedulingIgnoredDuringExecution": keep.List(keep.Fields{"weight": keep.Value, "preference": clusterSelectorTerm}),
		}},
	})
	clusterSelectorTerm = keep.Fields{
		"labelSelector":    product.LabelSelector,
		"propertySelector": keep.Fields{"matchExpressions": keep.List(keep.Fields{"name": keep.Value, "operator": keep.Value, "values": keep.ValueList})},
		"propertySorter":   keep.Values("name", "sortOrder"),
	}
	clusterDecision = keep.Values("clusterName", "selected", "reason").And(keep.Fields{"clusterScore": keep.Values("affinityScore", "priorityScore")})
	applyStrategy   = keep.Values("type", "allowCoOwnership", "comparisonOption", "whenToApply", "whenToTakeOver").And(keep.Fields{
		"serverSideApplyConfig": keep.Values("force"),
	})
	placedResource  = keep.Values("group", "version", "kind", "namespace", "name").And(keep.Fields{"envelope": keep.Values("name", "namespace", "type")})
	wholeDifference = keep.Values("path", "valueInHub", "valueInMember")
)
