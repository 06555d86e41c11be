package report

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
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
	// TriggerPruned is a rollout whose start is pruned. It may have begun long before its span does.
	TriggerPruned Trigger = "Pruned"
	// TriggerRules is a placement that new rules found under way, and the older ones had not.
	TriggerRules Trigger = "RulesChanged"
)

// An Outcome says how a rollout ended.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "Completed"
	// CompletedInGap is a rollout that began and ended while the hub was not observed. Its span is that
	// of the gap, and it may stand for several.
	CompletedInGap Outcome = "CompletedInGap"
	// Superseded is a rollout that newer resources overtook.
	Superseded Outcome = "Superseded"
	// Abandoned is a rollout whose placement was deleted, refused, or left without a cluster.
	Abandoned Outcome = "Abandoned"
	// Unfinished is a rollout that was under way at the range's end.
	Unfinished Outcome = "Unfinished"
	// Corrected is a rollout that new rules did not find under way. Nothing happened on the hub.
	Corrected Outcome = "Corrected"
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
	return rolloutsOf(ctx, log, options, events.EntityPlacement, events.EntityPlacementCluster)
}

// WorkRollouts is [Rollouts] for OCM's works. A row's placement is the work, and its resource index the set's generation.
func WorkRollouts(ctx context.Context, log *eventlog.Log, options Options) (RolloutReport, error) {
	return rolloutsOf(ctx, log, options, events.EntityWork, events.EntityWorkCluster)
}

func rolloutsOf(ctx context.Context, log *eventlog.Log, options Options, rollUp, part events.Entity) (RolloutReport, error) {
	ctx, w, header, err := options.open(ctx, log, rollUp.Projections()[0])
	if err != nil {
		return RolloutReport{}, err
	}
	past := query.In(ctx, log.Hub())
	r := &rollouts{rollUp: rollUp, part: part, window: w, past: past, base: past.Pruning.Through, placements: map[events.NamespacedName]*follower{}}
	if err := r.read(ctx, log); err != nil {
		return RolloutReport{}, err
	}
	report := RolloutReport{Header: header}
	for _, run := range r.runs {
		reached := slices.ContainsFunc(options.Clusters, func(cluster string) bool { return run.reached[cluster] })
		if !run.beforeRange && (reached || len(options.Clusters) == 0) {
			report.Rows = append(report.Rows, run.summary(w.Gaps, options))
		}
	}
	slices.SortStableFunc(report.Rows, func(a, b Rollout) int { return a.From.Compare(b.From) })
	return report, nil
}

// rollouts gathers the runs of every placement.
type rollouts struct {
	// rollUp and part are the entities that are followed.
	rollUp, part events.Entity

	past   *query.Past
	window *replay.Window
	// base is the last pruned fact, if any.
	base       events.Position
	placements map[events.NamespacedName]*follower
	runs       []*run
	// gap is nil while the projection is fresh.
	gap *gap
}

func (r *rollouts) read(ctx context.Context, log *eventlog.Log) error {
	selection := query.Selection{Filter: events.Filter{Projections: r.rollUp.Projections(), Entities: append(r.followed(), events.EntityFreshness)}}
	before, last := r.window.Facts()
	for row, err := range query.Concat(r.leadIn(ctx, selection, before), r.past.History(ctx, selection.Between(r.start(before), last))) {
		entry := replay.Entry{StoredDecision: eventlog.StoredDecision{Decision: events.Decision{Origin: row.Origin}}}
		if err == nil {
			entry.Change, err = row.Change()
		}
		if err != nil {
			return err
		}
		if entry.Change.Entity != events.EntityFreshness {
			r.followerOf(nameOf(entry.Change.Key)).take(entry)
			continue
		}
		if err := r.takeFreshness(ctx, log, entry); err != nil {
			return err
		}
	}
	for _, f := range r.placements {
		f.end(Unfinished, r.window.To)
	}
	return nil
}

func (r *rollouts) followerOf(name events.NamespacedName) *follower {
	if r.placements[name] == nil {
		r.placements[name] = &follower{all: r, name: name, clusters: map[string]bool{}, working: map[string]time.Time{}}
	}
	return r.placements[name]
}

// notBeforePrunedGaps moves a moment of the pruned past to where the log still knows what was observed.
func (r *rollouts) notBeforePrunedGaps(moment time.Time) time.Time {
	known := slices.MinFunc([]time.Time{r.window.Gaps[0].To, r.base.Time}, time.Time.Compare)
	return slices.MaxFunc([]time.Time{moment, known}, time.Time.Compare)
}
