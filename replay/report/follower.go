package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A follower goes through one placement's decisions, in which a fact's entries come before its roll-up.
type follower struct {
	all  *rollouts
	name events.NamespacedName
	last *events.Placement
	// stuck is the open warning of that type, if any.
	stuck *events.Warning
	// current is nil while the placement is settled.
	current *run
	// clusters are those that have an entry.
	clusters map[string]bool
	// working says since when each cluster that is not done has been counted.
	working map[string]time.Time
}

func (f *follower) take(entry replay.Entry) {
	if f.all.gap != nil && !entry.Correction {
		f.all.gap.note(f, entry.Change)
	}
	switch change := entry.Change; {
	case change.Entity == f.all.rollUp:
		f.rollUp(entry)
	case change.Entity == f.all.part:
		f.takeCluster(entry)
	case change.Key == events.WarningStuck.Key(f.all.rollUp, change.Namespace, change.Name):
		f.stuck, _ = change.Value.(*events.Warning)
		f.noteStall(entry.Time)
	}
}

func (f *follower) takeCluster(entry replay.Entry) {
	change := entry.Change
	f.account(change.Cluster, entry.Time)
	value, _ := change.Value.(*events.PlacementCluster)
	if value == nil {
		delete(f.clusters, change.Cluster)
		return
	}
	f.clusters[change.Cluster] = true
	// A cluster has a work's entry only once it has been given the manifests.
	if hasBegun(value) || f.all.part == events.EntityWorkCluster && underWay(value.Phase) {
		f.working[change.Cluster] = entry.Time
	}
	// A cluster may have had its whole turn in a gap.
	if f.current != nil && isDone(value.Phase) && change.State != change.PreviousState && !entry.Correction {
		f.current.reached[change.Cluster] = true
	}
}

func (f *follower) noteStall(at time.Time) {
	r := f.current
	if r == nil {
		return
	}
	r.endStall(at)
	if f.stuck == nil {
		return
	}
	r.beginStall(f.stuck)
	if r.Trigger == TriggerPruned && f.stuck.Since.Before(r.From) {
		r.From = f.all.notBeforePrunedGaps(f.stuck.Since)
	}
}

// hasBegun reports whether a cluster is past the start of the rollout and short of its end.
func hasBegun(entry *events.PlacementCluster) bool {
	const scheduledAndStarted = 2
	return len(entry.Conditions) > scheduledAndStarted && underWay(entry.Phase)
}

func underWay(phase events.Phase) bool {
	return slices.Contains([]events.Phase{events.PhaseScheduling, events.PhaseProgressing, events.PhaseFailing, events.PhaseFaulty}, phase)
}

func isDone(phase events.Phase) bool {
	return phase == events.PhaseAvailable || phase == events.PhaseDiffReported
}

func (f *follower) account(cluster string, until time.Time) {
	if since, working := f.working[cluster]; working && f.current != nil {
		f.current.spent[cluster] += replay.Span{From: since, To: until}.Within(replay.Span{From: f.current.From, To: until}).Duration()
		f.current.reached[cluster] = true
	}
	delete(f.working, cluster)
}

func (f *follower) rollUp(entry replay.Entry) {
	now, _ := entry.Change.Value.(*events.Placement)
	before := unlessReplaced(f.last, now)
	f.last = now
	if r := f.current; r != nil {
		outcome := f.outcome(before, now, entry.Correction)
		if outcome == Unfinished || outcome == Completed {
			r.ResourceIndex = cmp.Or(now.ObservedResourceIndex, r.ResourceIndex)
		}
		if outcome == Unfinished {
			return
		}
		r.beforeRange = !f.all.window.Includes(entry.Decision)
		f.end(outcome, entry.Time)
	}
	if now == nil || !underWay(now.Phase) {
		return
	}
	f.current = f.newRun(triggerOf(before, now), entry.Time)
	switch {
	case entry.Fact <= f.all.base.Sequence:
		from := entry.Time
		// The phase may have begun with an earlier rollout, which this one has superseded.
		if !isNewer(now.ObservedResourceIndex, "0") {
			from = cmp.Or(now.Since, from)
		}
		f.current.Trigger, f.current.From = TriggerPruned, f.all.notBeforePrunedGaps(from)
		// A pruning keeps each key's last decision, so the warning may have come first.
		f.noteStall(entry.Time)
	case entry.Correction:
		f.current.Trigger = TriggerRules
	}
}

// unlessReplaced returns nil for the value of another placement that had the same name.
func unlessReplaced(before, now *events.Placement) *events.Placement {
	if before != nil && now != nil && before.UID != now.UID {
		return nil
	}
	return before
}

// outcome returns what a new roll-up makes of the current rollout, which is Unfinished if it goes on.
func (f *follower) outcome(before, now *events.Placement, corrected bool) Outcome {
	switch {
	case corrected && now != nil && underWay(now.Phase):
		return Unfinished
	case corrected:
		return Corrected
	case before != nil && now != nil && now.Phase == events.PhaseUnknown:
		return Unfinished
	case before == nil || now == nil || !underWay(now.Phase) && !isDone(now.Phase):
		return Abandoned
	case isNewer(now.ObservedResourceIndex, f.current.ResourceIndex) && (underWay(now.Phase) || f.all.gap != nil):
		return Superseded
	case isDone(now.Phase):
		return Completed
	}
	return Unfinished
}

func (f *follower) newRun(trigger Trigger, from time.Time) *run {
	r := &run{spent: map[string]time.Duration{}, reached: map[string]bool{}, Rollout: Rollout{
		Namespace: f.name.Namespace, Placement: f.name.Name, ResourceIndex: f.last.ObservedResourceIndex,
		Trigger: trigger, Span: replay.Span{From: from},
	}}
	f.all.runs = append(f.all.runs, r)
	return r
}

// isNewer reports whether a resource index follows another. An empty one is not known.
func isNewer(index, than string) bool {
	return index != "" && than != "" && cmp.Or(cmp.Compare(len(index), len(than)), cmp.Compare(index, than)) > 0
}

func triggerOf(before, now *events.Placement) Trigger {
	switch {
	case before == nil || before.Phase == events.PhaseUnknown:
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
