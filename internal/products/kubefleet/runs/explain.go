package runs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

const (
	runRule = "A run has the state that the hub's own conditions give it. It is in its first stage that has not succeeded. " +
		"A wait at a gate is Waiting however long it lasts: a run is Stuck only when the hub says so."
	approvalRule = "A request is Approved once its Approved condition is True at its generation, and for good once the hub has accepted that. " +
		"Until then it is Pending, or Obsolete if its run has ended."
)

func explain(a *fold.Account) {
	scope := kubefleet.ScopeOf(a.Namespace)
	if a.Entity == events.EntityApproval {
		a.Rule = approvalRule
		a.Exists(scope.Approval(a.Name))
		citeRequest(a, a.Name)
		if approval, ok := a.Last.(*events.Approval); ok {
			if a.Value != nil {
				a.Say("%s", approval.Detail())
			}
			citeRun(a, approval.Run)
		}
		return
	}
	a.Rule = runRule
	a.Exists(scope.Run(a.Name))
	citeRun(a, a.Name)
	if run, ok := a.Value.(*events.Run); ok {
		explainRun(a, run)
	}
}

func explainRun(a *fold.Account, run *events.Run) {
	a.Summary = fmt.Sprintf("Run %s is %s", events.QualifiedName(a.Namespace, a.Name), run.Phase)
	if run.Stage != "" {
		a.Summary += " at stage " + run.Stage
	}
	if !run.Since.IsZero() {
		a.Summary += ", since " + fold.Stamp(run.Since) + " by the hub's clock"
	}
	a.Summary += "."
	a.Say("%s", run.Detail())
	resources := "the latest resources"
	if run.ResourceIndex != "" {
		resources = "resource index " + run.ResourceIndex
	}
	a.Say("It rolls out %s of placement %s, by strategy %s.", resources, run.Placement, run.Strategy)
	if run.Requested == "Stop" && slices.Contains([]events.RunPhase{events.RunProgressing, events.RunWaiting, events.RunStuck}, run.Phase) {
		a.Say("It has been told to stop, and the hub has yet to act on that.")
	}
	reached := run.Phase == events.RunSucceeded || run.Stage != ""
	for _, stage := range run.Stages {
		a.Say("%s", describeStage(stage))
		for _, gate := range stage.Gates {
			asked := gate.Passed || slices.Contains(run.WaitingFor, gate) || reached && a.Then.Object(kubefleet.ScopeOf(a.Namespace).Approval(gate.Approval)) != nil
			if gate.Approval != "" && asked {
				citeRequest(a, gate.Approval)
			}
		}
		reached = reached && stage.Name != run.Stage
	}
	if stage := run.CurrentStage(); stage != nil && stage.Updating+stage.Failed > 0 {
		kubefleet.CiteBindings(a, run.Placement, slices.Concat(stage.FailedClusters, stage.UpdatingClusters)...)
	}
}

func describeStage(stage events.RunStage) string {
	var text strings.Builder
	fmt.Fprintf(&text, "Stage %s is %s: %d of %s done.", stage.Name, stage.Phase, stage.Succeeded, fold.Count(stage.Clusters, "cluster"))
	some := func(what string, count int, names []string) {
		if count > len(names) {
			fmt.Fprintf(&text, " %s: %s and %d more.", what, strings.Join(names, ", "), count-len(names))
		} else if count > 0 {
			fmt.Fprintf(&text, " %s: %s.", what, strings.Join(names, ", "))
		}
	}
	some("Failed", stage.Failed, stage.FailedClusters)
	some("Updating", stage.Updating, stage.UpdatingClusters)
	for _, gate := range stage.Gates {
		state := "not passed"
		if gate.Passed {
			state = "passed"
		}
		fmt.Fprintf(&text, " %s it, %s: %s.", gate.Side, gate, state)
	}
	return text.String()
}

func citeRun(a *fold.Account, name string) {
	fold.Cite(a, kubefleet.ScopeOf(a.Namespace).Run(name), func(view *kubefleet.Run, _ events.Heartbeat) string {
		run := report(view)
		text := "is " + string(run.Phase)
		if run.Stage != "" {
			text += " at stage " + run.Stage
		}
		if run.Reason != "" {
			text += " (" + run.Reason + ")"
		}
		return text
	})
}

// citeRequest leaves out that the hub has accepted an approval, so that the fact which it cites is the approver's.
func citeRequest(a *fold.Account, name string) {
	fold.Cite(a, kubefleet.ScopeOf(a.Namespace).Approval(name), func(view *kubefleet.ApprovalRequest, _ events.Heartbeat) string {
		switch approval := answer(view, false); {
		case approval.Phase == events.Approved:
			return "was approved"
		case approval.Ignored:
			return "has an approval for another generation"
		}
		return "awaits approval"
	})
}
