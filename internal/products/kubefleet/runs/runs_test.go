package runs_test

import (
	"maps"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/runs"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) { foldtest.Scenarios(t, runs.Spec()) }

func TestOneStepCostsTheSameAmongAnyNumberOfRuns(t *testing.T) {
	const step = `put ClusterStagedUpdateRun r1 {$spec(Run), status: {conditions: [$c(Progressing,True,Any,01)], stagesStatus: [$prod(`
	foldtest.FlatCost(t, runs.Spec(), foldtest.Workload{
		Each: `
			put ClusterStagedUpdateRun r# {$spec(Run)}
			put ClusterApprovalRequest a# {$request(afterStage,canary)}`,
		Cycle: step + "1,True,Any,01,True)]}}\n" + step + "2,True,Any,01,True)]}}",
	})
}

func TestProperties(t *testing.T) {
	foldtest.Properties(t, foldtest.Suite{
		Spec: runs.Spec(),
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick(t, drawRun, drawRequest)(t)
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) { return twin{}.check },
		States: []string{
			"run Pending", "run Initialized", "run Progressing", "run Waiting", "run Stuck", "run Stopping", "run Stopped", "run Succeeded",
			"run Failed", "run Deleting", "run Unknown", "approval Pending", "approval Approved", "approval Obsolete",
		},
	})
}

func condition(conditionType string, status events.ConditionStatus, reason string) events.Condition {
	return events.Condition{Type: conditionType, Status: status, Reason: reason, ObservedGeneration: 1}
}

// A status is one that the hub writes. The generator notes its phase in the first condition's message, for the twin.
type status struct {
	phase events.RunPhase
	last  events.Condition
}

var statuses = []status{
	{events.RunWaiting, condition("Progressing", events.False, "UpdateRunWaiting")},
	{events.RunSucceeded, condition("Succeeded", events.True, "UpdateRunSucceeded")},
	{events.RunFailed, condition("Succeeded", events.False, "UpdateRunFailed")},
	{events.RunFailed, condition("Initialized", events.False, "UpdateRunInitializedFailed")},
	{events.RunInitialized, condition("Initialized", events.True, "UpdateRunInitializedSuccessfully")},
	{events.RunProgressing, condition("Progressing", events.True, "UpdateRunProgressing")},
	{events.RunStuck, condition("Progressing", events.False, "UpdateRunStuck")},
	{events.RunStopping, condition("Progressing", events.Unknown, "UpdateRunStopping")},
	{events.RunStopped, condition("Progressing", events.False, "UpdateRunStopped")},
	{events.RunUnknown, condition("Progressing", events.False, "OfALaterRelease")},
	{events.RunPending, condition("Other", events.True, "")},
}

func drawRun(t *rapid.T) events.ObjectChange {
	run, drawn := new(kubefleet.Run), foldtest.Pick(t, statuses...)
	run.Metadata.DeletionTimestamp = foldtest.Usually(t, "", "2030-01-01T00:00:00Z")
	run.Spec.Placement = foldtest.Usually(t, "web", "")
	drawn.last.Message = string(drawn.phase)
	run.Status.Conditions = kube.Conditions{drawn.last}
	for _, name := range []string{"canary", "prod"} {
		stage := kubefleet.StageStatus{Name: name, After: []kubefleet.TaskStatus{{Type: "Approval", Request: name}}}
		stage.Conditions = foldtest.Pick(t, nil, kube.Conditions{condition("Succeeded", events.True, "")},
			kube.Conditions{condition("Progressing", events.False, "StageUpdatingWaiting")})
		run.Status.Stages = append(run.Status.Stages, stage)
	}
	ref := kubefleet.ScopeOf(foldtest.Usually(t, "", "shop")).Run(foldtest.Usually(t, "r1", "r2"))
	return foldtest.Object(t, ref.Kind, ref.Namespace, ref.Name, run)
}

func drawRequest(t *rapid.T) events.ObjectChange {
	request := new(kubefleet.ApprovalRequest)
	request.Metadata.Generation, request.Spec.Run = foldtest.Usually[int64](t, 1, 2), foldtest.Usually(t, "r1", "r2", "")
	request.Status.Conditions = foldtest.Pick(t, nil, kube.Conditions{condition(foldtest.Pick(t, "Approved", "ApprovalAccepted"), foldtest.Pick(t, events.True, events.False), "")})
	ref := kubefleet.ScopeOf(foldtest.Usually(t, "", "shop")).Approval(foldtest.Pick(t, "canary", "prod", "r1"))
	return foldtest.Object(t, ref.Kind, ref.Namespace, ref.Name, request)
}

// A twin works out each key's state, and a run's stage and gate, from the hub and the states before.
type twin map[string]string

func (last twin) check(t *rapid.T, hub *foldtest.Hub, state events.State) {
	want, got, ended := map[string]string{}, map[string]string{}, map[events.Ref]bool{}
	for ref, run := range foldtest.Views[kubefleet.Run](hub, kubefleet.KindClusterRun, kubefleet.KindRun) {
		if run.Spec.Placement == "" {
			continue
		}
		phase, stage, gate := run.Status.Conditions[0].Message, "", ""
		for _, s := range run.Status.Stages {
			if stage == "" && s.Conditions.Find("Succeeded") == nil && phase != "Pending" && phase != "Initialized" && phase != "Succeeded" {
				stage = s.Name
				if phase == "Waiting" && len(s.Conditions) > 0 {
					gate = s.Name
				}
			}
		}
		if run.Deleting() {
			phase, gate = "Deleting", ""
		}
		ended[ref] = phase == "Succeeded" || phase == "Failed" || phase == "Deleting"
		want["run "+events.QualifiedName(ref.Namespace, ref.Name)] = phase + "/" + stage + "/" + gate
	}
	for ref, request := range foldtest.Views[kubefleet.ApprovalRequest](hub, kubefleet.KindClusterApproval, kubefleet.KindApproval) {
		over, known := ended[kubefleet.ScopeOf(ref.Namespace).Run(request.Spec.Run)]
		switch key, conditions := "approval "+events.QualifiedName(ref.Namespace, ref.Name), request.Status.Conditions; {
		case request.Spec.Run == "":
		case len(conditions) > 0 && conditions[0].Status == events.True && request.Metadata.Generation == 1:
			want[key] = "Approved"
		case over || !known && last[key] == "Obsolete":
			want[key] = "Obsolete"
		default:
			want[key] = "Pending"
		}
	}
	for key, value := range state {
		switch value := value.(type) {
		case *events.Run:
			got[key.String()] = value.State() + "/" + value.Stage + "/"
			for _, gate := range value.WaitingFor {
				got[key.String()] += gate.Approval
			}
		case *events.Approval:
			got[key.String()] = value.State()
		}
	}
	foldtest.Same(t, "the states", got, want)
	clear(last)
	maps.Copy(last, want)
}
