package query

import (
	"cmp"
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// rowsAhead is how far either side of a comparison may be read before the other.
const rowsAhead = 512

// A Delta is a key whose value is not the same in two states. The side that lacks the key is the zero value.
type Delta struct {
	Projection events.Projection
	events.Key
	Before, After Row
}

// A Comparison is of the states at two facts.
type Comparison struct {
	was, is State
	// Stale are the projections that were out of date at either.
	Stale []events.Projection
}

// Between opens a comparison. The first fact may be the later one.
func (p *Past) Between(ctx context.Context, from, to events.Position) (c Comparison, err error) {
	if c.was, err = p.State(ctx, from); err != nil {
		return c, err
	}
	if c.is, err = p.State(ctx, to); err != nil {
		return c, err
	}
	freshness, stale := Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityFreshness}}}, map[events.Projection]bool{}
	for item, err := range Concat(c.was.Items(ctx, freshness), c.is.Items(ctx, freshness)) {
		if err != nil {
			return c, err
		}
		stale[item.Projection] = stale[item.Projection] || item.Value.(*events.Freshness).Stale
	}
	for _, projection := range events.Projections() {
		if stale[projection] {
			c.Stale = append(c.Stale, projection)
		}
	}
	return c, nil
}

// Deltas yields those of some selections, or with none of all keys. It compares values as they are encoded, and decodes
// none. A projection's freshness is no part of them.
func (c Comparison) Deltas(ctx context.Context, selections ...Selection) iter.Seq2[Delta, error] {
	return flow.Fallible(func(yield func(Delta, error) bool) (err error) {
		if len(selections) == 0 {
			from, to := c.was.At.Sequence, c.is.At.Sequence
			if selections, err = c.is.past.touched(ctx, min(from, to), max(from, to)); err != nil {
				return err
			}
		}
		for _, selection := range selections {
			if more, err := c.deltasOf(ctx, selection, yield); !more {
				return err
			}
		}
		return nil
	})
}

func (c Comparison) deltasOf(ctx context.Context, selection Selection, yield func(Delta, error) bool) (more bool, _ error) {
	earlier := flow.Ahead(ctx, rowsAhead, func(ctx context.Context) iter.Seq2[Row, error] { return c.was.rows(ctx, selection) })
	defer earlier.Stop()
	before, left := <-earlier.Items()
	// removedUpTo yields the keys that only the earlier state has, up to a row or with none to the end.
	removedUpTo := func(row *Row) bool {
		for ; left && before.Err == nil && (row == nil || before.Value.CompareKeys(row) < 0); before, left = <-earlier.Items() {
			if !yield(Delta{Projection: before.Value.Projection, Key: before.Value.Key, Before: before.Value}, nil) {
				return false
			}
		}
		return before.Err == nil && ctx.Err() == nil
	}
	for row, err := range c.is.rows(ctx, selection) {
		if err != nil || !removedUpTo(&row) {
			return false, cmp.Or(err, before.Err, context.Cause(ctx))
		}
		delta := Delta{Projection: row.Projection, Key: row.Key, After: row}
		if left && before.Value.Key == row.Key {
			delta.Before = before.Value
			before, left = <-earlier.Items()
		}
		if delta.Before.Value != row.Value && !yield(delta, nil) {
			return false, nil
		}
	}
	return removedUpTo(nil), cmp.Or(before.Err, context.Cause(ctx))
}

// rows is [State.Items] with the values encoded, and without freshness.
func (s State) rows(ctx context.Context, selection Selection) iter.Seq2[Row, error] {
	omitted, err := selection.HasCandidates(), error(nil)
	if omitted {
		omitted, err = s.past.OmitsCandidates(ctx, s.At.Sequence)
	}
	if err != nil {
		return Failed[Row](err)
	}
	var rows iter.Seq2[Row, error]
	if s.views == nil && !omitted {
		rows = s.past.Tracks(ctx, s.bound(selection))
	} else {
		rows = flow.Map(s.Items(ctx, selection), func(item Item) (Row, error) {
			value, err := events.Marshal(item.Value)
			return Row{Origin: events.Origin{Projection: item.Projection}, Head: Head{Key: item.Key, State: item.Value.State()}, Value: string(value)}, err
		})
	}
	return keep(rows, func(row Row) bool {
		return row.Entity != events.EntityFreshness && row.Entity != events.EntityRules && row.Entity.NewValue() != nil
	})
}

// AddTo decodes the delta's sides into two states.
func (d *Delta) AddTo(was, is events.State) error {
	for side, state := range map[*Row]events.State{&d.Before: was, &d.After: is} {
		change, err := side.Change()
		if err != nil {
			return err
		}
		if change.Value != nil {
			state[d.Key] = change.Value
		}
	}
	return nil
}
