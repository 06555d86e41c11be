package kube

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// MemberCluster is a KubeFleet member cluster, of either API. Its heartbeat is in the fact.
type MemberCluster struct {
	Common
	Spec struct {
		Taints []Taint `json:"taints,omitempty"`
	} `json:"spec,omitzero"`
	Status struct {
		Conditions  Conditions    `json:"conditions,omitempty"`
		AgentStatus []AgentStatus `json:"agentStatus,omitempty"`
		Properties  map[string]struct {
			Value string `json:"value"`
		} `json:"properties,omitempty"`
		ResourceUsage struct {
			Capacity    map[string]Scalar `json:"capacity,omitempty"`
			Allocatable map[string]Scalar `json:"allocatable,omitempty"`
			Available   map[string]Scalar `json:"available,omitempty"`
		} `json:"resourceUsage,omitzero"`
		Namespaces map[string]string `json:"namespaces,omitempty"`
	} `json:"status,omitzero"`
}

// MemberAgentType is the type of the agent that speaks for a cluster.
const MemberAgentType = "MemberAgent"

// MemberAgent returns the status of the cluster's first member agent, or nil.
func (m *MemberCluster) MemberAgent() *AgentStatus {
	for i := range m.Status.AgentStatus {
		if m.Status.AgentStatus[i].Type == MemberAgentType {
			return &m.Status.AgentStatus[i]
		}
	}
	return nil
}

// AgentStatus is what one agent on a cluster reports.
type AgentStatus struct {
	Type       string     `json:"type"`
	Conditions Conditions `json:"conditions,omitempty"`
	// LastReceivedHeartbeat is as of the cluster's last fact, since a heartbeat alone adds none.
	LastReceivedHeartbeat time.Time `json:"lastReceivedHeartbeat,omitzero"`
}

// Taint keeps placements off a cluster unless they have a matching [Toleration].
type Taint struct {
	Key    string `json:"key,omitempty"`
	Value  string `json:"value,omitempty"`
	Effect string `json:"effect,omitempty"`
}

// ManagedCluster is an OCM managed cluster.
type ManagedCluster struct {
	Common
	Status struct {
		Conditions Conditions `json:"conditions,omitempty"`
	} `json:"status,omitzero"`
}

// Unavailable returns the cluster's Available condition if that is there and not True, or else nil.
func (m *ManagedCluster) Unavailable() *events.Condition {
	if available := m.Status.Conditions.Find("ManagedClusterConditionAvailable"); available != nil && available.Status != events.True {
		return available
	}
	return nil
}
