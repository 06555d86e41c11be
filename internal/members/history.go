package members

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// What says what happened to a cluster.
type What string

// What can happen to a cluster. Any other is the [product.Health] that it fell into.
const (
	// Found is a cluster that was there when the log first looked. It may have joined long before.
	Found What = "Found"
	// Registered is a new one that has yet to report.
	Registered What = "Registered"
	Joined     What = "Joined"
	Returned   What = "Returned"
	Recovered  What = "Recovered"
	Relabelled What = "Relabelled"
	Tainted    What = "Tainted"
	Untainted  What = "Untainted"
	Left       What = "Left"
	// Gained and Lost are a placement, a policy or the like coming to the cluster and leaving it.
	Gained What = "Gained"
	Lost   What = "Lost"
)

// An Event is one line of a cluster's history.
type Event struct {
	fold.Citation
	Cluster string `json:"cluster"`
	What    What   `json:"what"`
	// Kind is that of the object which changed, unless the event is Gained or Lost.
	Kind   events.Kind `json:"kind,omitempty"`
	Detail string      `json:"detail,omitempty"`
	// Effects are what the rules decided because of this very fact.
	Effects []string `json:"effects,omitempty"`
	// Cause is set for what was gained or lost because of an earlier event.
	Cause *Cause `json:"cause,omitzero"`
}

// A Cause points at an event.
type Cause struct {
	Fact uint64 `json:"fact"`
	What What   `json:"what"`
	// Probable is set if only their order and nearness in time link the two.
	Probable bool `json:"probable,omitzero"`
}

// Sentences says all that the event holds beyond its time and what it is.
func (e Event) Sentences() string {
	all := append([]string{e.Detail}, e.Effects...)
	if c := e.Cause; c != nil && c.Probable {
		all = append(all, fmt.Sprintf("Probably because of fact %d (%s).", c.Fact, c.What))
	} else if c != nil {
		all = append(all, fmt.Sprintf("Because of fact %d (%s).", c.Fact, c.What))
	}
	if e.Seen == fold.Inferred {
		all = append(all, "It happened earlier, unobserved.")
	}
	return strings.TrimSpace(strings.Join(all, " "))
}

// History returns all that happened to a cluster up to a fact, the oldest first, or [ErrNotFound].
func History(ctx context.Context, past *query.Past, name string, through uint64) ([]Event, error) {
	sightings, err := past.Sightings(ctx, through)
	if err != nil {
		return nil, err
	}
	var history []Event
	for _, kind := range Kinds() {
		own, err := changesOf(ctx, past, sightings, events.Ref{Kind: kind, Name: name}, through)
		if err != nil {
			return nil, err
		}
		history = append(history, own...)
	}
	if len(history) == 0 {
		return nil, fmt.Errorf("%q: up to fact %d, %w", name, through, ErrNotFound)
	}
	byFact := func(a, b Event) int { return cmp.Compare(a.Fact, b.Fact) }
	slices.SortStableFunc(history, byFact)
	moves, err := (&tracer{past: past, sightings: sightings, own: history, through: through}).trace(ctx, name)
	history = append(history, moves...)
	slices.SortStableFunc(history, byFact)
	return history, err
}

// From drops the events before a point.
func From(history []Event, from replay.Point) []Event {
	firstFact, _ := from.Fact()
	firstTime, _ := from.Time()
	return slices.DeleteFunc(history, func(e Event) bool { return e.Fact < firstFact || e.Time.Before(firstTime) })
}

// changesOf returns the events in the facts about one object.
func changesOf(ctx context.Context, past *query.Past, sightings query.Sightings, ref events.Ref, through uint64) (history []Event, _ error) {
	var before *Registration
	for v, err := range flow.Map(query.Sorted(past.Facts(ctx, query.FactsAbout(ref, through)), slices.Reverse), sightings.Version) {
		if err != nil {
			return nil, err
		}
		if v.Fact <= past.Pruning.Through.Sequence {
			// A prune keeps the first fact and the last, and nothing of what happened between them.
			history, before, v.Seen = nil, nil, ""
		}
		note := func(what What, detail string) {
			history = append(history, Event{Citation: v.Citation, Cluster: ref.Name, What: what, Kind: ref.Kind, Detail: detail})
		}
		if v.Deleted() {
			note(Left, "")
			before = nil
			continue
		}
		now := register(v)
		switch {
		case before == nil:
			note(arrival(v, now), strings.TrimSpace(now.Why+" "+now.Marks()))
		case now.Health == product.Malformed:
			now.Labels, now.Taints = before.Labels, before.Taints
			fallthrough
		default:
			compare(*before, now, note)
		}
		before = &now
	}
	return history, nil
}

func arrival(v fold.Version, now Registration) What {
	switch {
	case v.Seen == fold.Listed || v.Seen == "" || v.Change != events.ObjectAdded:
		return Found
	case now.Health == product.Healthy:
		return Joined
	}
	return Registered
}

func compare(before, now Registration, note func(What, string)) {
	switch {
	case now.Health == before.Health:
	case now.Health == product.Lapsed && !now.LastHeartbeat.IsZero():
		note(What(now.Health), "Its last heartbeat is dated "+fold.Stamp(now.LastHeartbeat)+".")
	case now.Health != product.Healthy:
		note(What(now.Health), now.Why)
	case before.Health == product.Lapsed:
		note(Returned, "")
	case before.Health == product.Joining || before.Health == product.Leaving:
		note(Joined, "")
	default:
		note(Recovered, "")
	}
	if changes := labelChanges(before.Labels, now.Labels); len(changes) > 0 {
		note(Relabelled, strings.Join(changes, ", ")+".")
	}
	if added := without(now.Taints, before.Taints); len(added) > 0 {
		note(Tainted, strings.Join(added, ", ")+".")
	}
	if removed := without(before.Taints, now.Taints); len(removed) > 0 {
		note(Untainted, strings.Join(removed, ", ")+".")
	}
}

func labelChanges(before, now map[string]string) (changes []string) {
	for _, key := range slices.Sorted(maps.Keys(now)) {
		if old, had := before[key]; !had {
			changes = append(changes, fmt.Sprintf("%s=%s added", key, now[key]))
		} else if old != now[key] {
			changes = append(changes, fmt.Sprintf("%s: %s -> %s", key, old, now[key]))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if _, has := now[key]; !has {
			changes = append(changes, fmt.Sprintf("%s=%s removed", key, before[key]))
		}
	}
	return changes
}

func without(all, others []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(one string) bool { return slices.Contains(others, one) })
}

// LabelList returns the labels in order, each as KEY=VALUE.
func (r Registration) LabelList() (labels []string) {
	for _, key := range slices.Sorted(maps.Keys(r.Labels)) {
		labels = append(labels, key+"="+r.Labels[key])
	}
	return labels
}

// Marks gives the labels and the taints in a sentence each, if there are any.
func (r Registration) Marks() (text string) {
	if len(r.Labels) > 0 {
		text = "Labels: " + strings.Join(r.LabelList(), ", ") + ". "
	}
	if len(r.Taints) > 0 {
		text += "Taints: " + strings.Join(r.Taints, ", ") + "."
	}
	return strings.TrimSpace(text)
}
