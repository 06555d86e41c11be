package kubefleet

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// The kinds of staged rollouts and overrides.
const (
	KindClusterRun              events.Kind = "ClusterStagedUpdateRun." + placementGroup
	KindRun                     events.Kind = "StagedUpdateRun." + placementGroup
	KindClusterStrategy         events.Kind = "ClusterStagedUpdateStrategy." + placementGroup
	KindStrategy                events.Kind = "StagedUpdateStrategy." + placementGroup
	KindClusterApproval         events.Kind = "ClusterApprovalRequest." + placementGroup
	KindApproval                events.Kind = "ApprovalRequest." + placementGroup
	KindClusterOverride         events.Kind = "ClusterResourceOverride." + placementGroup
	KindOverride                events.Kind = "ResourceOverride." + placementGroup
	KindClusterOverrideSnapshot events.Kind = "ClusterResourceOverrideSnapshot." + placementGroup
	KindOverrideSnapshot        events.Kind = "ResourceOverrideSnapshot." + placementGroup
)

// Run names a staged update run.
func (s Scope) Run(name string) events.Ref { return s.either(KindClusterRun, KindRun, name) }

// Approval names an approval request.
func (s Scope) Approval(name string) events.Ref {
	return s.either(KindClusterApproval, KindApproval, name)
}

// Override names one.
func (s Scope) Override(name string) events.Ref {
	return s.either(KindClusterOverride, KindOverride, name)
}

// OverrideSnapshot names one.
func (s Scope) OverrideSnapshot(name string) events.Ref {
	return s.either(KindClusterOverrideSnapshot, KindOverrideSnapshot, name)
}

func (s Scope) either(clusterScoped, namespaced events.Kind, name string) events.Ref {
	if s.Namespace == "" {
		return events.Ref{Kind: clusterScoped, Name: name}
	}
	return events.Ref{Kind: namespaced, Namespace: s.Namespace, Name: name}
}

// Run is the view of a staged update run of either scope.
type Run struct {
	kube.Common
	Spec struct {
		Placement     string `json:"placementName,omitempty"`
		ResourceIndex string `json:"resourceSnapshotIndex,omitempty"`
		Strategy      string `json:"stagedRolloutStrategyName,omitempty"`
		State         string `json:"state,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions    kube.Conditions `json:"conditions,omitempty"`
		ResourceIndex string          `json:"resourceSnapshotIndexUsed,omitempty"`
		Strategy      struct {
			Stages []StageConfig `json:"stages,omitempty"`
		} `json:"stagedUpdateStrategySnapshot,omitzero"`
		Stages   []StageStatus `json:"stagesStatus,omitempty"`
		Deletion StageStatus   `json:"deletionStageStatus,omitzero"`
	} `json:"status,omitzero"`
}

// A StageConfig has a stage's tasks, in the order of their statuses.
type StageConfig struct {
	Before []Task `json:"beforeStageTasks,omitempty"`
	After  []Task `json:"afterStageTasks,omitempty"`
}

// A Task is a gate as a strategy asks for it.
type Task struct {
	WaitTime string `json:"waitTime,omitempty"`
}

// A StageStatus has the summary that the log keeps in place of the stage's clusters.
type StageStatus struct {
	Name       string          `json:"stageName,omitempty"`
	Start      time.Time       `json:"startTime,omitzero"`
	End        time.Time       `json:"endTime,omitzero"`
	Conditions kube.Conditions `json:"conditions,omitempty"`
	Before     []TaskStatus    `json:"beforeStageTaskStatus,omitempty"`
	After      []TaskStatus    `json:"afterStageTaskStatus,omitempty"`
	Clusters   struct {
		Total         int      `json:"total,omitzero"`
		Updating      int      `json:"updating,omitzero"`
		Succeeded     int      `json:"succeeded,omitzero"`
		Failed        int      `json:"failed,omitzero"`
		UpdatingNames []string `json:"updatingNames,omitempty"`
		FailedNames   []string `json:"failedNames,omitempty"`
	} `json:"clusterSummary,omitzero"`
}

// A TaskStatus says how far a run has come at one gate.
type TaskStatus struct {
	Type       string          `json:"type,omitempty"`
	Request    string          `json:"approvalRequestName,omitempty"`
	Conditions kube.Conditions `json:"conditions,omitempty"`
}

// ApprovalRequest is the view of one of either scope.
type ApprovalRequest struct {
	kube.Common
	Spec struct {
		Run   string `json:"parentStageRollout,omitempty"`
		Stage string `json:"targetStage,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions kube.Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}
