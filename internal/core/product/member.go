package product

import "time"

// Health sums up what a hub says of one of its clusters.
type Health string

// The states of a cluster, the best first.
const (
	Healthy Health = "Healthy"
	// Joining is known to the hub, and has yet to be accepted or to report.
	Joining Health = "Joining"
	// Leaving is being deleted, or its agent has left.
	Leaving Health = "Leaving"
	// Malformed could not be read.
	Malformed Health = "Malformed"
	// Unhealthy reports, and says that it is not well.
	Unhealthy Health = "Unhealthy"
	// Lapsed has stopped reporting.
	Lapsed Health = "Lapsed"
)

// Membership is what the object that stands for a cluster says, beyond its labels and taints.
type Membership struct {
	Health Health `json:"health"`
	// Why is a sentence, unless the cluster is healthy. It may hold a hub's text.
	Why string `json:"why,omitempty"`
	// LastHeartbeat is the last that is recorded. A heartbeat alone adds no fact, so a cluster that has
	// not lapsed has probably sent later ones. It is zero for a kind that has none.
	LastHeartbeat time.Time `json:"lastHeartbeat,omitzero"`
}
