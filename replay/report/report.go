// Package report adds a hub's stored decisions up over a range of time: compliance, evictions and
// rollouts. A key's state holds from its decision to the next, and unobserved time is kept apart.
package report

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// Options bound a report. Both ends are included.
type Options struct {
	// The zero value of From is the oldest fact, and that of To the newest.
	From, To replay.Point
	// Clusters, unless empty, are the only ones to report on.
	Clusters []string
}

// A Header says what a report covers.
type Header struct {
	Hub string `json:"hub"`
	replay.Span
	// Head is the last fact of the log that the report was made from.
	Head events.Position `json:"head"`
	// DecidedThrough is the last fact whose decisions are stored. It is not before the range's end.
	DecidedThrough uint64 `json:"decidedThrough"`
	// Unproved is set if that rests only on an earlier release's word, so that a loss at the stream's end would not show.
	Unproved bool `json:"unproved,omitzero"`
	// EarlierRules are the versions before this release's that decided in the range. It cannot check their decisions.
	EarlierRules []int `json:"earlierRules,omitempty"`
	// Unobserved are the parts of the range in which the hub was not observed.
	Unobserved replay.Gaps `json:"unobserved"`
	// Unseen are the kinds that imported files left out at some time in the range. Rows may be missing for that.
	Unseen []events.Kind `json:"unseen,omitempty"`
	// Upgrades are the changes of rules since the range began, even after its end. What precedes one is
	// counted as the older rules decided it.
	Upgrades []Upgrade `json:"upgrades,omitempty"`
}

// An Upgrade is where the decisions that a report adds up pass to a new version of their rules.
type Upgrade struct {
	events.RulesChange
	// Fact and Time are those of the last decision under the older rules.
	Fact uint64    `json:"fact"`
	Time time.Time `json:"time"`
}

// open bounds a report on one projection's decisions.
// The context that it returns has the past that the report is made from.
func (o Options) open(ctx context.Context, log *eventlog.Log, projection events.Projection) (context.Context, *replay.Window, Header, error) {
	ctx, past, err := query.Of(ctx, log)
	var w *replay.Window
	if err == nil {
		w, err = replay.OpenWindow(ctx, log, projection, o.From, o.To)
	}
	if err != nil {
		return ctx, nil, Header{}, err
	}
	before, _ := w.Facts()
	header := Header{
		Hub: log.Hub().Name(), Span: w.Span, Head: w.Head, Unobserved: w.Unobserved(),
		DecidedThrough: past.Decided(projection), Unproved: past.Streams[projection].Unproved, EarlierRules: past.Earlier(projection, before),
	}
	if header.Unseen, err = unseenIn(ctx, w, projection); err != nil {
		return ctx, nil, Header{}, err
	}
	header.Upgrades, err = upgradesSince(ctx, log, w, projection)
	return ctx, w, header, err
}

func unseenIn(ctx context.Context, w *replay.Window, projection events.Projection) (kinds []events.Kind, _ error) {
	for entry, err := range w.Decisions(ctx, events.Filter{Entities: []events.Entity{events.EntityFreshness}, Name: string(projection)}) {
		if err != nil {
			return nil, err
		}
		if freshness, ok := entry.Change.Value.(*events.Freshness); ok {
			kinds = append(kinds, freshness.Unseen...)
		}
	}
	slices.Sort(kinds)
	return slices.Compact(kinds), nil
}

func upgradesSince(ctx context.Context, log *eventlog.Log, w *replay.Window, projection events.Projection) (upgrades []Upgrade, _ error) {
	markers := events.Filter{Projections: []events.Projection{projection}, Entities: []events.Entity{events.EntityRules}, Name: string(projection)}
	for entry, err := range replay.History(ctx, log.Hub(), replay.Query{Filter: markers}) {
		if err != nil {
			return nil, err
		}
		if change, ok := entry.Change.Value.(*events.RulesChange); ok && entry.Time.After(w.From) {
			upgrades = append(upgrades, Upgrade{*change, entry.Fact, entry.Time})
		}
	}
	return upgrades, nil
}

// Seconds is a duration that JSON shows as a number of seconds, with every nanosecond.
type Seconds time.Duration

// String writes the number of seconds in decimal, without an exponent.
func (s Seconds) String() string {
	text := fmt.Sprintf("%d.%09d", s/Seconds(time.Second), s%Seconds(time.Second))
	return strings.TrimSuffix(strings.TrimRight(text, "0"), ".")
}

// MarshalJSON implements [json.Marshaler].
func (s Seconds) MarshalJSON() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Seconds) UnmarshalJSON(data []byte) error {
	duration, err := time.ParseDuration(string(data) + "s")
	*s = Seconds(duration)
	return err
}

func (o Options) wants(cluster string) bool {
	return len(o.Clusters) == 0 || slices.Contains(o.Clusters, cluster)
}

func nameOf(key events.Key) events.NamespacedName {
	return events.NamespacedName{Namespace: key.Namespace, Name: key.Name}
}

// createdAt returns when the last of the objects that a key needs at a fact was created, or zero.
func createdAt(ctx context.Context, log *eventlog.Log, projection events.Projection, key events.Key, fact uint64) (last time.Time, _ error) {
	for _, ref := range products.Rules.Spec(projection).Subjects(key) {
		object, err := query.In(ctx, log.Hub()).Object(ctx, ref, fact)
		if err != nil {
			return last, err
		}
		if object != nil && object.View != nil && object.View.Meta().Metadata.CreationTimestamp.After(last) {
			last = object.View.Meta().Metadata.CreationTimestamp
		}
	}
	return last, nil
}
