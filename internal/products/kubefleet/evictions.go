package kubefleet

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// Evictions says how KubeFleet's are read and answered.
var Evictions = product.Evictions{
	Request: events.KindEviction, Binding: events.KindClusterResourceBinding,
	Placement: events.KindClusterResourcePlacement, Budget: events.KindBudget,
	ParentLabel: kube.LabelParent,
	Read: func(view kube.Object) (string, *events.HubOutcome) {
		request := view.(*kube.Eviction)
		return request.Spec.PlacementName, request.Outcome()
	},
	Answer: answer,
}

// answer gives the reasons that KubeFleet's clients know.
func answer(verdict events.Verdict, message string) []product.Answer {
	const reason = "ClusterResourcePlacementEviction"
	valid := product.Answer{
		Type: kube.ConditionValid, Status: events.True, Reason: reason + "Valid",
		Message: "The request names one binding of a placement that can lose a cluster.",
	}
	switch verdict {
	case events.Allowed:
		return []product.Answer{valid, {Type: kube.ConditionExecuted, Status: events.True, Reason: reason + "Executed", Message: message}}
	case events.Blocked:
		return []product.Answer{valid, {Type: kube.ConditionExecuted, Status: events.False, Reason: reason + "NotExecuted", Message: message}}
	}
	return []product.Answer{{Type: kube.ConditionValid, Status: events.False, Reason: reason + "Invalid", Message: message}}
}
