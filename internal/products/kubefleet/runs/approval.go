package runs

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

const labelSide = "kubernetes-fleet.io/taskType"

var sides = map[string]events.GateSide{"beforeStage": events.BeforeStage, "afterStage": events.AfterStage}

// answer counts a condition only at the request's generation, as the hub does.
func answer(request *kubefleet.ApprovalRequest, runEnded bool) *events.Approval {
	conditions, generation := request.Status.Conditions, request.Metadata.Generation
	approval := &events.Approval{
		UID: request.Metadata.UID, Phase: events.ApprovalPending, Run: request.Spec.Run, Stage: request.Spec.Stage,
		Side: sides[request.Metadata.Labels.Get(labelSide)], Requested: request.Metadata.CreationTimestamp.UTC(),
		Accepted: is(conditions.Current("ApprovalAccepted", generation), events.True),
	}
	given := conditions.Find("Approved")
	// What is written after the hub has accepted an approval is not the approver's word.
	if given != nil && (given.Status == events.True || !approval.Accepted) {
		approval.Reason, approval.Message = given.Reason, fold.Excerpt(given.Message)
	}
	switch {
	case approval.Accepted || is(conditions.Current("Approved", generation), events.True):
		approval.Phase = events.Approved
	case runEnded:
		approval.Phase = events.ApprovalObsolete
	default:
		approval.Ignored = is(given, events.True)
	}
	return approval
}
