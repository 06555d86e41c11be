package notify

import (
	"container/heap"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A world is all that a tracker needs besides the decisions.
type world interface {
	// live reports whether a fact at a time is news from a running bridge, and not history.
	live(ctx context.Context, fact uint64, at time.Time) (bool, error)
	// labels returns an object's, as of a fact or later.
	labels(ctx context.Context, fact uint64, kind events.Entity, namespace, name string) (labels.Set, error)
	// settle comes before each step, and is told which key that concerns. The tracker is whole then, and may be drained.
	settle(ctx context.Context, next events.Key) error
}

// A decision is a stored one with its content.
type decision struct {
	events.Origin
	events.Change
	cursor eventlog.Cursor
}

// A tracker turns one projection's decisions into one receiver's notifications. It does no I/O and reads no clock.
// After an error it is of no more use.
type tracker struct {
	world
	hub   string
	rules []*Rule

	// cursor is the last decision taken.
	cursor   eventlog.Cursor
	clock    clock
	episodes map[episodeKey]*episode
	queue    queue
	fired    int

	// outbox and touched are what has been gathered since the last drain, and told has the keys of the outbox.
	outbox  []Notification
	touched map[episodeKey]*episode
	told    map[events.Key]bool
}

func newTracker(w world, hub string, rules []*Rule) *tracker {
	return &tracker{
		world: w, hub: hub, rules: rules,
		episodes: map[episodeKey]*episode{}, touched: map[episodeKey]*episode{}, told: map[events.Key]bool{},
	}
}

func (t *tracker) drain() (outbox []Notification, touched []*episode) {
	outbox, touched, t.outbox = t.outbox, inOrder(t.touched), nil
	clear(t.touched)
	clear(t.told)
	return outbox, touched
}

// take deals with the next decision.
func (t *tracker) take(ctx context.Context, d decision) error {
	freshness, isFreshness := d.Value.(*events.Freshness)
	var err error
	if !isFreshness {
		err = t.pass(ctx, d.Fact, d.Time)
	} else if freshness.Stale {
		// The fact that tells of a gap does not vouch for the time before it.
		err = t.pass(ctx, d.Fact-1, freshness.Since)
	}
	if err == nil {
		err = t.settle(ctx, d.Key)
	}
	if err != nil {
		return err
	}
	t.cursor = d.cursor
	if isFreshness {
		t.clock.take(freshness)
	}
	for _, rule := range t.rules {
		if rule.hasEpisodes() {
			err = t.follow(ctx, rule, d, time.Time{})
		} else {
			err = t.tellOfChange(ctx, rule, d)
		}
		if err != nil {
			return err
		}
	}
	return t.pass(ctx, d.Fact, d.Time)
}

// pass lets time go by up to a fact. Only news fires what is then due.
func (t *tracker) pass(ctx context.Context, fact uint64, to time.Time) error {
	t.clock.advance(to)
	if !t.hasDue() {
		return nil
	}
	if live, err := t.live(ctx, fact, to); !live {
		return err
	}
	for t.hasDue() {
		e := t.queue[0]
		if err := t.settle(ctx, e.Key); err != nil {
			return err
		}
		t.queue.remove(e)
		e.Fired, e.Alert.Time = true, t.clock.timeOf(e.due)
		t.fired++
		t.touched[e.episodeKey] = e
		t.tell(e.Key, e.Alert)
	}
	return nil
}

func (t *tracker) hasDue() bool {
	return !t.clock.Stale && len(t.queue) > 0 && t.queue[0].due <= t.clock.Observed
}

// follow begins, continues or ends a key's episode. found is zero unless the decision is one of the present state, read at that time.
func (t *tracker) follow(ctx context.Context, rule *Rule, d decision, found time.Time) error {
	switch e := t.episodes[episodeKey{rule.Name, d.Key}]; {
	case e == nil && rule.firesIn(d.State):
		return t.begin(ctx, rule, d, found)
	case e == nil:
	case rule.firesIn(d.State):
		t.update(e, d, d.State, detailOf(d.Change))
	case e.Fired && unseen(d.Change):
		t.update(e, d, e.Alert.State, strings.TrimSpace("This is as last known, since the state is Unknown now. "+detailOf(d.Change)))
	default:
		t.end(e, d.Change, d.Time, false)
	}
	return nil
}

func (t *tracker) update(e *episode, d decision, state, detail string) {
	if e.Muted && !d.Correction {
		e.Muted, e.Start = false, t.clock.countAt(d.Time)
	} else if e.Alert.State == state && e.Alert.Detail == detail {
		return
	}
	e.Alert.State, e.Alert.Detail, t.touched[e.episodeKey] = state, detail, e
	t.put(e)
}

func (t *tracker) begin(ctx context.Context, rule *Rule, d decision, found time.Time) error {
	if selected, err := t.selects(ctx, rule, d.Fact, d.Key, subjectOf(d.Change)); !selected {
		return err
	}
	e := &episode{episodeKey: episodeKey{rule.Name, d.Key}, Alert: t.notification(rule, Firing, d), Start: t.clock.countAt(d.Time), Muted: d.Correction}
	e.Alert.Episode = e.Alert.ID
	if !found.IsZero() {
		// A rule that comes back finds the same decision again, and its firing must not pass for a repeat.
		e.Alert.Episode = uuid.NewSHA1(e.Alert.ID, []byte(found.String()))
	}
	e.Alert.ID = uuid.NewSHA1(e.Alert.Episode, []byte(Firing))
	e.Alert.OrEarlier = e.Alert.OrEarlier || rule.firesIn(d.PreviousState) || !found.IsZero() && d.Event == events.KeyAdded
	t.put(e)
	t.touched[e.episodeKey] = e
	return nil
}

// put takes in an episode that is new or has changed.
func (t *tracker) put(e *episode) {
	t.episodes[e.episodeKey] = e
	if rule := t.rule(e.Rule); rule != nil && !e.Fired && !e.Muted && e.place == 0 {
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

func (t *tracker) tellOfChange(ctx context.Context, rule *Rule, d decision) error {
	firstListing := t.clock.Stale && t.clock.Resumed.IsZero()
	if d.State == d.PreviousState || d.Correction || firstListing {
		return nil
	}
	news, err := t.selects(ctx, rule, d.Fact, d.Key, subjectOf(d.Change))
	if news {
		news, err = t.live(ctx, d.Fact, d.Time)
	}
	if news {
		t.tell(d.Key, t.notification(rule, Changed, d))
	}
	return err
}

func (t *tracker) selects(ctx context.Context, rule *Rule, fact uint64, key events.Key, s Subject) (bool, error) {
	if !rule.names(key) {
		return false, nil
	}
	if !rule.selector.Empty() {
		if set, err := t.labels(ctx, fact, s.Kind, s.Namespace, s.Name); err != nil || !rule.selector.Matches(set) {
			return false, err
		}
	}
	if rule.clusterSelector.Empty() {
		return true, nil
	}
	set, err := t.labels(ctx, fact, events.AboutCluster, "", s.Cluster)
	return err == nil && rule.clusterSelector.Matches(set), err
}

func (t *tracker) notification(rule *Rule, status Status, d decision) Notification {
	return Notification{
		ID: uuid.NewSHA1(d.ID(), []byte(rule.Name)), Status: status, Rule: rule.Name, Severity: rule.Severity, Hub: t.hub, Log: d.Log,
		Subject: subjectOf(d.Change), State: d.State, PreviousState: d.PreviousState, Detail: detailOf(d.Change),
		Since: d.Time, OrEarlier: t.clock.Stale || d.Correction || !d.Time.After(t.clock.Resumed), Time: d.Time,
	}
}

func (t *tracker) tell(key events.Key, n Notification) {
	t.outbox, t.told[key] = append(t.outbox, n), true
}
