package kubefleet

import (
	"maps"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

var keptRun = product.Object().And(keep.Fields{
	"spec": keep.Values("placementName", "resourceSnapshotIndex", "stagedRolloutStrategyName", "state"),
	"status": keep.Values("policySnapshotIndexUsed", "policyObservedClusterCount", "resourceSnapshotIndexUsed").And(keep.Fields{
		"conditions":                   product.Conditions,
		"appliedStrategy":              applyStrategy,
		"stagedUpdateStrategySnapshot": updateStrategy,
		"stagesStatus":                 keep.List(stageStatus),
		"deletionStageStatus":          stageStatus,
	}),
})

var keptUpdateStrategy = product.Object().And(keep.Fields{"spec": updateStrategy})

var keptApprovalRequest = product.Object().And(keep.Fields{
	"spec":   keep.Values("parentStageRollout", "targetStage"),
	"status": keep.Fields{"conditions": product.Conditions},
})

var keptOverride = product.Object().And(keep.Fields{"spec": overrideSpec})

// overrideHash is left out: it is a digest of the values.
var keptOverrideSnapshot = product.Object().And(keep.Fields{"spec": keep.Fields{"overrideSpec": overrideSpec}})

var (
	stageTasks     = keep.List(keep.Values("type", "waitTime"))
	updateStrategy = keep.Fields{"stages": keep.List(keep.Values("name", "sortingLabelKey", "maxConcurrency").And(keep.Fields{
		"labelSelector": product.LabelSelector, "beforeStageTasks": stageTasks, "afterStageTasks": stageTasks,
	}))}

	taskStatuses = keep.List(keep.Values("type", "approvalRequestName").And(keep.Fields{"conditions": product.Conditions}))
	stageStatus  = keep.Summary("clusters are counted, and ten named", countClusters, keep.Values("stageName", "startTime", "endTime").And(keep.Fields{
		"conditions": product.Conditions, "beforeStageTaskStatus": taskStatuses, "afterStageTaskStatus": taskStatuses,
		"clusterSummary": keep.Values("total", "updating", "succeeded", "failed").And(keep.Fields{
			"updatingNames": keep.OmitEmpty(keep.ValueList), "failedNames": keep.OmitEmpty(keep.ValueList),
		}),
	}))

	// A patch's value may be anything, so only its place is kept.
	overrideSpec = keep.Fields{
		"placement":                keep.Values("name", "scope"),
		"resourceSelectors":        keep.List(keep.Values("group", "version", "kind", "name")),
		"clusterResourceSelectors": keep.List(keep.Values("group", "version", "kind", "name", "selectionScope").And(keep.Fields{"labelSelector": product.LabelSelector})),
		"policy": keep.Fields{"overrideRules": keep.List(keep.Fields{
			"overrideType":       keep.Value,
			"clusterSelector":    keep.Fields{"clusterSelectorTerms": keep.List(clusterSelectorTerm)},
			"jsonPatchOverrides": keep.List(keep.Values("op", "path")),
		})},
	}
)

const namedInStage = 10

// countClusters puts a summary in place of a stage's list of clusters. The hub rewrites that list at each
// cluster's step, so keeping it would make a run's facts grow with the square of the fleet.
func countClusters(stage map[string]any) map[string]any {
	listed, found := stage["clusters"]
	clusters, isList := listed.([]any)
	if !found || listed == nil {
		return stage
	}
	stage = maps.Clone(stage)
	if !isList {
		// It is of the wrong type, which makes the run malformed.
		stage["clusterSummary"] = []any{}
		return stage
	}
	var succeeded int64
	var updating, failed []any
	for _, entry := range clusters {
		cluster, _ := entry.(map[string]any)
		switch ended := statusOf(cluster, "Succeeded"); {
		case ended == events.True:
			succeeded++
		case ended == events.False:
			failed = append(failed, cluster["clusterName"])
		case statusOf(cluster, "Started") == events.True:
			updating = append(updating, cluster["clusterName"])
		}
	}
	stage["clusterSummary"] = map[string]any{
		"total": int64(len(clusters)), "succeeded": succeeded, "updating": int64(len(updating)), "failed": int64(len(failed)),
		"updatingNames": updating[:min(len(updating), namedInStage)], "failedNames": failed[:min(len(failed), namedInStage)],
	}
	return stage
}

func statusOf(owner map[string]any, conditionType string) events.ConditionStatus {
	conditions, _ := owner["conditions"].([]any)
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == conditionType {
			status, _ := condition["status"].(string)
			return events.ConditionStatus(status)
		}
	}
	return ""
}
