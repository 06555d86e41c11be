package web

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A dater finds since when the concerns that are shown have held, which costs a look at further keys.
type dater struct {
	*request
	state    query.State
	listings listings
}

// complete gives a concern its cause and its time. The summary is that of its subject, if there is one.
func (d *dater) complete(ctx context.Context, c *concern, s *summary) (err error) {
	var entries []query.Item
	if c.onParts || c.Type == string(events.WarningStuck) && c.Of != events.EntityRun {
		if entries, err = d.failingEntries(ctx, c); err != nil {
			return err
		}
	}
	if len(entries) > 0 {
		c.Cause, c.CauseOn = entries[0].Value.Detail(), entries[0].Cluster
	}
	switch {
	case !c.onParts && c.Key.Entity == events.EntityWarning:
		c.OrEarlier = d.listings.have(c.Since)
	case !c.onParts || len(entries) == 0:
	case c.More == 0:
		c.SinceOverall = false
		c.Onset, err = d.earliest(ctx, entries)
	case s.State == c.Type:
		c.SinceOverall = true
		c.Onset, err = d.onsetOf(ctx, query.Item{Key: c.Key, Value: s.value})
	}
	if c.onParts && len(entries) > 0 && (c.Reach == 1 || c.Type == string(events.PhaseFailing)) {
		c.Key = entries[0].Key
	}
	return err
}

// failingEntries returns those on the clusters that a concern names. If it has more, the first is enough.
func (d *dater) failingEntries(ctx context.Context, c *concern) (entries []query.Item, _ error) {
	for _, cluster := range c.Clusters {
		key := events.Key{Entity: query.FamilyOf(c.Of).Part, Namespace: c.Namespace, Name: c.Name, Cluster: cluster}
		entry, err := query.First(d.state.Items(ctx, query.Exactly(key)))
		if err != nil {
			return nil, err
		}
		if entry.Value != nil && query.Fails(entry.Value.State()) {
			entries = append(entries, entry)
		}
		if len(entries) > 0 && c.More > 0 {
			break
		}
	}
	return entries, nil
}

// earliest returns no time unless all entries have one.
func (d *dater) earliest(ctx context.Context, entries []query.Item) (first events.Onset, _ error) {
	for i, entry := range entries {
		onset, err := d.onsetOf(ctx, entry)
		if err != nil || onset.Since.IsZero() {
			return events.Onset{}, err
		}
		if i == 0 || onset.Since.Before(first.Since) {
			first.Since = onset.Since
		}
		first.OrEarlier = first.OrEarlier || onset.OrEarlier
	}
	return first, nil
}

// onsetOf returns no time unless the value or a stored decision says when a key took its state.
func (d *dater) onsetOf(ctx context.Context, item query.Item) (onset events.Onset, err error) {
	onset = fold.OnsetOf(item.Value)
	projection := query.FamilyOf(item.Entity).Projection()
	if !onset.Since.IsZero() || d.isDamaged(projection) || d.past.Decided(projection) < d.state.At.Sequence {
		return onset, nil
	}
	for row, err := range d.past.Backwards(ctx, item.Key, d.state.At.Sequence) {
		if err != nil || row.State != item.Value.State() {
			return onset, err
		}
		// What came before the last decision that is read may be pruned or sealed.
		onset = events.Onset{Since: row.Time, OrEarlier: true}
		if row.State != row.PreviousState && !row.Correction {
			return events.Onset{Since: row.Time, OrEarlier: d.listings.have(row.Time)}, nil
		}
	}
	return onset, nil
}
