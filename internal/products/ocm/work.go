package ocm

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// The kinds by which OCM deploys.
const (
	KindWork       events.Kind = "ManifestWork.work.open-cluster-management.io"
	KindReplicaSet events.Kind = "ManifestWorkReplicaSet.work.open-cluster-management.io"
)

// LabelReplicaSet has the NAMESPACE.NAME of the set that made a work.
const LabelReplicaSet = "work.open-cluster-management.io/manifestworkreplicaset"

// A Work is the view of a ManifestWork, whose namespace is its cluster's name.
type Work struct {
	kube.Common
	// Spec is nil in one that an earlier release has recorded as a mere resource.
	Spec   *WorkSpec `json:"spec,omitzero"`
	Status struct {
		Conditions Reports `json:"conditions,omitempty"`
		Resources  struct {
			Manifests []ManifestStatus `json:"manifests,omitempty"`
		} `json:"resourceStatus,omitzero"`
	} `json:"status,omitzero"`
}

// A WorkSpec has as much of each manifest as it takes to count them.
type WorkSpec struct {
	Workload struct {
		Manifests []struct {
			Kind string `json:"kind,omitempty"`
		} `json:"manifests,omitempty"`
	} `json:"workload,omitzero"`
}

// A ManifestStatus is what a cluster reports of one resource.
type ManifestStatus struct {
	Resource   events.ResourceID `json:"resourceMeta,omitzero"`
	Conditions Reports           `json:"conditions,omitempty"`
}

// A Report is a condition without its time, so that most works have equal ones.
type Report = kube.BindingCondition

// Reports are an object's conditions.
type Reports []Report

// Find returns the first of a type, or nil.
func (r Reports) Find(conditionType string) *Report {
	for i := range r {
		if r[i].Type == conditionType {
			return &r[i]
		}
	}
	return nil
}

// A ReplicaSet is the view of a ManifestWorkReplicaSet.
type ReplicaSet struct {
	kube.Common
	// Spec is nil as a [Work]'s is.
	Spec   *ReplicaSetSpec `json:"spec,omitzero"`
	Status struct {
		Conditions Reports `json:"conditions,omitempty"`
		Summary    struct {
			Total        int `json:"total,omitzero"`
			DesiredTotal int `json:"desiredTotal,omitzero"`
			Updated      int `json:"updated,omitzero"`
		} `json:"summary,omitzero"`
		Placements []struct {
			Progress string `json:"availableDecisionGroups,omitempty"`
		} `json:"placementSummary,omitempty"`
	} `json:"status,omitzero"`
}

// A ReplicaSetSpec says what to deploy, and how fast.
type ReplicaSetSpec struct {
	Template   WorkSpec `json:"manifestWorkTemplate,omitzero"`
	Placements []struct {
		Name     string `json:"name,omitempty"`
		Strategy struct {
			Progressive Pace `json:"progressive,omitzero"`
			PerGroup    Pace `json:"progressivePerGroup,omitzero"`
		} `json:"rolloutStrategy,omitzero"`
	} `json:"placementRefs,omitempty"`
}

// A Pace has the time for which a rollout rests after each success.
type Pace struct {
	MinSuccessTime string `json:"minSuccessTime,omitempty"`
}

// A resource's statusFeedback is left out: it copies any field that the work asks for.
var keptWork = product.Object().And(keep.Fields{
	"spec": workSpec,
	"status": keep.Fields{
		"conditions": workConditions,
		"resourceStatus": keep.Fields{"manifests": keep.List(keep.If("a Secret, a ConfigMap or of no kind", holdsOnlyData,
			manifestStatus(keep.List(wordlessCondition)), manifestStatus(workConditions)))},
	},
})

