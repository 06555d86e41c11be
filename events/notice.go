package events

import (
	"fmt"
	"strings"
	"time"
)

// WarningType names a sort of warning.
type WarningType string

// The warnings.
const (
	// WarningStuck is a rollout that has made no progress for the deadline.
	WarningStuck WarningType = "Stuck"
	// WarningBudgetBreached is a placement with fewer available bindings than its budget intends.
	WarningBudgetBreached WarningType = "BudgetBreached"
	// WarningHubDisagrees is a placement or policy whose status on the hub is not the derived one.
	WarningHubDisagrees WarningType = "HubDisagrees"
	// WarningHeartbeatLapsed is a KubeFleet member cluster that has gone silent.
	WarningHeartbeatLapsed WarningType = "HeartbeatLapsed"
	// WarningClusterUnavailable is an OCM managed cluster whose Available condition is not True.
	WarningClusterUnavailable WarningType = "ClusterUnavailable"
	// WarningInvalidResourceSelectors is a placement that the hub has refused.
	WarningInvalidResourceSelectors WarningType = "InvalidResourceSelectors"
	// WarningTooFewClusters is a placement with fewer clusters than it asks for, or with none.
	WarningTooFewClusters WarningType = "TooFewClusters"
	// WarningNoResources is a placement whose resource selectors match nothing.
	WarningNoResources WarningType = "NoResources"
	// WarningOrphanedBindings is a placement, perhaps a deleted one, with bindings whose placement or cluster is gone.
	WarningOrphanedBindings WarningType = "OrphanedBindings"
	// WarningEvictionUnanswered is an eviction to which the hub has given no answer.
	WarningEvictionUnanswered WarningType = "EvictionUnanswered"
)

// WarningTypes returns those of this release, the most urgent first.
func WarningTypes() []WarningType {
	return []WarningType{
		WarningHeartbeatLapsed, WarningClusterUnavailable, WarningBudgetBreached, WarningStuck, WarningInvalidResourceSelectors,
		WarningTooFewClusters, WarningNoResources, WarningEvictionUnanswered, WarningOrphanedBindings, WarningHubDisagrees,
	}
}

// AboutCluster stands in [Warning.About] for a cluster, which has no key of its own.
const AboutCluster Entity = "cluster"

// A Warning is raised once and cleared once. Its value describes the moment when it was raised, and
// changes only if the trouble goes on while that description no longer holds.
type Warning struct {
	Type WarningType `json:"type"`
	// About says what the key's name is that of: EntityPlacement, EntityPolicy, EntityWork, EntityEviction or AboutCluster.
	About Entity `json:"about"`
	// Since is when the trouble began, which for a deadline is before the warning.
	Since   time.Time `json:"since"`
	Message string    `json:"message"`
	// Stage is the stage that holds a stuck rollout up.
	Stage string `json:"stage,omitempty"`
	// Clusters are those at fault: the first 100, by name.
	Clusters []string `json:"clusters,omitempty"`
	// Available and Required are the numbers of bindings behind a breached budget.
	Available *int `json:"available,omitzero"`
	Required  *int `json:"required,omitzero"`
	// Hub and Derived are the two answers that differ.
	Hub     string `json:"hub,omitempty"`
	Derived string `json:"derived,omitempty"`
}

// Key returns the key of such a warning. A policy's has the item
// "PolicyHubDisagrees", and a work's one such as "WorkStuck", since a placement may share their namespace and name.
func (t WarningType) Key(about Entity, namespace, name string) Key {
	item := string(t)
	switch about {
	case EntityPolicy:
		item = "Policy" + item
	case EntityWork:
		item = "Work" + item
	}
	return Key{Entity: EntityWarning, Namespace: namespace, Name: name, Item: item}
}

// State implements [Value].
func (w *Warning) State() string { return string(w.Type) }

// Detail implements [Value].
func (w *Warning) Detail() string { return w.Message }

// Freshness says whether a projection is deciding. While it is stale its other keys keep their last values.
type Freshness struct {
	Stale bool `json:"stale"`
	// Since is, when stale, the time up to which all the projection's kinds were confirmed, and
	// otherwise the time when they all were again. The span between the two is unobserved.
	Since time.Time `json:"since"`
	// Forbidden lists the kinds that the bridge may not read, each with the missing permission.
	Forbidden []KindCoverage `json:"forbidden,omitempty"`
	// Unseen lists the kinds that imported files did not hold. No state rests on their absence.
	Unseen []Kind `json:"unseen,omitempty"`
}

// State implements [Value].
func (f *Freshness) State() string {
	if f.Stale {
		return "Stale"
	}
	return "Fresh"
}

// Detail implements [Value].
func (f *Freshness) Detail() string {
	if !f.Stale {
		return unseenDetail(f.Unseen...)
	}
	if len(f.Forbidden) == 0 {
		return "Waiting for the hub's objects to be listed."
	}
	reasons := make([]string, len(f.Forbidden))
	for i, kind := range f.Forbidden {
		reasons[i] = kind.Kind.Name() + ": " + kind.Reason
	}
	return "Not permitted to read " + strings.Join(reasons, "; ")
}

// Malformed is an object that could not be read. The rules go on without it.
type Malformed struct {
	Error string `json:"error"`
}

// State implements [Value].
func (*Malformed) State() string { return "Malformed" }

// Detail implements [Value].
func (m *Malformed) Detail() string { return m.Error }

// RulesChange marks where a stream passes to a new version of its projection's rules. The
// corrections follow it.
type RulesChange struct {
	From int `json:"from"`
	To   int `json:"to"`
}

// State implements [Value].
func (*RulesChange) State() string { return "Upgraded" }

// Detail implements [Value].
func (r *RulesChange) Detail() string {
	return fmt.Sprintf("Rules version %d replaces version %d.", r.To, r.From)
}
