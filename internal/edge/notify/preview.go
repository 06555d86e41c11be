package notify

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A Preview is what a receiver would have been sent in a period.
type Preview struct {
	Receiver string `json:"receiver"`
	replay.Span
	// Notifications are in the order of their times.
	Notifications []Notification `json:"notifications"`
	Read          []Reading      `json:"projections"`
}

// A Reading is a projection that the rules read, and the parts of the period in which it was not observed.
type Reading struct {
	Projection events.Projection `json:"projection"`
	Unobserved replay.Gaps       `json:"unobserved"`
}

// hindsight is the world of a preview, in which imported history counts as if a bridge had recorded it.
type hindsight struct{ facts }

func (*hindsight) live(context.Context, uint64, time.Time) (bool, error) { return true, nil }
func (*hindsight) settle(context.Context, episodeKey) error              { return nil }

// Preview plays a period's decisions through a receiver's rules. It sends and stores nothing.
func (c *Config) Preview(ctx context.Context, r *Receiver, log *eventlog.Log, from, to replay.Point) (Preview, error) {
	preview := Preview{Receiver: r.Name}
	for _, projection := range events.Projections() {
		rules := r.rulesFor(log.Hub().Name(), projection)
		if len(rules) == 0 {
			continue
		}
		window, err := replay.OpenWindow(ctx, log, projection, from, to)
		if err != nil {
			return preview, err
		}
		t := newTracker(&hindsight{facts{log: log}}, log.Hub().Name(), rules)
		longer, err := replay.OpenWindow(ctx, log, projection, leadIn(window, rules), to)
		if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
			longer, err = replay.OpenWindow(ctx, log, projection, replay.Point{}, to)
		}
		if err == nil {
			err = t.play(ctx, longer)
		}
		if err != nil {
			return preview, err
		}
		for _, n := range t.outbox {
			if !n.Time.Before(window.From) {
				preview.Notifications = append(preview.Notifications, n.completed(c.Page))
			}
		}
		preview.Span, preview.Read = window.Span, append(preview.Read, Reading{projection, window.Unobserved()})
	}
	slices.SortStableFunc(preview.Notifications, func(a, b Notification) int { return a.Time.Compare(b.Time) })
	return preview, nil
}

// leadIn precedes a window by as much observed time as any rule waits, so that what falls due in it is seen to begin.
func leadIn(window *replay.Window, rules []*Rule) replay.Point {
	start := window.From.Add(-slices.MaxFunc(rules, func(a, b *Rule) int { return cmp.Compare(a.duration, b.duration) }).duration)
	for _, gap := range slices.Backward(window.Gaps) {
		switch {
		case gap.From.After(window.From) || gap.To.Before(start):
		case gap.From.IsZero():
			return replay.Point{}
		default:
			start = start.Add(-gap.Within(replay.Span{To: window.From}).Duration())
		}
	}
	return replay.AtTime(start)
}

// play takes the state before a window as the present, and then the window's decisions.
func (t *tracker) play(ctx context.Context, window *replay.Window) error {
	filter := events.Filter{Entities: []events.Entity{events.EntityFreshness}}
	for _, rule := range t.rules {
		filter.Entities = append(filter.Entities, rule.entity)
	}
	before := newPresent(window.From)
	begin := sync.OnceValue(func() error { return t.skipTo(ctx, before) })
	for entry, err := range window.Decisions(ctx, filter) {
		if err != nil {
			return err
		}
		d := decision{Origin: entry.Origin, Change: entry.Change, cursor: entry.Cursor()}
		if !window.Includes(entry.Decision) {
			before.add(t.rules, d)
			if d.cursor.Sequence > before.cursor.Sequence {
				before.cursor = d.cursor
			}
		} else if err := cmp.Or(begin(), t.take(ctx, d)); err != nil {
			return err
		}
	}
	// A gap that the window ends in may be told of only after it.
	end := window.To
	if gap, unobserved := window.Gaps.Around(end); unobserved {
		end = gap.From
	}
	_, last := window.Facts()
	return cmp.Or(begin(), t.pass(ctx, last, end))
}
