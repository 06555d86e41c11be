package events

import (
	"fmt"
	"time"
)

// ConditionStatus is the status of a Kubernetes condition.
type ConditionStatus string

// The statuses of a condition.
const (
	True    ConditionStatus = "True"
	False   ConditionStatus = "False"
	Unknown ConditionStatus = "Unknown"
)

// A Condition is shaped as in Kubernetes.
type Condition struct {
	Type               string          `json:"type"`
	Status             ConditionStatus `json:"status"`
	Reason             string          `json:"reason"`
	Message            string          `json:"message,omitempty"`
	ObservedGeneration int64           `json:"observedGeneration,omitzero"`
	// LastTransitionTime is, in a derived condition, the fact time of its last change of status.
	LastTransitionTime time.Time `json:"lastTransitionTime,omitzero"`
}

// Phase sums up the conditions of a placement, or of one of its clusters.
type Phase string

// The phases.
const (
	// PhaseScheduling waits for the scheduler.
	PhaseScheduling Phase = "Scheduling"
	// PhaseUnscheduled has no cluster to roll out to.
	PhaseUnscheduled Phase = "Unscheduled"
	// PhaseProgressing has a stage that is under way or not reported yet, or a rollout that waits its turn.
	PhaseProgressing Phase = "Progressing"
	// PhaseFailing has a cluster that reports an error. A stage that is merely not True yet is none.
	PhaseFailing Phase = "Failing"
	// PhaseAvailable has passed every stage on every selected cluster.
	PhaseAvailable Phase = "Available"
	// PhaseDiffReported is the end of a placement that only reports differences.
	PhaseDiffReported Phase = "DiffReported"
	// PhaseDeleting is a placement on its way out.
	PhaseDeleting Phase = "Deleting"
	// PhaseFaulty is a placement for which the rules have no answer.
	PhaseFaulty Phase = "Faulty"
	// PhaseInvalid is a placement whose resource selectors the hub has refused.
	PhaseInvalid Phase = "Invalid"
	// PhaseUnknown would rest on the absence of a kind that was not seen.
	PhaseUnknown Phase = stateUnknown
)

// Placement is the top-level status of a ClusterResourcePlacement, a ResourcePlacement or a work.
type Placement struct {
	UID                   string      `json:"uid,omitempty"`
	Phase                 Phase       `json:"phase"`
	ObservedResourceIndex string      `json:"observedResourceIndex"`
	Conditions            []Condition `json:"conditions"`
	// Fault says why the rules have no answer. Such a placement has no conditions.
	Fault string `json:"fault,omitempty"`
	Onset
	// WantedClusters is how many clusters the policy asks for. PickAll asks for no number.
	WantedClusters int `json:"wantedClusters,omitzero"`
	// UnreachableClusters counts the selected clusters whose heartbeat has lapsed.
	UnreachableClusters int `json:"unreachableClusters,omitzero"`
	// Unseen is the kind for lack of which the phase is Unknown.
	Unseen Kind `json:"unseen,omitempty"`
}

// An Onset says when a phase began.
type Onset struct {
	Since time.Time `json:"since,omitzero"`
	// OrEarlier marks a phase that a listing found, and that may have begun long before.
	OrEarlier bool `json:"orEarlier,omitzero"`
}

// State implements [Value].
func (p *Placement) State() string { return string(p.Phase) }

// Detail implements [Value].
func (p *Placement) Detail() string {
	switch {
	case p.Unseen != "":
		return unseenDetail(p.Unseen)
	case p.Phase == PhaseInvalid && len(p.Conditions) > 0:
		return p.Conditions[0].Message
	}
	return sentences(p.Fault, lastMessage(p.Conditions), unreachableDetail(p.UnreachableClusters))
}

// scheduling reports whether the scheduler has yet to answer, so that the hub shows no clusters.
func (p *Placement) scheduling() bool {
	return len(p.Conditions) > 0 && p.Conditions[0].Status == Unknown
}

// Schedule orders a placement's per-cluster entries as the scheduler listed them. It is a key of
// its own so that neither an entry nor the roll-up grows with the fleet. It is the scheduler's last
// answer, and stands until the next.
type Schedule struct {
	Clusters []string `json:"clusters"`
	// Shortfall is the number of entries for clusters that were asked for and not found.
	Shortfall int `json:"shortfall,omitzero"`
	// ShortfallCondition is the one condition of each such entry.
	ShortfallCondition Condition `json:"shortfallCondition,omitzero"`
}

