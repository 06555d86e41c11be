package kube

import (
	"cmp"

	"github.com/fleetfold/fleetfold/events"
)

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
	verdicts := map[events.ConditionStatus]events.Verdict{events.True: events.Allowed, events.False: events.Blocked}
	return &events.HubOutcome{Verdict: cmp.Or(verdicts[executed.Status], events.Undetermined), Reason: executed.Reason, Message: executed.Message}
}

// Budget is a disruption budget. It guards the placement of the same name.
type Budget struct {
	Common
	Spec struct {
		MinAvailable   *Scalar `json:"minAvailable,omitzero"`
		MaxUnavailable *Scalar `json:"maxUnavailable,omitzero"`
	} `json:"spec,omitzero"`
}
