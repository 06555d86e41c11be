package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A run is a rollout being added up.
type run struct {
	Rollout
	// reached has the clusters that took part, and spent the time of those that were seen at work.
	reached     map[string]bool
	spent       map[string]time.Duration
	stalled     bool
	beforeRange bool
}

// beginStall replaces the stalls that the warning takes in, as when it is reworded or corrected.
func (r *run) beginStall(warning *events.Warning) {
	r.Stalls = slices.DeleteFunc(r.Stalls, func(s Stall) bool { return !s.From.Before(warning.Since) })
	r.Stalls = append(r.Stalls, Stall{Span: replay.Span{From: warning.Since}, Stage: warning.Stage, Clusters: warning.Clusters})
	r.stalled = true
}

func (r *run) endStall(at time.Time) {
	if r.stalled {
		stall := &r.Stalls[len(r.Stalls)-1]
		stall.To, r.stalled = at, false
		stall.Seconds = Seconds(stall.Duration())
	}
}

func (r *run) summary(gaps replay.Gaps, options Options) Rollout {
	row := r.Rollout
	row.Seconds, row.Unobserved = Seconds(row.Duration()), Seconds(gaps.Within(row.Span).Duration())
	for cluster, spent := range r.spent {
		if options.wants(cluster) {
			row.Slowest = append(row.Slowest, ClusterTime{cluster, Seconds(spent)})
		}
	}
	slices.SortFunc(row.Slowest, func(a, b ClusterTime) int {
		return cmp.Or(cmp.Compare(b.Seconds, a.Seconds), cmp.Compare(a.Cluster, b.Cluster))
	})
	row.Slowest = row.Slowest[:min(len(row.Slowest), slowestListed)]
	return row
}