// State implements [Value].
func (s *Schedule) State() string {
	if s.Shortfall > 0 {
		return "Short"
	}
	return "Scheduled"
}

// Detail implements [Value].
func (s *Schedule) Detail() string {
	if s.Shortfall > 0 {
		return fmt.Sprintf("Clusters selected: %d. Not found: %d.", len(s.Clusters), s.Shortfall)
	}
	return fmt.Sprintf("Clusters selected: %d.", len(s.Clusters))
}

// PlacementCluster is a placement's or a work's status on one selected cluster.
type PlacementCluster struct {
	Phase Phase `json:"phase"`
	// Binding names the binding, or the ManifestWork, that the conditions come from, if there is one.
	Binding                            string             `json:"binding,omitempty"`
	ObservedResourceIndex              string             `json:"observedResourceIndex,omitempty"`
	Conditions                         []Condition        `json:"conditions"`
	ApplicableResourceOverrides        []NamespacedName   `json:"applicableResourceOverrides,omitempty"`
	ApplicableClusterResourceOverrides []string           `json:"applicableClusterResourceOverrides,omitempty"`
	FailedPlacements                   []FailedPlacement  `json:"failedPlacements,omitempty"`
	DriftedPlacements                  []DriftedPlacement `json:"driftedPlacements,omitempty"`
	DiffedPlacements                   []DiffedPlacement  `json:"diffedPlacements,omitempty"`
	Onset
	// Unreachable is set while the cluster's heartbeat has lapsed. The rest is then its last report.
	Unreachable bool `json:"unreachable,omitzero"`
}

// State implements [Value].
func (p *PlacementCluster) State() string { return string(p.Phase) }

// Detail implements [Value].
func (p *PlacementCluster) Detail() string {
	if p.Unreachable {
		return sentences("The cluster's heartbeat has lapsed. Last known:", lastMessage(p.Conditions))
	}
	return lastMessage(p.Conditions)
}

func lastMessage(conditions []Condition) string {
	if len(conditions) == 0 {
		return ""
	}
	return conditions[len(conditions)-1].Message
}

// NamespacedName names an object of a kind that is known from the context.
type NamespacedName struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// ResourceID names a resource that a placement propagates.
type ResourceID struct {
	Group     string `json:"group"`
	Version   string `json:"version"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Envelope names the object that wraps a propagated resource.
type Envelope struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
	Type      string `json:"type,omitempty"`
}

// FailedPlacement is a resource that a cluster could not apply or make available.
type FailedPlacement struct {
	ResourceID
	Envelope  Envelope  `json:"envelope,omitzero"`
	Condition Condition `json:"condition"`
}

// DriftedPlacement is a resource that was changed on a cluster after it was applied.
type DriftedPlacement struct {
	ResourceID
	Envelope                        Envelope     `json:"envelope,omitzero"`
	ObservationTime                 string       `json:"observationTime,omitempty"`
	FirstDriftedObservedTime        string       `json:"firstDriftedObservedTime,omitempty"`
	TargetClusterObservedGeneration int64        `json:"targetClusterObservedGeneration"`
	ObservedDrifts                  []Difference `json:"observedDrifts,omitempty"`
}

// DiffedPlacement is a resource that differs between the hub and a cluster.
type DiffedPlacement struct {
	ResourceID
	Envelope                        Envelope     `json:"envelope,omitzero"`
	ObservationTime                 string       `json:"observationTime,omitempty"`
	FirstDiffedObservedTime         string       `json:"firstDiffedObservedTime,omitempty"`
	TargetClusterObservedGeneration *int64       `json:"targetClusterObservedGeneration,omitzero"`
	ObservedDiffs                   []Difference `json:"observedDiffs,omitempty"`
}

// Difference is one field that differs. The log holds its values only where the path is known to be harmless.
type Difference struct {
	Path          string `json:"path"`
	ValueInHub    string `json:"valueInHub,omitempty"`
	ValueInMember string `json:"valueInMember,omitempty"`
}
