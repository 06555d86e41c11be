package placement

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A decider brings one placement's keys up to date.
type decider struct {
	*placement
	world  *fold.World
	ledger *fold.Ledger
	// inherits is false for a placement that has taken the name of the one last published.
	inherits bool
	// upgraded is set if version 1 of the rules published it last, as in the base of a log that they
	// pruned. They kept no onsets, and no deadline for each cluster.
	upgraded bool
	// started is set if a cluster that was waiting its turn no longer is.
	started bool
	// lastConditions are those of the cluster last decided.
	lastConditions []events.Condition
}

func (d *decider) decide() {
	key := d.key(events.EntityPlacement, "")
	previous := fold.Published[events.Placement](d.ledger, key)
	d.inherits = previous != nil && previous.UID == d.object.Metadata.UID
	d.upgraded = d.inherits && previous.Since.IsZero()
	if !d.inherits {
		previous = new(events.Placement)
	}

	// The hub rewrites a placement's own status after every binding's change. That leaves the plan
	// as it is, so it costs no pass over the clusters.
	if d.replan || d.redo {
		plan := d.makePlan(d.world)
		d.plan, d.replan, d.redo = plan, false, d.redo || plan != d.plan
	}
	dirtyClusters := d.dirtyClusters.Take()
	if d.redo {
		d.redo = false
		d.decideAllClusters()
	} else {
		for _, cluster := range dirtyClusters {
			d.checkOrphan(cluster)
			if entry := d.entry(cluster); entry != nil {
				d.tally.add(entry, -1)
				d.decideCluster(cluster)
			}
		}
	}

	status := d.rollUp()
	d.stamp(status.Conditions, previous.Conditions)
	status.Onset = d.onset(status.Phase == previous.Phase, previous.Onset)
	d.ledger.Set(key, status)
	d.watchProgress(status)
	d.watchSelection(status)
	d.compareWithHub(status)
}

func (d *decider) entry(cluster string) *events.PlacementCluster {
	return fold.Published[events.PlacementCluster](d.ledger, d.key(events.EntityPlacementCluster, cluster))
}

// decideAllClusters publishes the schedule and every entry.
func (d *decider) decideAllClusters() {
	d.tally, d.underWay, d.stalled, d.orphans = tally{}, nil, nil, nil
	for cluster := range d.bindings {
		d.checkOrphan(cluster)
	}
	var selected fold.Set[string]
	for _, cluster := range d.decideSchedule() {
		if !selected.Has(cluster) {
			selected.Add(cluster)
			d.decideCluster(cluster)
		}
	}
	d.removeEntriesBut(selected)
}

// decideSchedule returns the selected clusters.
func (d *decider) decideSchedule() []string {
	key := d.key(events.EntitySchedule, "")
	schedule, previous := d.plan.schedule(), fold.Published[events.Schedule](d.ledger, key)
	switch {
	case schedule == nil && previous != nil && d.inherits && d.plan.fault == "" && !d.plan.deleting:
		// Every edit of a placement goes to the scheduler, and takes nothing off a cluster until that answers.
		return previous.Clusters
	case schedule == nil:
		d.ledger.Remove(key)
		return nil
	case schedule.Shortfall > 0:
		conditions := []events.Condition{shortfallCondition}
		var before []events.Condition
		if previous != nil {
			before = append(before, previous.ShortfallCondition)
		}
		d.stamp(conditions, before)
		schedule.ShortfallCondition = conditions[0]
	}
	d.ledger.Set(key, schedule)
	return schedule.Clusters
}

func (d *decider) removeEntriesBut(selected fold.Set[string]) {
	for key := range d.ledger.Keys(events.EntityPlacementCluster, d.name.Namespace, d.name.Name) {
		if !selected.Has(key.Cluster) {
			d.ledger.Clear(key)
		}
	}
}

func (d *decider) decideCluster(cluster string) {
	entry := d.clusterStatus(cluster, memberNamed(d.world, cluster))
	if d.plan.unseen != "" && stoppedAt(entry) == 0 {
		entry.Phase, entry.Conditions[1].Message = events.PhaseUnknown, "The input had no "+d.plan.unseen.Name()+"."
	}
	previous := d.entry(cluster)
	if previous == nil || !d.inherits {
		previous = new(events.PlacementCluster)
	} else if stoppedAt(previous) == 0 && stoppedAt(entry) > 0 {
		d.started = true
	}
	d.stamp(entry.Conditions, previous.Conditions)
	entry.Onset = d.onset(entry.Phase == previous.Phase, previous.Onset)
	// After a listing most clusters have the same conditions, which are most of an entry's memory.
	if fold.Equal(entry.Conditions, d.lastConditions) {
		entry.Conditions = d.lastConditions
	}
	d.lastConditions = entry.Conditions
	d.tally.add(entry, 1)
	d.ledger.Set(d.key(events.EntityPlacementCluster, cluster), entry)
	d.track(cluster, entry)
}

// stamp gives conditions the placement's generation, and the time at which each last changed its status.
func (d *decider) stamp(conditions []events.Condition, before kube.Conditions) {
	for i := range conditions {
		condition := &conditions[i]
		condition.ObservedGeneration, condition.LastTransitionTime = d.plan.generation, d.world.Now()
		if previous := before.Find(condition.Type); d.inherits && previous != nil && previous.Status == condition.Status {
			condition.LastTransitionTime = previous.LastTransitionTime
		}
	}
}

// onset says when a phase began, given whether it was the phase before too.
func (d *decider) onset(continues bool, before events.Onset) events.Onset {
	if continues && !d.upgraded {
		return before
	}
	return events.Onset{Since: d.world.Now(), OrEarlier: d.upgraded || d.ledger.Resumed()}
}

// withdraw removes the keys of a placement that does not exist, all but the warning of its orphans.
func (d *decider) withdraw() {
	d.redo, d.orphans = true, nil
	d.dirtyClusters.Take()
	d.removeEntriesBut(nil)
	d.ledger.Remove(d.key(events.EntitySchedule, ""))
	d.ledger.Remove(d.key(events.EntityPlacement, ""))
	for _, warning := range []events.WarningType{
		events.WarningStuck, events.WarningHubDisagrees, events.WarningInvalidResourceSelectors, events.WarningTooFewClusters, events.WarningNoResources,
	} {
		d.ledger.Clear(d.warningKey(warning))
	}
}
