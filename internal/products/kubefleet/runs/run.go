package runs

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// paused names the reasons for which the Progressing condition of a run or a stage is not True before its end.
var paused = map[string]events.RunPhase{
	"UpdateRunWaiting": events.RunWaiting, "StageUpdatingWaiting": events.RunWaiting,
	"UpdateRunStopping": events.RunStopping, "StageUpdatingStopping": events.RunStopping,
	"UpdateRunStopped": events.RunStopped, "StageUpdatingStopped": events.RunStopped,
	"UpdateRunStuck": events.RunStuck,
}

// phaseOf returns that of a run or a stage, and the condition that gives it. Generations do not count: a
// run's spec changes only to stop or resume it, and its status stands until the hub has done that.
func phaseOf(conditions kube.Conditions) (events.RunPhase, events.Condition) {
	ended, progressing, initialized := conditions.Find("Succeeded"), conditions.Find("Progressing"), conditions.Find("Initialized")
	switch {
	case is(ended, events.True):
		return events.RunSucceeded, *ended
	case is(ended, events.False):
		return events.RunFailed, *ended
	case is(initialized, events.False):
		return events.RunFailed, *initialized
	case is(progressing, events.True):
		return events.RunProgressing, *progressing
	case progressing != nil:
		return cmp.Or(paused[progressing.Reason], events.RunUnknown), *progressing
	case is(initialized, events.True):
		return events.RunInitialized, *initialized
	}
	return events.RunPending, events.Condition{}
}

func is(condition *events.Condition, status events.ConditionStatus) bool {
	return condition != nil && condition.Status == status
}

// hasEnded is given nil for a run that is not known.
func hasEnded(run *kubefleet.Run) bool {
	if run == nil {
		return false
	}
	phase, _ := phaseOf(run.Status.Conditions)
	return phase == events.RunSucceeded || phase == events.RunFailed || run.Deleting()
}

func report(view *kubefleet.Run) *events.Run {
	phase, condition := phaseOf(view.Status.Conditions)
	run := &events.Run{
		UID: view.Metadata.UID, Phase: phase, Placement: view.Spec.Placement, Strategy: view.Spec.Strategy, Requested: view.Spec.State,
		ResourceIndex: cmp.Or(view.Status.ResourceIndex, view.Spec.ResourceIndex),
		Since:         condition.LastTransitionTime, Reason: condition.Reason, Message: fold.Excerpt(condition.Message),
	}
	statuses := view.Status.Stages
	if view.Status.Deletion.Clusters.Total > 0 {
		statuses = append(slices.Clip(statuses), view.Status.Deletion)
	}
	for i := range statuses {
		run.Stages = append(run.Stages, reportStage(&statuses[i], at(view.Status.Strategy.Stages, i)))
	}
	current := slices.IndexFunc(run.Stages, func(stage events.RunStage) bool { return stage.Phase != events.RunSucceeded })
	switch {
	case phase == events.RunPending:
		run.Since = view.Metadata.CreationTimestamp
	case current >= 0 && phase != events.RunInitialized && phase != events.RunSucceeded:
		place(run, &run.Stages[current], &statuses[current])
	}
	if view.Deleting() {
		run.Phase, run.WaitingFor, run.Reason, run.Message = events.RunDeleting, nil, "", ""
		run.Since, _ = time.Parse(time.RFC3339, view.Metadata.DeletionTimestamp) // Without it, the time stays open.
	}
	run.Since = run.Since.UTC()
	return run
}

// place says where in its stages a run is.
func place(run *events.Run, stage *events.RunStage, status *kubefleet.StageStatus) {
	run.Stage = stage.Name
	if stage.Phase != run.Phase || run.Phase != events.RunWaiting && run.Phase != events.RunProgressing {
		return
	}
	// The hub dates the run's own condition anew each time that it looks at a gate. The stage's keeps its time.
	_, condition := phaseOf(status.Conditions)
	run.Since = condition.LastTransitionTime
	if run.Phase != events.RunWaiting {
		return
	}
	for _, side := range []events.GateSide{events.BeforeStage, events.AfterStage} {
		run.WaitingFor = slices.DeleteFunc(slices.Clone(stage.Gates), func(gate events.Gate) bool { return gate.Passed || gate.Side != side })
		if len(run.WaitingFor) > 0 {
			return
		}
	}
	run.WaitingFor = nil
}

func reportStage(status *kubefleet.StageStatus, config kubefleet.StageConfig) events.RunStage {
	phase, condition := phaseOf(status.Conditions)
	clusters := &status.Clusters
	stage := events.RunStage{
		Name: status.Name, Phase: phase, Start: status.Start.UTC(), End: status.End.UTC(),
		Clusters: clusters.Total, Updating: clusters.Updating, Succeeded: clusters.Succeeded, Failed: clusters.Failed,
		UpdatingClusters: clusters.UpdatingNames, FailedClusters: clusters.FailedNames,
	}
	clustersDone := phase == events.RunWaiting && clusters.Succeeded == clusters.Total
	for i, task := range status.Before {
		gate := reportGate(events.BeforeStage, task, at(config.Before, i))
		clustersDone = clustersDone && gate.Passed
		stage.Gates = append(stage.Gates, gate)
	}
	for i, task := range status.After {
		gate := reportGate(events.AfterStage, task, at(config.After, i))
		if wait, err := time.ParseDuration(gate.Wait); err == nil && clustersDone && !gate.Passed && !condition.LastTransitionTime.IsZero() {
			gate.Until = condition.LastTransitionTime.Add(wait).UTC()
		}
		if gate.Until.Year() > lastYear {
			gate.Until = time.Time{}
		}
		stage.Gates = append(stage.Gates, gate)
	}
	return stage
}

// lastYear is the last that JSON can hold.
const lastYear = 9999

func reportGate(side events.GateSide, status kubefleet.TaskStatus, task kubefleet.Task) events.Gate {
	gate := events.Gate{Side: side, Type: status.Type, Approval: status.Request}
	passedBy := "ApprovalRequestApproved"
	if status.Type == "TimedWait" {
		gate.Wait, passedBy = task.WaitTime, "WaitTimeElapsed"
	}
	gate.Passed = is(status.Conditions.Find(passedBy), events.True)
	return gate
}

// at returns the zero value beyond a list's end.
func at[T any](list []T, i int) (element T) {
	if i < len(list) {
		element = list[i]
	}
	return element
}
