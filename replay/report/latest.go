package report

import (
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// mostSought is the number of pairs beyond which reading all costs less than seeking each.
const mostSought = 2000

// latestPairs returns those that have an open episode, or one of the latest others. It returns nil if reading all is as quick.
func (c *compliance) latestPairs(ctx context.Context) (map[events.Key]bool, error) {
	o := c.options
	after, through := c.window.Facts()
	narrowed := o.Policy.Name != "" || len(slices.Concat(o.Clusters, o.Standards, o.Categories, o.Controls)) > 0
	// The tallies go back no further than the store's decisions.
	if o.Latest == 0 || narrowed || !c.past.Indexed || through <= c.past.Pruning.Through.Sequence {
		return nil, nil
	}
	pairs, err := c.openPairs(ctx, through)
	if pairs == nil {
		return nil, err
	}
	newestFirst := query.Selection{Filter: c.options.filter(events.EntityPolicyCluster), Reverse: true}.Between(after, through)
	// Any of the openings may be that of an open episode. Those of one fact are as late as each other.
	wanted, last, violated := o.Latest+len(pairs), uint64(0), string(events.NonCompliant)
	for row, err := range c.past.History(ctx, newestFirst) {
		if err != nil || len(pairs) > mostSought {
			return nil, err
		}
		if wanted <= 0 && row.Fact < last {
			break
		}
		if (row.State == violated) == (row.PreviousState == violated) {
			continue
		}
		pairs[row.Key], last = true, row.Fact
		if row.State == violated {
			wanted--
		}
	}
	return pairs, nil
}

// openPairs looks only on the clusters that the tallies show a violation on.
func (c *compliance) openPairs(ctx context.Context, through uint64) (map[events.Key]bool, error) {
	pairs := map[events.Key]bool{}
	violations := query.Selection{Filter: c.options.filter(events.EntityPolicyCluster), States: []string{string(events.NonCompliant)}}.At(through)
	for tally, err := range c.past.Tallies(ctx, query.Selection{}.At(through)) {
		if err != nil || len(pairs) > mostSought {
			return nil, err
		}
		if tally.Entity != events.EntityPolicyCluster || tally.Cluster == "" || tally.Counts[string(events.NonCompliant)] == 0 {
			continue
		}
		violations.Cluster = tally.Cluster
		for row, err := range c.past.Tracks(ctx, violations) {
			if err != nil {
				return nil, err
			}
			pairs[row.Key] = true
		}
	}
	return pairs, nil
}
