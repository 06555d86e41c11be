package events

import "github.com/go-json-experiment/json/jsontext"

// Result is the result document: a hub's whole derived state at one point. Each list is sorted by
// namespace, then name.
type Result struct {
	Placements         []PlacementResult         `json:"placements"`
	Policies           []PolicyResult            `json:"policies"`
	Evictions          []EvictionResult          `json:"evictions"`
	ClusterSelections  []ClusterSelectionResult  `json:"clusterSelections"`
	ResourceSelections []ResourceSelectionResult `json:"resourceSelections"`
	Warnings           []WarningResult           `json:"warnings"`
	Reservations       []ReservationResult       `json:"reservations,omitempty"`
	Runs               []RunResult               `json:"runs,omitempty"`
	Approvals          []ApprovalResult          `json:"approvals,omitempty"`
	Works              []PlacementResult         `json:"works,omitempty"`
	Malformed          []MalformedResult         `json:"malformed,omitempty"`
	// Stale lists the projections whose entries above may be out of date.
	Stale []StaleResult `json:"stale,omitempty"`
	// Unseen lists the kinds that imported files did not hold, though the hub may have some.
	Unseen []Kind `json:"unseen,omitempty"`
}

// PlacementResult is a placement's status, shaped as KubeFleet writes it.
type PlacementResult struct {
	NamespacedName
	Placement
	PlacementStatuses []PlacementClusterResult `json:"placementStatuses"`
}

// PlacementClusterResult is one per-cluster entry. An entry for the shortfall has no cluster name.
type PlacementClusterResult struct {
	ClusterName string `json:"clusterName"`
	PlacementCluster
}

// PolicyResult is a root policy's status, shaped as OCM writes it.
type PolicyResult struct {
	NamespacedName
	Policy
	Status []PolicyClusterResult `json:"status"`
}

// PolicyClusterResult is a policy's state on one cluster.
type PolicyClusterResult struct {
	ClusterName      string `json:"clustername"`
	ClusterNamespace string `json:"clusternamespace"`
	PolicyCluster
}

// EvictionResult is the verdict on a request that still exists.
type EvictionResult struct {
	Name string `json:"name"`
	Eviction
}

// ReservationResult is a binding that counts as deleting.
type ReservationResult struct {
	Placement string `json:"placement"`
	Cluster   string `json:"cluster"`
	Reservation
}

// ClusterSelectionResult lists the clusters that a placement can pick, and why not the others.
type ClusterSelectionResult struct {
	NamespacedName
	// Legacy marks a placement of the fleet.azure.com API.
	Legacy bool `json:"legacy,omitzero"`
	ClusterSelection
	Clusters []string          `json:"clusters"`
	Excluded []ExcludedCluster `json:"excluded,omitempty"`
}

// ExcludedCluster is a cluster that a placement cannot pick.
type ExcludedCluster struct {
	Cluster string          `json:"cluster"`
	Reason  ExclusionReason `json:"reason"`
	Message string          `json:"message"`
}

// ResourceSelectionResult lists the resources that a placement selects, in the order of propagation.
type ResourceSelectionResult struct {
	NamespacedName
	ResourceSelection
	Resources []ResourceID `json:"resources"`
	// Manifests are the sanitised resources. Only eval has them, since the log holds no payloads.
	Manifests []jsontext.Value `json:"manifests,omitempty"`
}

// WarningResult is a warning that is open.
type WarningResult struct {
	NamespacedName
	Warning
}

// MalformedResult is an object that could not be read.
type MalformedResult struct {
	Ref
	Malformed
}

// StaleResult is a projection that is not deciding.
type StaleResult struct {
	Projection Projection `json:"projection"`
	Freshness
}
