package placement

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// track keeps the memo of the furthest stage that a cluster has reached with its present resources.
// One that flaps between two stages reaches no further one. Each cluster has a deadline of its own, so
// that what other clusters do, or their coming and going, neither puts it off nor ends it.
func (d *decider) track(cluster string, entry *events.PlacementCluster) {
	delete(d.underWay, cluster)
	delete(d.stalled, cluster)
	key, stage := d.key(events.EntityPlacementCluster, cluster), stoppedAt(entry)
	if lastCondition(entry).Status == events.True {
		d.ledger.Forget(key)
		return
	}
	resources := d.plan.resourceSnapshot
	if d.plan.external {
		resources = entry.ObservedResourceIndex
	}
	rollout := d.rolloutOf(resources)
	memo, running := d.ledger.Memo(key)
	switch begun := running && memo.Subject == rollout; {
	case !begun && stage == 0:
		d.ledger.Forget(key)
		return
	case !begun || stage > memo.Level:
		d.ledger.Remember(key, rollout, stage)
	}
	d.underWay.Add(cluster)
	if stuck := d.stuckBeforeUpgrade(); stuck != nil && slices.Contains(stuck.Clusters, cluster) {
		d.ledger.Expire(key)
	}
	if d.ledger.Elapsed(key, d.world.Settings.StuckAfter()) {
		d.stalled.Add(cluster)
	}
}

// rolloutOf changes when there is new work, against which earlier progress says nothing.
func (d *decider) rolloutOf(resources string) string {
	return d.plan.uid + "/" + resources + "/" + string(d.plan.finalPhase())
}

const stuckRule = "A rollout is stuck when a cluster that has begun reaches no further stage in %s of observed time, " +
	"or when for as long the scheduler does not answer or no cluster begins."

// watchProgress keeps the Stuck warning. Clusters that wait their turn are waiting for those under
// way, so they have a deadline only while there are none.
func (d *decider) watchProgress(status *events.Placement) {
	key := d.warningKey(events.WarningStuck)
	if status.Phase == events.PhaseDeleting || status.Phase == events.PhaseUnknown {
		d.ledger.Clear(key)
		return
	}
	waitedTooLong := d.timeWaiting(key, status.Phase)
	raised := fold.Published[events.Warning](d.ledger, key)
	switch {
	case !waitedTooLong && len(d.stalled) == 0:
		d.ledger.Remove(key)
	case raised == nil || !slices.ContainsFunc(raised.Clusters, d.unfinished):
		d.ledger.Raise(key, d.describeStall(key))
	}
}

// timeWaiting reports whether the placement has waited too long for the scheduler, or for any cluster to start.
func (d *decider) timeWaiting(key events.Key, phase events.Phase) bool {
	var awaited string
	switch {
	case phase == events.PhaseScheduling:
		awaited = d.plan.uid
	case phase == events.PhaseProgressing && len(d.underWay) == 0 && !d.plan.gated:
		// A cluster that waits for another controller may be waiting on purpose, as for an approval.
		awaited = d.rolloutOf(d.plan.resourceSnapshot)
	default:
		d.ledger.Forget(key)
		return false
	}
	if memo, running := d.ledger.Memo(key); !running || memo.Subject != awaited || d.started {
		d.ledger.Remember(key, awaited, 0)
	}
	if d.stuckBeforeUpgrade() != nil {
		d.ledger.Expire(key)
	}
	return d.ledger.Elapsed(key, d.world.Settings.StuckAfter())
}

// stuckBeforeUpgrade returns the warning that earlier rules left open, which must not clear for want of a memo.
func (d *decider) stuckBeforeUpgrade() *events.Warning {
	if !d.upgraded {
		return nil
	}
	return fold.Published[events.Warning](d.ledger, d.warningKey(events.WarningStuck))
}

func (d *decider) unfinished(cluster string) bool {
	entry := d.entry(cluster)
	return entry != nil && lastCondition(entry).Status != events.True
}

// describeStall blames the clusters that are past their deadline. If there are none, it names those that wait.
func (d *decider) describeStall(key events.Key) *events.Warning {
	memo, _ := d.ledger.Memo(key)
	warning := &events.Warning{Type: events.WarningStuck, About: events.EntityPlacement, Stage: conditionScheduled, Since: memo.Since}
	prefix := fmt.Sprintf("No progress for %s: ", d.world.Settings.StuckAfter())
	clusters := slices.Collect(maps.Keys(d.stalled))
	if len(clusters) == 0 && d.plan.scheduled == nil {
		warning.Message = prefix + "the scheduler has not answered."
		return warning
	}
	if len(clusters) == 0 {
		for key := range d.ledger.Keys(events.EntityPlacementCluster, d.name.Namespace, d.name.Name) {
			if d.unfinished(key.Cluster) {
				clusters = append(clusters, key.Cluster)
			}
		}
	}
	warning.Clusters = fold.FirstNames(clusters)
	var silent []string
	earliest := maxStages
	for _, cluster := range clusters {
		entry := d.entry(cluster)
		earliest = min(earliest, stoppedAt(entry))
		if entry.Unreachable {
			silent = append(silent, cluster)
		}
		if memo, running := d.ledger.Memo(d.key(events.EntityPlacementCluster, cluster)); running && (warning.Since.IsZero() || memo.Since.Before(warning.Since)) {
			warning.Since = memo.Since
		}
	}
	warning.Stage = d.plan.stages()[earliest].name
	warning.Message = fmt.Sprintf("%sheld up at %s on %s.", prefix, warning.Stage, fold.ListNames(clusters))
	if len(silent) > 0 {
		warning.Message += " By then the heartbeat had lapsed on " + fold.ListNames(silent) + "."
	}
	return warning
}
