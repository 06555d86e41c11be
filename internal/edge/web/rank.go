package web

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// tiers order the types of concerns. Within a tier the number of clusters comes first, and then the order here.
var tiers = [...][]string{
	// These put all the rest in doubt.
	{concernStale, concernUnseen},
	// These touch all that is on a cluster.
	{string(events.WarningHeartbeatLapsed), string(events.WarningClusterUnavailable), string(product.Unhealthy)},
	failureTier: {
		string(events.WarningBudgetBreached), string(events.WarningStuck), string(events.PhaseFailing), string(events.RunFailed),
		string(events.PhaseFaulty), string(events.WarningInvalidResourceSelectors), string(events.NonCompliant),
	},
	{
		string(events.WarningTooFewClusters), string(events.WarningNoResources), string(events.WarningEvictionUnanswered),
		string(events.WarningOrphanedBindings), string(events.WarningHubDisagrees), concernSelection, concernMalformed,
	},
}

const failureTier = 2

// A rank is what alike concerns share.
type rank struct {
	tier, reach, place int
	of                 events.Entity
	kind               string
}

func (c *concern) rank() rank {
	// A later release's warning counts as a failure.
	r := rank{tier: failureTier, reach: c.Reach, place: -1, of: c.Of, kind: c.Type}
	for tier, types := range tiers {
		if place := slices.Index(types, c.Type); place >= 0 && !c.nowhere {
			r.tier, r.place = tier, place
		}
	}
	return r
}

func (r rank) compare(other rank) int {
	return cmp.Or(cmp.Compare(r.tier, other.tier), cmp.Compare(other.reach, r.reach), cmp.Compare(r.place, other.place),
		cmp.Compare(r.of, other.of), cmp.Compare(r.kind, other.kind))
}

// worstFirst orders and groups concerns. It keeps at most some of each group, or with 0 all.
func worstFirst(concerns []concern, alike int) (ordered []concern) {
	groups := map[rank][]concern{}
	for _, c := range concerns {
		groups[c.rank()] = append(groups[c.rank()], c)
	}
	for number, rank := range slices.SortedFunc(maps.Keys(groups), rank.compare) {
		group := groups[rank]
		for _, c := range group[:min(len(group), cmp.Or(alike, len(group)))] {
			c.Tier, c.Group, c.Alike = rank.tier, number, len(group)
			ordered = append(ordered, c)
		}
	}
	return ordered
}
