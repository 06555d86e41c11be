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
	spent       map[string]time.Duration
	stalled     bool
	beforeRange bool
}

// A follower goes through one placement's decisions, in which a fact's entries come before its roll-up.
type follower struct {
	last *events.Placement
	// current is nil while the placement is settled.
	current *run
	// working says since when each cluster that is not done has been counted.
	working map[string]time.Time
	inRange func(events.Decision) bool
}

// take returns the rollout that a decision begins, or nil.
func (f *follower) take(entry replay.Entry) *run {
	switch change := entry.Change; {
	case change.Entity == events.EntityPlacement:
		return f.rollUp(entry)
	case change.Entity == events.EntityPlacementCluster:
		f.account(change.Cluster, entry.Time)
		if value, _ := change.Value.(*events.PlacementCluster); value != nil && hasBegun(value) {
			f.working[change.Cluster] = entry.Time
		}
	case change.Item == string(events.WarningStuck) && f.current != nil:
		f.current.endStall(entry.Time)
		if warning, ok := change.Value.(*events.Warning); ok {
			f.current.stalled = true
			f.current.Stalls = append(f.current.Stalls, Stall{Span: replay.Span{From: warning.Since}, Stage: warning.Stage, Clusters: warning.Clusters})
		}
	}
	return nil
}

// hasBegun reports whether a cluster is past the start of the rollout and short of its end.
func hasBegun(entry *events.PlacementCluster) bool {
	const scheduledAndStarted = 2
	return len(entry.Conditions) > scheduledAndStarted && underWay(entry.Phase)
}

func underWay(phase events.Phase) bool {
	return slices.Contains([]events.Phase{events.PhaseScheduling, events.PhaseProgressing, events.PhaseFailing, events.PhaseFaulty}, phase)
}

func (f *follower) account(cluster string, until time.Time) {
	if since, working := f.working[cluster]; working && f.current != nil {
		f.current.spent[cluster] += replay.Span{From: since, To: until}.Within(replay.Span{From: f.current.From, To: until}).Duration()
	}
	delete(f.working, cluster)
}

func (f *follower) rollUp(entry replay.Entry) *run {
	before := f.last
	now, _ := entry.Change.Value.(*events.Placement)
	f.last = now
	if before != nil && now != nil && before.UID != now.UID {
		before = nil
	}
	if r := f.current; r != nil {
		switch {
		case before == nil || now == nil || now.Phase == events.PhaseDeleting || now.Phase == events.PhaseUnscheduled:
			f.end(Abandoned, entry.Time)
		case !underWay(now.Phase):
			r.ResourceIndex = now.ObservedResourceIndex
			f.end(Completed, entry.Time)
		case isNewer(now.ObservedResourceIndex, r.ResourceIndex):
			f.end(Superseded, entry.Time)
		default:
			r.ResourceIndex = cmp.Or(now.ObservedResourceIndex, r.ResourceIndex)
			return nil
		}
		r.beforeRange = !f.inRange(entry.Decision)
	}
	if now == nil || !underWay(now.Phase) {
		return nil
	}
	f.current = &run{spent: map[string]time.Duration{}, Rollout: Rollout{
		Namespace: entry.Change.Namespace, Placement: entry.Change.Name, ResourceIndex: now.ObservedResourceIndex,
		Trigger: triggerOf(before, now), Span: replay.Span{From: entry.Time},
	}}
	return f.current
}

// isNewer reports whether a resource index follows another. An empty one is not known.
func isNewer(index, than string) bool {
	return index != "" && than != "" && cmp.Or(cmp.Compare(len(index), len(than)), cmp.Compare(index, than)) > 0
}

func triggerOf(before, now *events.Placement) Trigger {
	switch {
	case before == nil:
		return TriggerFirstSeen
	case before.ObservedResourceIndex != now.ObservedResourceIndex:
		return TriggerNewResources
	case len(before.Conditions) > 0 && len(now.Conditions) > 0 && before.Conditions[0].ObservedGeneration != now.Conditions[0].ObservedGeneration:
		return TriggerSpecChanged
	}
	return TriggerClusters
}

func (f *follower) end(outcome Outcome, at time.Time) {
	if f.current == nil {
		return
	}
	for cluster, since := range f.working {
		// A cluster that began at this very moment belongs to the next rollout.
		if since.Before(at) {
			f.account(cluster, at)
			f.working[cluster] = at
		}
	}
	f.current.endStall(at)
	f.current.Outcome, f.current.To = outcome, at
	f.current = nil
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
