package notify

import (
	"container/heap"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// follow begins, continues or ends a key's episode.
func (t *tracker) follow(ctx context.Context, rule *Rule, d decision) error {
	switch e := t.episodes[episodeKey{rule.Name, d.Key}]; {
	case e == nil && rule.firesIn(d.State):
		return t.begin(ctx, rule, d)
	case e == nil:
	case rule.firesIn(d.State):
		t.update(e, d, d.State, detailOf(d.Change))
	case e.Fired && unseen(d.Change):
		t.update(e, d, e.Alert.State, strings.TrimSpace("This is as last known, since the state is Unknown now. "+detailOf(d.Change)))
	case unseen(d.Change):
		t.pause(e)
	default:
		t.end(e, d.Change, d.Time, false)
	}
	return nil
}

func (t *tracker) update(e *episode, d decision, state, detail string) {
	switch {
	case e.Muted && !d.Correction:
		e.Muted, e.Paused, e.Start = false, false, t.clock.countAt(d.Time)
	case e.Paused:
		e.Paused, e.Start = false, e.Start+t.clock.Observed-e.PausedAt
	case e.Alert.State == state && e.Alert.Detail == detail:
		return
	}
	e.Alert.State, e.Alert.Detail, t.touched[e.episodeKey] = state, detail, e
	t.put(e)
}

func (t *tracker) pause(e *episode) {
	if !e.Paused {
		e.Paused, e.PausedAt, t.touched[e.episodeKey] = true, t.clock.Observed, e
		t.queue.remove(e)
	}
}

func (t *tracker) begin(ctx context.Context, rule *Rule, d decision) error {
	if selected, err := t.selects(ctx, rule, d.Fact, d.Key, subjectOf(d.Change)); !selected {
		return err
	}
	e := &episode{episodeKey: episodeKey{rule.Name, d.Key}, Alert: t.notification(rule, Firing, d), Start: t.clock.countAt(d.Time)}
	e.Alert.Episode = e.Alert.ID
	if !d.found.IsZero() {
		// A rule that comes back finds the same decision again, and its firing must not pass for a repeat.
		e.Alert.Episode = uuid.NewSHA1(e.Alert.ID, []byte(d.found.String()))
	}
	e.Alert.ID = uuid.NewSHA1(e.Alert.Episode, []byte(Firing))
	e.Alert.OrEarlier = e.Alert.OrEarlier || rule.firesIn(d.PreviousState) || !d.found.IsZero() && d.Event == events.KeyAdded
	var err error
	if d.Correction && d.found.IsZero() {
		// A stream that was rebuilt long ago also begins with corrections. Those are history like any other.
		e.Muted, err = t.live(ctx, d.Fact, d.Time)
	}
	t.put(e)
	t.touched[e.episodeKey] = e
	return err
}

// put takes in an episode that is new or has changed.
func (t *tracker) put(e *episode) {
	t.episodes[e.episodeKey] = e
	if rule := t.rule(e.Rule); rule != nil && !e.Fired && !e.Muted && !e.Paused && e.place == 0 {
		e.due = e.Start + int64(rule.duration)
		heap.Push(&t.queue, e)
	}
}

func (t *tracker) rule(name string) *Rule {
	if i := slices.IndexFunc(t.rules, func(rule *Rule) bool { return rule.Name == name }); i >= 0 {
		return t.rules[i]
	}
	return nil
}

// end tells of a recovery whatever has brought it, since that pages nobody.
func (t *tracker) end(e *episode, change events.Change, at time.Time, withdrawn bool) {
	delete(t.episodes, e.episodeKey)
	t.queue.remove(e)
	t.touched[e.episodeKey] = &episode{episodeKey: e.episodeKey, Ended: true}
	if !e.Fired {
		return
	}
	t.fired--
	n := e.Alert
	n.ID, n.Status, n.Time, n.Withdrawn = uuid.NewSHA1(n.Episode, []byte(Resolved)), Resolved, at, withdrawn
	if !withdrawn {
		n.State, n.PreviousState, n.Detail = change.State, n.State, detailOf(change)
	}
	t.tell(e.Key, n)
}
