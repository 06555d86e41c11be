package report

import (
	"context"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// followed returns the entities that rollouts are made from.
func (r *rollouts) followed() []events.Entity {
	return []events.Entity{r.part, r.rollUp, events.EntityWarning}
}

// start returns the fact after which every decision is read. Without an index, finding a later one would cost as much as reading all.
func (r *rollouts) start(before uint64) uint64 {
	if r.past.Indexed {
		return before
	}
	return 0
}

// leadIn yields as much of what precedes the range as bears on it: each placement's state when it was last
// settled, and its decisions since, among the projection's changes of freshness.
func (r *rollouts) leadIn(ctx context.Context, all query.Selection, before uint64) iter.Seq2[query.Row, error] {
	if r.start(before) == 0 {
		return query.Concat[query.Row]()
	}
	freshness, rollUps := all, all
	freshness.Entities, rollUps.Entities = []events.Entity{events.EntityFreshness}, []events.Entity{r.rollUp}
	sequences := []iter.Seq2[query.Row, error]{r.past.History(ctx, freshness.Between(0, before))}
	for rollUp, err := range r.past.Tracks(ctx, rollUps.At(before)) {
		settled := before
		if err == nil && !isSettled(rollUp) {
			settled, err = r.lastSettled(ctx, rollUp.Key, before)
		}
		if err != nil {
			return query.Failed[query.Row](err)
		}
		own := query.Exactly(rollUp.Key)
		own.Projections, own.Entities = all.Projections, r.followed()
		sequences = append(sequences, r.past.Tracks(ctx, own.Between(settled, before)))
	}
	return query.Sorted(query.Concat(sequences...), func(rows []query.Row) {
		slices.SortFunc(rows, func(a, b query.Row) int { return a.Compare(&b) })
	})
}

// isSettled reports whether a roll-up ends any rollout. One that is Unknown leaves it open.
func isSettled(rollUp query.Row) bool {
	return !underWay(events.Phase(rollUp.State)) && rollUp.State != string(events.PhaseUnknown)
}

// lastSettled returns the last fact up to one that left a placement settled, or 0.
func (r *rollouts) lastSettled(ctx context.Context, placement events.Key, through uint64) (uint64, error) {
	var later uint64
	for row, err := range r.past.History(ctx, query.Exactly(placement).BackFrom(through)) {
		// A correction may follow at the same fact.
		if err != nil || isSettled(row) && row.Fact != later {
			return row.Fact, err
		}
		later = row.Fact
	}
	return 0, nil
}
