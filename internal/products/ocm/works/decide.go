package works

import (
	"fmt"
	"strconv"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// A decider brings one work's keys up to date.
type decider struct {
	*group
	world  *fold.World
	ledger *fold.Ledger
	// set is nil unless setObject can be read.
	setObject *fold.Object
	set       *ocm.ReplicaSet
}

func (d *decider) decide() {
	if d.redo {
		for key := range d.ledger.Keys(events.EntityWorkCluster, d.name.Namespace, d.name.Name) {
			d.tally(d.entry(key.Cluster), 1)
			d.dirtyClusters.Add(key.Cluster)
		}
		d.redo = false
	}
	for _, cluster := range d.dirtyClusters.Take() {
		d.decideCluster(cluster)
	}
	key := d.key(events.EntityWork, "")
	if d.set == nil && d.count == 0 {
		d.ledger.Remove(key)
		d.clearWarnings()
		return
	}
	status, previous := d.rollUp(), fold.Published[events.Placement](d.ledger, key)
	if previous == nil || previous.UID != status.UID {
		previous = new(events.Placement)
	}
	status.Onset = d.onset(status.Phase == previous.Phase, previous.Onset)
	// A set's status does not say which generation it is about, so an edit counts from when it sets something in motion.
	if status.Phase == events.PhaseAvailable && previous.Phase == events.PhaseAvailable {
		status.ObservedResourceIndex = previous.ObservedResourceIndex
	}
	d.ledger.Set(key, status)
	d.warn(status)
}

func (d *decider) entry(cluster string) *events.PlacementCluster {
	return fold.Published[events.PlacementCluster](d.ledger, d.key(events.EntityWorkCluster, cluster))
}

func (d *decider) tally(entry *events.PlacementCluster, sign int) {
	d.phases[entry.Phase] += sign
	if entry.Unreachable {
		d.unreachable += sign
	}
}

func (d *decider) onset(continues bool, before events.Onset) events.Onset {
	if continues {
		return before
	}
	return events.Onset{Since: d.world.Now(), OrEarlier: d.ledger.Resumed()}
}

func (d *decider) decideCluster(cluster string) {
	key, previous := d.key(events.EntityWorkCluster, cluster), d.entry(cluster)
	if previous != nil {
		d.tally(previous, -1)
	} else {
		previous = new(events.PlacementCluster)
	}
	delete(d.stalled, cluster)
	object, entry, passed := worstOf(d.works[cluster])
	if entry == nil {
		d.ledger.Clear(key)
		return
	}
	entry.Unreachable = unreachable(d.world.Object(events.KindManagedCluster, "", cluster))
	entry.Onset = d.onset(entry.Phase == previous.Phase, previous.Onset)
	d.tally(entry, 1)
	d.ledger.Set(key, entry)
	if !unfinished(entry) {
		d.ledger.Forget(key)
		return
	}
	// The deadline starts again with new manifests, and with each stage that is further than any before.
	metadata := &object.View.Meta().Metadata
	manifests := object.Name + "/" + metadata.UID + "/" + strconv.FormatInt(metadata.Generation, 10)
	if memo, running := d.ledger.Memo(key); !running || memo.Subject != manifests || passed > memo.Level {
		d.ledger.Remember(key, manifests, passed)
	}
	if d.ledger.Elapsed(key, d.world.Settings.StuckAfter()) {
		d.stalled.Add(cluster)
	}
}

// backlog returns how many ManifestWorks a set should have, and how many of those the hub has yet to give its latest
// manifests. The log holds no manifests to compare, so both are the hub's own counts.
func backlog(set *ocm.ReplicaSet) (wanted, behind int) {
	if summary := set.Status.Summary; summary.DesiredTotal > 0 {
		return summary.DesiredTotal, max(summary.DesiredTotal-summary.Updated, 0)
	}
	// Earlier hubs have them only in a sentence for each placement.
	for _, placement := range set.Status.Placements {
		var groups, updated, selected int
		if _, err := fmt.Sscanf(placement.Progress, "%d (%d / %d", &groups, &updated, &selected); err == nil {
			wanted, behind = wanted+selected, behind+max(selected-updated, 0)
		}
	}
	return max(wanted, set.Status.Summary.Total), behind
}

// waiting returns how many clusters have yet to get their manifests.
func (d *decider) waiting() int {
	if d.set == nil {
		return 0
	}
	wanted, behind := backlog(d.set)
	return max(behind, wanted-d.count)
}

func (d *decider) rollUp() *events.Placement {
	status := &events.Placement{UnreachableClusters: d.unreachable}
	is := func(phase events.Phase, conditionType string, conditionStatus events.ConditionStatus, format string, args ...any) {
		status.Phase = phase
		status.Conditions = []events.Condition{{Type: conditionType, Status: conditionStatus, Reason: string(phase), Message: fmt.Sprintf(format, args...)}}
	}
	live := len(d.works) - d.phases[events.PhaseDeleting]
	clusters := fold.Count(live, "cluster")
	var applied *ocm.Report
	var waiting string
	if d.set != nil {
		status.UID, status.ObservedResourceIndex = d.set.Metadata.UID, strconv.FormatInt(d.set.Metadata.Generation, 10)
		applied = d.set.Status.Conditions.Find(hubApplied)
		if d.waiting() > 0 {
			status.WantedClusters, _ = backlog(d.set)
			waiting = " The hub has yet to give " + fold.Count(d.waiting(), "cluster") + " the latest manifests."
		}
	}
	switch failing, progressing := d.phases[events.PhaseFailing], d.phases[events.PhaseProgressing]; {
	case d.set != nil && d.set.Deleting() || d.set == nil && live == 0:
		is(events.PhaseDeleting, "Deleting", events.True, "It is being deleted.")
	case applied != nil && applied.Reason == "InvalidManifestWorkName":
		is(events.PhaseInvalid, "Scheduled", events.False, "The hub refuses it: its namespace and name are too long for a label.")
	case d.count == 0 && !d.world.HasAll(ocm.KindWork):
		status.Phase, status.Unseen = events.PhaseUnknown, ocm.KindWork
	case failing > 0:
		is(events.PhaseFailing, "Available", events.False, "It is failing on %d of %s.%s", failing, clusters, waiting)
	case progressing > 0:
		is(events.PhaseProgressing, "Available", events.Unknown, "It is under way on %d of %s.%s", progressing, clusters, waiting)
	case live == 0 && d.shortfall() != "":
		is(events.PhaseUnscheduled, "Scheduled", events.False, "%s", d.shortfall())
	case waiting != "":
		is(events.PhaseProgressing, "Available", events.Unknown, "%s", waiting[1:])
	case live == 0:
		is(events.PhaseScheduling, "Scheduled", events.Unknown, "Waiting for the hub to choose clusters.")
	default:
		is(events.PhaseAvailable, "Available", events.True, "The resources are available on %s.", clusters)
	}
	return status
}

// The conditions of a set.
const (
	hubApplied  = "ManifestworkApplied"
	hubVerified = "PlacementVerified"
)

// shortfall says why the hub finds no clusters for a set, or else nothing.
func (d *decider) shortfall() string {
	if d.set == nil {
		return ""
	}
	switch verified := d.set.Status.Conditions.Find(hubVerified); {
	case verified == nil || verified.Status != events.False:
	case verified.Reason == "PlacementDecisionNotFound":
		return "A Placement that it names does not exist."
	// The hub says this too of a set that has just been edited, while no ManifestWork is up to date.
	case verified.Reason == "PlacementDecisionEmpty" && d.waiting() == 0:
		return "Its Placements select no cluster."
	}
	return ""
}
