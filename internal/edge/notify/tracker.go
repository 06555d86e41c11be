package notify

import (
	"context"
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
	// settle comes before each step, and is told which key that concerns, under one rule or with none under all.
	// The tracker is whole then, and may be drained.
	settle(ctx context.Context, next episodeKey) error
}

// A decision is a stored one with its content.
type decision struct {
	events.Origin
	events.Change
	cursor eventlog.Cursor
	// found is zero for news. For a decision of the present state, it is when that was read.
	found time.Time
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

	// outbox and touched are what has been gathered since the last drain, and told has what settle may be asked of the outbox.
	outbox  []Notification
	touched map[episodeKey]*episode
	told    map[episodeKey]bool
}

func newTracker(w world, hub string, rules []*Rule) *tracker {
	return &tracker{
		world: w, hub: hub, rules: rules,
		episodes: map[episodeKey]*episode{}, touched: map[episodeKey]*episode{}, told: map[episodeKey]bool{},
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
		err = t.settle(ctx, episodeKey{Key: d.Key})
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
			err = t.follow(ctx, rule, d)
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
		if err := t.settle(ctx, e.episodeKey); err != nil {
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
	t.outbox, t.told[episodeKey{n.Rule, key}], t.told[episodeKey{Key: key}] = append(t.outbox, n), true, true
}
