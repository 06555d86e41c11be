package report

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// excluded is the state of a cluster that a policy set keeps a policy off.
const excluded = "Excluded"

// noteDisabled takes the next of the window's decisions on a root policy.
func (c *compliance) noteDisabled(entry replay.Entry) {
	p := c.policies[nameOf(entry.Change.Key)]
	if p == nil {
		return
	}
	disabled := entry.Change.Value != nil && p.Disabled
	last := len(p.disabled) - 1
	switch open := last >= 0 && !p.disabled[last].Removed; {
	case open && !disabled:
		p.disabled[last].To, p.disabled[last].Removed = entry.Time, true
	case disabled && !open:
		span := replay.Span{From: entry.Time, To: c.window.To}.Within(c.window.Span)
		p.disabled = append(p.disabled, replay.Segment{Span: span, State: StateDisabled, Fact: entry.Fact})
	}
}

// addDisabled gives the time in which a policy was disabled, and so had no entries, to the clusters
// that it was last on. It returns the policies that had been on none.
func (c *compliance) addDisabled(ctx context.Context, log *eventlog.Log) (withoutClusters []events.NamespacedName, _ error) {
	byName := func(a, b events.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	}
	for _, name := range slices.SortedFunc(maps.Keys(c.policies), byName) {
		p := c.policies[name]
		for _, span := range p.disabled {
			if !p.matched || span.Duration() == 0 {
				continue
			}
			keys, err := lastRemoved(ctx, log, name, span.Fact)
			if err != nil {
				return nil, err
			}
			if len(keys) == 0 {
				withoutClusters = append(withoutClusters, name)
			}
			for _, key := range keys {
				later, _ := slices.BinarySearchFunc(c.pairs[key], span.Fact+1, func(s segment, fact uint64) int { return cmp.Compare(s.Fact, fact) })
				c.pairs[key] = slices.Insert(c.pairs[key], later, segment{Segment: span, disabled: true})
			}
		}
	}
	return slices.Compact(withoutClusters), nil
}

// lastRemoved returns the entries of a policy that the last fact to remove any did, up to one. That may be
// before the range. A pruning keeps the ones that matter, as each key's last decision.
func lastRemoved(ctx context.Context, log *eventlog.Log, name events.NamespacedName, through uint64) (keys []events.Key, _ error) {
	entries := query.Exactly(events.Key{Entity: events.EntityPolicyCluster, Namespace: name.Namespace, Name: name.Name}).BackFrom(through)
	var fact uint64
	for row, err := range query.In(ctx, log.Hub()).History(ctx, entries) {
		if err != nil || row.Fact < fact {
			return keys, err
		}
		if row.Event == events.KeyRemoved && row.PreviousState != excluded {
			fact, keys = row.Fact, append(keys, row.Key)
		}
	}
	return keys, nil
}
