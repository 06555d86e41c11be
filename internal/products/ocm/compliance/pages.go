package compliance

import (
	"slices"
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A placement lists its clusters on several PlacementDecisions, its pages, and writes those one at a
// time. A cluster that moves to a later page is on none in between. So one that is no longer
// selected is held as it was until the placement's status accounts for the pages, or for moveTime.
const moveTime = 5 * time.Second

// holds reports whether a root keeps the entry of a cluster that nothing selects.
func holds(ledger *fold.Ledger, entry events.Key, rewriting bool) bool {
	memo, held := ledger.Memo(entry)
	switch {
	case !rewriting:
		return false
	case !held && ledger.Resumed():
		// The cluster left at some moment of the gap.
		return false
	case !held:
		memo = ledger.Remember(entry, "", 0)
	}
	return !ledger.Reached(entry, memo.Since.Add(moveTime))
}

// rewriting reports whether one of a root's placements may be between two writes of its pages.
func (p *projection) rewriting(r *root) bool {
	return !r.disabled && slices.ContainsFunc(r.placement, func(bound events.PolicyPlacement) bool {
		return bound.Placement != "" && !p.settled(events.NamespacedName{Namespace: r.name.Namespace, Name: bound.Placement})
	})
}

// settled reports whether a placement's status, which is written last, has followed all its pages.
func (p *projection) settled(name events.NamespacedName) bool {
	placement := fold.View[kube.OCMPlacement](p.world.Object(events.KindOCMPlacement, name.Namespace, name.Name))
	pages := p.decisions[name]
	if placement.Status.NumberOfSelectedClusters == nil {
		return len(pages) <= 1
	}
	var clusters fold.Set[string]
	for _, page := range pages {
		if revision(page.View) > revision(placement) {
			return false
		}
		for _, decision := range fold.View[kube.ClusterDecisions](page).Status.Decisions {
			clusters.Add(decision.ClusterName)
		}
	}
	return len(clusters) == int(*placement.Status.NumberOfSelectedClusters)
}

// revision is 0 for a resourceVersion that is no number.
func revision(object kube.Object) uint64 {
	number, _ := strconv.ParseUint(object.Meta().Metadata.ResourceVersion, 10, 64)
	return number
}