var keptReplicaSet = product.Object().And(keep.Fields{
	"spec": keep.Fields{
		"cascadeDeletionPolicy": keep.Value,
		"manifestWorkTemplate":  workSpec,
		"placementRefs": keep.List(keep.Fields{
			"name":            keep.Value,
			"rolloutStrategy": keep.Fields{"type": keep.Value, "all": rolloutPace, "progressive": rolloutPace, "progressivePerGroup": rolloutPace},
		}),
	},
	"status": keep.Fields{
		"conditions":       workConditions,
		"summary":          workCounts,
		"placementSummary": keep.List(keep.Values("name", "availableDecisionGroups").And(keep.Fields{"summary": workCounts})),
	},
})

var (
	// Expressions are left out, since they can quote what they compare with.
	workSpec = keep.Fields{
		"workload": keep.Fields{"manifests": keep.List(product.EmbeddedObject)},
		"deleteOption": keep.Values("propagationPolicy", "ttlSecondsAfterFinished").And(keep.Fields{
			"selectivelyOrphans": keep.Fields{"orphaningRules": keep.List(workResource)},
		}),
		"executor": keep.Fields{"subject": keep.Fields{"type": keep.Value, "serviceAccount": keep.Values("name", "namespace")}},
		"manifestConfigs": keep.List(keep.Fields{
			"resourceIdentifier": workResource,
			"conditionRules":     keep.List(keep.Values("condition", "type")),
			"feedbackScrapeType": keep.Value,
			"feedbackRules":      keep.List(keep.Fields{"type": keep.Value, "jsonPaths": keep.List(keep.Values("name", "version"))}),
			"updateStrategy": keep.Fields{"type": keep.Value, "serverSideApply": keep.Values("fieldManager", "force").And(keep.Fields{
				"ignoreFields": keep.List(keep.Fields{"condition": keep.Value, "jsonPointers": keep.ValueList}),
			})},
		}),
	}
	workResource = keep.Values("group", "resource", "namespace", "name")
	workCounts   = keep.Values("total", "desiredTotal", "updated", "applied", "available", "degraded", "progressing")
	rolloutPace  = keep.Values("maxConcurrency", "maxFailures", "minSuccessTime", "progressDeadline").And(keep.Fields{
		"mandatoryDecisionGroups": keep.List(keep.Values("groupIndex", "groupName")),
	})

	wordlessCondition = keep.Values("type", "status", "reason", "observedGeneration").And(keep.Fields{"lastTransitionTime": keep.NoiseValue})
	workConditions    = keep.List(keep.If("from a rule or feedback, or with a brace or a map", mayQuotePayload, wordlessCondition, product.Condition))
)

func manifestStatus(conditions keep.Shape) keep.Shape {
	return keep.Fields{"resourceMeta": workResource.And(keep.Values("version", "kind", "ordinal")), "conditions": conditions}
}

// holdsOnlyData is true of a manifest that could not be decoded too, since that error quotes it whole.
func holdsOnlyData(status map[string]any) bool {
	kind := product.At[string](status, "resourceMeta", "kind")
	return kind == "Secret" || kind == "ConfigMap" || kind == ""
}

// mayQuotePayload is true where a work's own rule computed the message from a resource, or an API server echoed an object.
func mayQuotePayload(condition map[string]any) bool {
	message := product.At[string](condition, "message")
	return strings.HasPrefix(product.At[string](condition, "reason"), "ConditionRule") || condition["type"] == "StatusFeedbackSynced" ||
		strings.Contains(message, "{") || strings.Contains(message, "map[")
}

var (
	workEdits       = product.Edits{Of: events.EntityWork, CopyLabel: LabelReplicaSet, Wraps: manifestsAt("spec")}
	replicaSetEdits = product.Edits{Of: events.EntityWork, Wraps: manifestsAt("spec", "manifestWorkTemplate")}
)

func manifestsAt(spec ...string) *product.Wraps {
	return &product.Wraps{Noun: "manifest", Parts: func(object map[string]any) (parts []product.Part) {
		for _, manifest := range product.At[[]any](product.At[map[string]any](object, spec...), "workload", "manifests") {
			parts = append(parts, product.PartOf(product.At[map[string]any](manifest)))
		}
		return parts
	}}
}
