package kube

import "github.com/fleetfold/fleetfold/events"

// The conditions of an eviction.
const (
	ConditionValid    = "Valid"
	ConditionExecuted = "Executed"
)

// Eviction is a request to take a placement off a cluster.
type Eviction struct {
	Common
	Spec struct {
		PlacementName string `json:"placementName,omitempty"`
		ClusterName   string `json:"clusterName,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// Outcome returns the answer in the request's status, or nil while the request is unsettled.
func (e *Eviction) Outcome() *events.HubOutcome {
	valid := e.Status.Conditions.Current(ConditionValid, e.Metadata.Generation)
	if valid != nil && valid.Status == events.False {
		return &events.HubOutcome{Verdict: events.Invalid, Reason: valid.Reason, Message: valid.Message}
	}
	executed := e.Status.Conditions.Find(ConditionExecuted)
	if executed == nil {
		return nil
	}
	outcome := &events.HubOutcome{Reason: executed.Reason, Message: executed.Message}
	switch executed.Status {
	case events.True:
		outcome.Verdict = events.Allowed
	case events.False:
		outcome.Verdict = events.Blocked
	default:
		outcome.Verdict = events.Undetermined
	}
	return outcome
}

// Budget is a disruption budget. It guards the placement of the same name.
type Budget struct {
	Common
	Spec struct {
		MinAvailable   *Scalar `json:"minAvailable,omitzero"`
		MaxUnavailable *Scalar `json:"maxUnavailable,omitzero"`
	} `json:"spec,omitzero"`
}
