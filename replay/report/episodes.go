package report

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// An Episode is an unbroken time in which a cluster's last report on a policy was NonCompliant.
type Episode struct {
	// Span is the part that lies in the report's range.
	replay.Span
	// Seconds is the span's length. Without Unobserved and Unreachable it counts as the row's NonCompliant.
	Seconds     Seconds `json:"durationSeconds"`
	Unobserved  Seconds `json:"unobservedSeconds"`
	Unreachable Seconds `json:"unreachableSeconds"`
	// Messages are what the cluster said in the span, in order. There is at least one.
	Messages []Message `json:"messages"`
	// Opened may be before the range.
	Opened Boundary `json:"opened"`
	// Closed is nil if the episode lasted beyond the range.
	Closed *Boundary `json:"closed,omitempty"`
}

// A Message is a cluster's word on a violation, which holds from a fact until the next message.
type Message struct {
	Fact uint64    `json:"fact"`
	Time time.Time `json:"time"`
	Text string    `json:"text"`
}

// StateRemoved closes an [Episode] whose policy left the cluster.
const StateRemoved = "Removed"

// A Boundary is the fact that opened or closed an [Episode].
type Boundary struct {
	Fact uint64    `json:"fact"`
	Time time.Time `json:"time"`
	// State is the one that the fact led to.
	State string `json:"state"`
	// InGap is set if a listing found the change, which happened at some moment of the gap before.
	InGap bool `json:"inGap,omitzero"`
	// Pruned is set if the store no longer shows what came before, so that the episode may have opened earlier.
	Pruned bool `json:"pruned,omitzero"`
	// Correction is set if the cause is a change of rules, and none on the hub.
	Correction bool `json:"correction,omitzero"`
	// Edit is the one that disabled or deleted the policy, if that closed the episode and the log says who or what made it.
	Edit *replay.Edit `json:"edit,omitzero"`
}

func (s segment) violates() bool { return s.State == string(events.NonCompliant) }

// episodes joins the pair's NonCompliant segments.
func (c *compliance) episodes(ctx context.Context, key events.Key, p pair) (episodes []Episode, _ error) {
	for len(p) > 0 {
		if !p[0].violates() {
			p = p[1:]
			continue
		}
		n := 1
		for n < len(p) && p[n].violates() && !p[n-1].Removed {
			n++
		}
		episode := c.join(p[:n])
		if episode.Closed != nil && n < len(p) && p[n].disabled && !p[n].From.After(episode.To) {
			episode.Closed.State = StateDisabled
		}
		if episode.Closed != nil {
			if err := c.findClosingEdit(ctx, key, episode.Closed); err != nil {
				return nil, err
			}
		}
		if p[0].continues {
			if err := c.traceBack(ctx, key, &episode); err != nil {
				return nil, err
			}
		}
		c.qualify(&episode.Opened)
		episodes, p = append(episodes, episode), p[n:]
	}
	return episodes, nil
}

func (c *compliance) findClosingEdit(ctx context.Context, key events.Key, closed *Boundary) error {
	if closed.Correction || closed.State != StateDisabled && closed.State != StateRemoved {
		return nil
	}
	if c.edits == nil {
		c.edits = edits.Open(ctx, c.past)
	}
	root := products.Rules.Spec(events.ProjectionCompliance).Subjects(key)[0]
	edit := c.edits.Last(root, closed.Fact, func(e *edits.Edit) bool {
		disables := slices.ContainsFunc(e.Fields, func(f edits.FieldChange) bool { return f.Path == "spec.disabled" })
		return disables || closed.State == StateRemoved
	})
	if edit != nil && edit.By() != "" && (closed.State == StateDisabled || edit.Action == edits.Deleted) {
		closed.Edit = edit
	}
	return c.edits.Err()
}

func (c *compliance) join(run pair) Episode {
	last := run[len(run)-1]
	episode := Episode{Span: replay.Span{From: run[0].From, To: last.To}, Opened: run[0].began}
	episode.Seconds = Seconds(episode.Duration())
	for i, s := range run {
		unobserved := c.window.Gaps.Within(s.Span).Duration()
		episode.Unobserved += Seconds(unobserved)
		if s.unreachable {
			episode.Unreachable += Seconds(s.Duration() - unobserved)
		}
		if i == 0 || s.Detail != run[i-1].Detail {
			episode.Messages = append(episode.Messages, Message{s.began.Fact, s.began.Time, s.Detail})
		}
	}
	if last.ended.Fact > 0 {
		episode.Closed = &last.ended
		c.qualify(episode.Closed)
	}
	return episode
}

// traceBack finds the decisions before the range that opened an episode and gave its first message.
func (c *compliance) traceBack(ctx context.Context, key events.Key, e *Episode) error {
	message, same := &e.Messages[0], true
	for row, err := range c.past.History(ctx, query.Exactly(key).BackFrom(e.Opened.Fact)) {
		var change events.Change
		if err == nil {
			change, err = row.Change()
		}
		if err != nil {
			return err
		}
		// A correction to another state may follow at the same fact.
		if row.State != e.Opened.State {
			continue
		}
		e.Opened.Fact, e.Opened.Time, e.Opened.Correction = row.Fact, row.Time, row.Correction
		same = same && entryOf(change).Message == message.Text
		if same {
			message.Fact, message.Time = row.Fact, row.Time
		}
		if row.PreviousState != row.State {
			break
		}
	}
	return nil
}

// findListings notes the facts that ended a gap. All that changed in it is decided at those.
func (c *compliance) findListings(ctx context.Context) error {
	c.listings = map[uint64]bool{}
	for entry, err := range c.window.History(ctx, events.Filter{Entities: []events.Entity{events.EntityFreshness}, Name: string(events.ProjectionCompliance)}) {
		if err != nil {
			return err
		}
		if freshness, ok := entry.Change.Value.(*events.Freshness); ok && !freshness.Stale && !entry.Correction {
			c.listings[entry.Fact] = true
		}
	}
	return nil
}

// qualify marks a boundary whose time may be later than the change.
func (c *compliance) qualify(b *Boundary) {
	b.InGap, b.Pruned = c.listings[b.Fact], b.Fact <= c.past.Pruning.Through.Sequence
}
