package notify

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A present is the last decision on each key that some rules are about, tombstones left out.
type present struct {
	decisions map[events.Key]decision
	freshness *events.Freshness
	// cursor is where it was read, and read is when.
	cursor eventlog.Cursor
	read   time.Time
}

func newPresent(read time.Time) *present {
	return &present{decisions: map[events.Key]decision{}, read: read}
}

func (p *present) add(rules []*Rule, d decision) {
	if freshness, is := d.Value.(*events.Freshness); is {
		p.freshness = freshness
	} else if d.Event == events.KeyRemoved {
		delete(p.decisions, d.Key)
	} else if slices.ContainsFunc(rules, func(rule *Rule) bool { return rule.hasEpisodes() && rule.names(d.Key) }) {
		d.found = p.read
		p.decisions[d.Key] = d
	}
}

// skipTo goes on from the present state. It is for a new tracker, and for one whose next decisions are gone.
// What it finds fires once a bridge has vouched for it.
func (t *tracker) skipTo(ctx context.Context, p *present) error {
	if p.freshness != nil {
		t.clock.take(p.freshness)
	}
	t.clock.advance(p.cursor.Time)
	for _, e := range inOrder(t.episodes) {
		if _, exists := p.decisions[e.Key]; exists {
			continue
		}
		if err := t.settle(ctx, e.episodeKey); err != nil {
			return err
		}
		t.end(e, events.Change{}, t.clock.Now, false)
	}
	if err := t.review(ctx, p, p.cursor); err != nil {
		return err
	}
	t.cursor = p.cursor
	return nil
}

// review applies the rules to the keys that have had no decision after a cursor. The others' turn comes with those.
func (t *tracker) review(ctx context.Context, p *present, through eventlog.Cursor) error {
	for _, key := range slices.SortedFunc(maps.Keys(p.decisions), events.Key.Compare) {
		d := p.decisions[key]
		if d.cursor.Sequence > through.Sequence {
			continue
		}
		if err := t.settle(ctx, episodeKey{Key: key}); err != nil {
			return err
		}
		for _, rule := range t.rules {
			if err := t.follow(ctx, rule, d); err != nil {
				return err
			}
		}
	}
	return nil
}

// withdraw ends the episodes that the rules, which have changed, would not have begun.
func (t *tracker) withdraw(ctx context.Context) error {
	for _, e := range inOrder(t.episodes) {
		var applies bool
		var err error
		if rule := t.rule(e.Rule); rule != nil && rule.firesIn(e.Alert.State) {
			applies, err = t.selects(ctx, rule, t.cursor.Fact, e.Key, e.Alert.Subject)
		}
		if err == nil {
			err = t.settle(ctx, e.episodeKey)
		}
		if err != nil {
			return err
		}
		if !applies {
			t.end(e, events.Change{}, t.clock.Now, true)
		}
	}
	return nil
}
