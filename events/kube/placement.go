package kube

import (
	"cmp"

	"github.com/fleetfold/fleetfold/events"
)

// The labels and annotations that tie KubeFleet's objects together.
const (
	LabelParent             = "kubernetes-fleet.io/parent-CRP"
	LabelLatestSnapshot     = "kubernetes-fleet.io/is-latest-snapshot"
	LabelPolicyIndex        = "kubernetes-fleet.io/policy-index"
	LabelResourceIndex      = "kubernetes-fleet.io/resource-index"
	AnnotationSubindex      = "kubernetes-fleet.io/subindex-of-resource-snapshot"
	AnnotationPreviousState = "kubernetes-fleet.io/previous-binding-state"
	AnnotationEnvelope      = "kubernetes-fleet.io/envelope-configmap"
)

// The types of scheduling policy.
const (
	PickAll   = "PickAll"
	PickN     = "PickN"
	PickFixed = "PickFixed"
)

// Placement is a ClusterResourcePlacement, of either API, or a ResourcePlacement.
type Placement struct {
	Common
	Spec struct {
		ResourceSelectors []ResourceSelector `json:"resourceSelectors,omitempty"`
		Policy            SchedulingPolicy   `json:"policy,omitzero"`
		Strategy          struct {
			Type          string `json:"type,omitempty"`
			ApplyStrategy struct {
				Type string `json:"type,omitempty"`
			} `json:"applyStrategy,omitzero"`
		} `json:"strategy,omitzero"`
	} `json:"spec,omitzero"`
	// Status is the hub's own top-level answer.
	Status struct {
		ObservedResourceIndex string     `json:"observedResourceIndex,omitempty"`
		Conditions            Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// ResourceSelector picks resources for a placement.
type ResourceSelector struct {
	Group          string         `json:"group,omitempty"`
	Version        string         `json:"version,omitempty"`
	Kind           string         `json:"kind,omitempty"`
	Name           string         `json:"name,omitempty"`
	LabelSelector  *LabelSelector `json:"labelSelector,omitzero"`
	SelectionScope string         `json:"selectionScope,omitempty"`
}

// SchedulingPolicy picks clusters for a placement.
type SchedulingPolicy struct {
	PlacementType    string       `json:"placementType,omitempty"`
	ClusterNames     []string     `json:"clusterNames,omitempty"`
	NumberOfClusters *int32       `json:"numberOfClusters,omitzero"`
	Tolerations      []Toleration `json:"tolerations,omitempty"`
	Affinity         struct {
		ClusterAffinity *ClusterAffinity `json:"clusterAffinity,omitzero"`
	} `json:"affinity,omitzero"`
}

// Type returns the policy's type, which defaults to PickAll.
func (p *SchedulingPolicy) Type() string { return cmp.Or(p.PlacementType, PickAll) }

// Wanted returns how many clusters the policy asks for. PickAll asks for no number, and gives 0.
func (p *SchedulingPolicy) Wanted() int {
	switch {
	case p.Type() == PickFixed:
		return len(p.ClusterNames)
	case p.Type() == PickN && p.NumberOfClusters != nil:
		return int(*p.NumberOfClusters)
	}
	return 0
}

// ClusterAffinity holds the terms of both APIs.
type ClusterAffinity struct {
	// LegacyTerms are those of the fleet.azure.com API.
	LegacyTerms []ClusterSelectorTerm `json:"clusterSelectorTerms,omitempty"`
	Required    struct {
		Terms []ClusterSelectorTerm `json:"clusterSelectorTerms,omitempty"`
	} `json:"requiredDuringSchedulingIgnoredDuringExecution,omitzero"`
	Preferred []struct {
		Preference ClusterSelectorTerm `json:"preference"`
	} `json:"preferredDuringSchedulingIgnoredDuringExecution,omitempty"`
}

// ClusterSelectorTerm matches clusters by labels and properties.
type ClusterSelectorTerm struct {
	LabelSelector    *LabelSelector `json:"labelSelector,omitzero"`
	PropertySelector struct {
		MatchExpressions []PropertyRequirement `json:"matchExpressions,omitempty"`
	} `json:"propertySelector,omitzero"`
}

// PropertyRequirement compares a cluster's property with a quantity.
type PropertyRequirement struct {
	Name     string   `json:"name"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// LabelSelector is a standard Kubernetes label selector.
type LabelSelector struct {
	MatchLabels      map[string]string  `json:"matchLabels,omitempty"`
	MatchExpressions []LabelRequirement `json:"matchExpressions,omitempty"`
}

// LabelRequirement is one expression of a [LabelSelector].
type LabelRequirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// Toleration lets a placement pick a cluster despite a [Taint].
type Toleration struct {
	Key      string `json:"key,omitempty"`
	Operator string `json:"operator,omitempty"`
	Value    string `json:"value,omitempty"`
	Effect   string `json:"effect,omitempty"`
}

// PolicySnapshot is a scheduling policy snapshot of either scope, with the scheduler's answer.
type PolicySnapshot struct {
	Common
	Status struct {
		ObservedPlacementGeneration int64      `json:"observedCRPGeneration,omitzero"`
		Conditions                  Conditions `json:"conditions,omitempty"`
		TargetClusters              []struct {
			ClusterName string `json:"clusterName"`
			Selected    bool   `json:"selected,omitzero"`
		} `json:"targetClusters,omitempty"`
	} `json:"status,omitzero"`
}

// ResourceSnapshot is a resource snapshot of either scope, or one part of one that is split.
type ResourceSnapshot struct {
	Common
	Spec struct {
		SelectedResources []struct {
			Kind string `json:"kind,omitempty"`
		} `json:"selectedResources,omitempty"`
	} `json:"spec,omitzero"`
}

// Binding is a ClusterResourceBinding or a ResourceBinding.
type Binding struct {
	Common
	Spec struct {
		State                            string                  `json:"state,omitempty"`
		TargetCluster                    string                  `json:"targetCluster,omitempty"`
		PolicySnapshotName               string                  `json:"schedulingPolicySnapshotName,omitempty"`
		ResourceSnapshotName             string                  `json:"resourceSnapshotName,omitempty"`
		ResourceOverrideSnapshots        []events.NamespacedName `json:"resourceOverrideSnapshots,omitempty"`
		ClusterResourceOverrideSnapshots []string                `json:"clusterResourceOverrideSnapshots,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions        []BindingCondition        `json:"conditions,omitempty"`
		FailedPlacements  []events.FailedPlacement  `json:"failedPlacements,omitempty"`
		DriftedPlacements []events.DriftedPlacement `json:"driftedPlacements,omitempty"`
		DiffedPlacements  []events.DiffedPlacement  `json:"diffedPlacements,omitempty"`
	} `json:"status,omitzero"`
}

// A BindingCondition is a condition without its time, so that most bindings have equal ones.
type BindingCondition struct {
	Type               string                 `json:"type"`
	Status             events.ConditionStatus `json:"status"`
	Reason             string                 `json:"reason"`
	Message            string                 `json:"message,omitempty"`
	ObservedGeneration int64                  `json:"observedGeneration,omitzero"`
}

// Condition returns the binding's first condition of a type, or nil.
func (b *Binding) Condition(conditionType string) *BindingCondition {
	for i := range b.Status.Conditions {
		if b.Status.Conditions[i].Type == conditionType {
			return &b.Status.Conditions[i]
		}
	}
	return nil
}

// Current returns the binding's condition of a type if it was observed at its present generation, or nil.
func (b *Binding) Current(conditionType string) *BindingCondition {
	if found := b.Condition(conditionType); found != nil && found.ObservedGeneration == b.Metadata.Generation {
		return found
	}
	return nil
}
