package report

import (
	"context"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// slowestListed bounds a rollout's list of clusters.
const slowestListed = 5

// A Trigger says what began a rollout.
type Trigger string

// The triggers.
const (
	// TriggerFirstSeen is a placement that was under way when the log first showed it.
	TriggerFirstSeen    Trigger = "FirstSeen"
	TriggerNewResources Trigger = "NewResources"
	TriggerSpecChanged  Trigger = "SpecChanged"
	// TriggerClusters is any other start, as when a cluster fails, joins or is evicted.
	TriggerClusters Trigger = "ClustersChanged"
)

// An Outcome says how a rollout ended.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "Completed"
	// Superseded is a rollout that newer resources overtook.
	Superseded Outcome = "Superseded"
	// Abandoned is a rollout whose placement was deleted, or was left without a cluster.
	Abandoned Outcome = "Abandoned"
	// Unfinished is a rollout that was under way at the range's end.
	Unfinished Outcome = "Unfinished"
)

// A RolloutReport lists the rollouts that were under way at some time in a range.
type RolloutReport struct {
	Header
	// Rows are in the order in which the rollouts began.
	Rows []Rollout `json:"rows"`
}

// A Rollout lasts from a placement's leaving a settled state to its reaching one. It is measured
// from its start, even if that is before the report's range.
type Rollout struct {
	Namespace string `json:"namespace,omitempty"`
	Placement string `json:"placement"`
	// ResourceIndex is the last that the placement had in the rollout.
	ResourceIndex string  `json:"resourceIndex"`
	Trigger       Trigger `json:"trigger"`
	Outcome       Outcome `json:"outcome"`
	replay.Span
	Seconds Seconds `json:"durationSeconds"`
	// Unobserved is a part of the duration.
	Unobserved Seconds `json:"unobservedSeconds"`
	Stalls     []Stall `json:"stalls"`
	// Slowest are the five clusters that took longest, the slowest first.
	Slowest []ClusterTime `json:"slowestClusters"`
}

// A Stall is a Stuck warning. It spans from the last progress to the warning's end.
type Stall struct {
	replay.Span
	Seconds  Seconds  `json:"durationSeconds"`
	Stage    string   `json:"stage"`
	Clusters []string `json:"clusters"`
}

// ClusterTime is how long a cluster had the rollout's resources without being done. The wait for its turn is not in it.
type ClusterTime struct {
	Cluster string  `json:"cluster"`
	Seconds Seconds `json:"durationSeconds"`
}

// Rollouts reports on each rollout's duration, stalls and slowest clusters. With a choice of
// clusters, it keeps the rollouts that reached one of them.
func Rollouts(ctx context.Context, log *eventlog.Log, options Options) (RolloutReport, error) {
	w, err := replay.OpenWindow(ctx, log, events.ProjectionPlacement, options.From, options.To)
	if err != nil {
		return RolloutReport{}, err
	}
	var runs []*run
	placements := map[events.NamespacedName]*follower{}
	filter := events.Filter{Entities: []events.Entity{events.EntityPlacementCluster, events.EntityPlacement, events.EntityWarning}}
	for entry, err := range w.History(ctx, filter) {
		if err != nil {
			return RolloutReport{}, err
		}
		name := events.NamespacedName{Namespace: entry.Change.Namespace, Name: entry.Change.Name}
		if placements[name] == nil {
			placements[name] = &follower{working: map[string]time.Time{}, inRange: w.Includes}
		}
		if begun := placements[name].take(entry); begun != nil {
			runs = append(runs, begun)
		}
	}
	for _, placement := range placements {
		placement.end(Unfinished, w.To)
	}
	report := RolloutReport{Header: headerOf(log.Hub().Name(), w)}
	for _, r := range runs {
		if r.beforeRange {
			continue
		}
		if row := r.summary(w.Gaps, options); len(options.Clusters) == 0 || len(row.Slowest) > 0 {
			report.Rows = append(report.Rows, row)
		}
	}
	return report, nil
}
