package works

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// orphanDeadline is far beyond the time that a working hub and agent take to remove a ManifestWork.
const orphanDeadline = 2 * time.Minute

var rules = map[events.WarningType]string{
	events.WarningStuck: "A work is stuck when a cluster reaches no further stage within --stuck-after of observed time, " +
		"or when for as long no cluster is under way and the hub starts none, unless the strategy asks it to rest.",
	events.WarningTooFewClusters:   "A set is warned of when the hub reports that a Placement of it is missing, or that they select no cluster.",
	events.WarningNoResources:      "A set is warned of when its template has no manifests.",
	events.WarningOrphanedBindings: "ManifestWorks are orphaned when they outlive their set by two minutes of observed time, or a listing finds them so.",
}

func (d *decider) warningKey(warning events.WarningType) events.Key {
	return warning.Key(events.EntityWork, d.name.Namespace, d.name.Name)
}

func (d *decider) clearWarnings() {
	d.ledger.Clear(d.warningKey(events.WarningHubDisagrees))
	for warning := range rules {
		d.ledger.Clear(d.warningKey(warning))
	}
}

func (d *decider) warn(status *events.Placement) {
	var tooFew, empty, hub string
	if d.set != nil && status.Phase != events.PhaseDeleting {
		tooFew = d.shortfall()
		if len(d.set.Spec.Template.Workload.Manifests) == 0 {
			empty = "The template has no manifests, so nothing is deployed."
		}
		// The hub counts a ManifestWork that could not be updated as well, for as long as its old resources exist.
		if applied := d.set.Status.Conditions.Find(hubApplied); applied != nil && applied.Status == events.True && status.Phase == events.PhaseFailing {
			hub = hubApplied + "=True"
		}
	}
	for warning, message := range map[events.WarningType]string{events.WarningTooFewClusters: tooFew, events.WarningNoResources: empty} {
		if message == "" {
			d.ledger.Remove(d.warningKey(warning))
		} else {
			d.ledger.Raise(d.warningKey(warning), &events.Warning{Type: warning, About: events.EntityWork, Message: message})
		}
	}
	if hub == "" {
		d.ledger.Clear(d.warningKey(events.WarningHubDisagrees))
	} else {
		d.ledger.CompareWithHub(events.EntityWork, d.name, hub, string(status.Phase))
	}
	d.watchProgress(status)
	d.watchOrphans()
}

func (d *decider) watchProgress(status *events.Placement) {
	key := d.warningKey(events.WarningStuck)
	if status.Phase == events.PhaseDeleting {
		d.ledger.Clear(key)
		return
	}
	waitedTooLong, raised := d.timeWaiting(key, status), fold.Published[events.Warning](d.ledger, key)
	warning := &events.Warning{Type: events.WarningStuck, About: events.EntityWork}
	prefix := fmt.Sprintf("No progress for %s", d.world.Settings.StuckAfter())
	switch {
	case waitedTooLong:
		memo, _ := d.ledger.Memo(key)
		warning.Stage, warning.Since, warning.Message = "Scheduled", memo.Since, prefix+". "+status.Conditions[0].Message
	case len(d.stalled) == 0:
		d.ledger.Remove(key)
		return
	case raised != nil && slices.ContainsFunc(raised.Clusters, d.stalled.Has):
		return
	default:
		clusters := slices.Collect(maps.Keys(d.stalled))
		warning.Clusters = fold.FirstNames(clusters)
		for _, cluster := range clusters {
			if memo, _ := d.ledger.Memo(d.key(events.EntityWorkCluster, cluster)); warning.Since.IsZero() || memo.Since.Before(warning.Since) {
				conditions := d.entry(cluster).Conditions
				warning.Since, warning.Stage = memo.Since, conditions[len(conditions)-1].Type
			}
		}
		warning.Message = fmt.Sprintf("%s: held up at %s on %s.", prefix, warning.Stage, fold.ListNames(clusters))
	}
	d.ledger.Raise(key, warning)
}

// timeWaiting reports whether a set has waited too long for the hub to start any cluster.
func (d *decider) timeWaiting(key events.Key, status *events.Placement) bool {
	idle := status.Phase == events.PhaseScheduling || status.Phase == events.PhaseProgressing && d.phases[events.PhaseProgressing] == 0
	if !idle || rests(d.set) {
		d.ledger.Forget(key)
		return false
	}
	awaited := fmt.Sprint(status.UID, "/", status.ObservedResourceIndex, "/", d.waiting())
	if memo, running := d.ledger.Memo(key); !running || memo.Subject != awaited {
		d.ledger.Remember(key, awaited, 0)
	}
	return d.ledger.Elapsed(key, d.world.Settings.StuckAfter())
}

// rests reports whether a set's strategy pauses on purpose between clusters.
func rests(set *ocm.ReplicaSet) bool {
	for _, placement := range set.Spec.Placements {
		for _, pace := range []ocm.Pace{placement.Strategy.Progressive, placement.Strategy.PerGroup} {
			if rest, _ := time.ParseDuration(pace.MinSuccessTime); rest > 0 {
				return true
			}
		}
	}
	return false
}

func (d *decider) watchOrphans() {
	key := d.warningKey(events.WarningOrphanedBindings)
	if d.name.Namespace == "" || d.setObject != nil || !d.world.HasAll(ocm.KindReplicaSet) {
		d.ledger.Clear(key)
		return
	}
	raised := fold.Published[events.Warning](d.ledger, key)
	if raised != nil && slices.ContainsFunc(raised.Clusters, func(cluster string) bool { return d.works[cluster] != nil }) {
		return
	}
	if d.ledger.Lasted(key, orphanDeadline, d.ledger.Resumed()) {
		clusters := slices.Collect(maps.Keys(d.works))
		memo, _ := d.ledger.Memo(key)
		d.ledger.Raise(key, &events.Warning{
			Type: events.WarningOrphanedBindings, About: events.EntityWork, Since: memo.Since, Clusters: fold.FirstNames(clusters),
			Message: "The set is gone, and its ManifestWorks remain on " + fold.ListNames(clusters) + ".",
		})
	}
}
