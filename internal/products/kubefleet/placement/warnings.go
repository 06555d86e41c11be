package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// orphanDeadline is far beyond the time that a working hub and member take to remove a binding.
const orphanDeadline = 2 * time.Minute

func (d *decider) warningKey(warning events.WarningType) events.Key {
	return warning.Key(events.EntityPlacement, d.name.Namespace, d.name.Name)
}

// warn raises a warning that needs no deadline, or clears it if there is no message.
func (d *decider) warn(warning events.WarningType, message string) {
	if message == "" {
		d.ledger.Remove(d.warningKey(warning))
		return
	}
	d.ledger.Raise(d.warningKey(warning), &events.Warning{Type: warning, About: events.EntityPlacement, Message: message})
}

const selectionRule = "A placement is warned of when the scheduler's last answer has fewer clusters than it asks for, or none, " +
	"and when its latest resource snapshot is empty."

// watchSelection keeps the warnings of a placement that does not get the clusters or resources that it asks for.
func (d *decider) watchSelection(status *events.Placement) {
	judged := status.Phase != events.PhaseDeleting && status.Phase != events.PhaseFaulty
	var refused, tooFew, empty string
	if status.Phase == events.PhaseInvalid {
		judged, refused = false, status.Conditions[0].Message
	}
	if snapshot := d.resourceSnapshots[d.plan.resourceSnapshot]; judged && snapshot != nil && len(snapshot.Spec.SelectedResources) == 0 {
		empty = "The resource selectors match nothing, so nothing is placed."
	}
	if judged {
		tooFew = d.describeShortfall()
	}
	d.warn(events.WarningInvalidResourceSelectors, refused)
	d.warn(events.WarningNoResources, empty)
	// The scheduler's last answer stands until its next.
	if !judged || d.plan.scheduled != nil || !d.inherits {
		d.warn(events.WarningTooFewClusters, tooFew)
	}
}

func (d *decider) describeShortfall() string {
	switch found := d.tally.clusters; {
	case d.plan.scheduled == nil:
		return ""
	case found < d.plan.wanted:
		return fmt.Sprintf("The scheduler found %d of the %s that the policy asks for.", found, fold.Count(d.plan.wanted, "cluster"))
	case found == 0 && d.object.Spec.Policy.Type() == kube.PickAll:
		return "The scheduler found no cluster that matches the policy."
	}
	return ""
}

func (d *decider) checkOrphan(cluster string) {
	if cluster != "" && d.bindings[cluster] != nil && memberNamed(d.world, cluster).gone {
		d.orphans.Add(cluster)
	} else {
		delete(d.orphans, cluster)
	}
}

const orphanRule = "Bindings are orphaned when they outlive their placement or their cluster by two minutes of observed time, or a listing finds them so."

// watchOrphans keeps the warning of bindings that have outlived their placement or their cluster.
func (d *decider) watchOrphans() {
	key, kind := d.warningKey(events.WarningOrphanedBindings), d.scope().Placements
	var cause string
	switch {
	case len(d.orphans) > 0:
		cause = "Bindings remain on clusters that are gone: "
	case len(d.bindings) > 0 && d.world.HasAll(kind) && d.world.Object(kind, d.name.Namespace, d.name.Name) == nil:
		cause = "The placement is gone, and its bindings remain on "
	default:
		d.ledger.Clear(key)
		return
	}
	orphaned := func(cluster string) bool {
		return d.orphans.Has(cluster) || d.object == nil && d.bindings[cluster] != nil
	}
	raised := fold.Published[events.Warning](d.ledger, key)
	if raised != nil && strings.HasPrefix(raised.Message, cause) && slices.ContainsFunc(raised.Clusters, orphaned) {
		return
	}
	// What a listing finds may have been so for long.
	if d.ledger.Lasted(key, orphanDeadline, d.ledger.Resumed()) {
		clusters := slices.DeleteFunc(slices.Collect(maps.Keys(d.bindings)), func(cluster string) bool { return !orphaned(cluster) })
		memo, _ := d.ledger.Memo(key)
		d.ledger.Raise(key, &events.Warning{
			Type: events.WarningOrphanedBindings, About: events.EntityPlacement, Since: memo.Since,
			Clusters: fold.FirstNames(clusters), Message: cause + fold.ListNames(clusters) + ".",
		})
	}
}
