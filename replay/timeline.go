package replay

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// A Segment is a span in which a key kept one state. It has no length if the state changed twice at one moment.
type Segment struct {
	Span
	State string `json:"state"`
	// Detail is that of the key's last value in the segment. It may hold a hub's text.
	Detail string `json:"detail,omitempty"`
	// Fact caused the decision that the segment begins with.
	Fact uint64 `json:"fact"`
	// Previous is the state that the key left for this one, if it did so in the window.
	Previous string `json:"previous,omitempty"`
	// Added and Removed say that the key came or went at that end of the segment.
	Added   bool `json:"added,omitzero"`
	Removed bool `json:"removed,omitzero"`
}

// A Track is one key's state over time. No segment covers a time in which the key did not exist.
type Track struct {
	events.Key
	Segments []Segment `json:"segments"`
}

// Tracks returns the states that the keys of a filter had in the window, in key order. A state
// holds from its decision to the next, through unobserved time too.
func (w *Window) Tracks(ctx context.Context, filter events.Filter) ([]Track, error) {
	segments := map[events.Key][]Segment{}
	for entry, err := range w.Decisions(ctx, filter) {
		if err != nil {
			return nil, err
		}
		segments[entry.Change.Key] = w.extend(segments[entry.Change.Key], entry)
	}
	var tracks []Track
	for _, key := range slices.SortedFunc(maps.Keys(segments), events.Key.Compare) {
		if len(segments[key]) > 0 {
			tracks = append(tracks, Track{key, segments[key]})
		}
	}
	return tracks, nil
}

func (w *Window) extend(segments []Segment, entry Entry) []Segment {
	change := entry.Change
	if n := len(segments); n > 0 && !segments[n-1].Removed {
		last := &segments[n-1]
		if change.Value != nil && change.State == last.State {
			last.Detail = change.Value.Detail()
			return segments
		}
		last.To, last.Removed = entry.Time, change.Value == nil
	}
	if change.Value == nil {
		return segments
	}
	next := Segment{Span: w.Span, State: change.State, Detail: change.Value.Detail(), Fact: entry.Fact}
	if w.Includes(entry.Decision) {
		next.From, next.Previous, next.Added = entry.Time, change.PreviousState, change.Event == events.KeyAdded
	}
	return append(segments, next)
}

// TimelineOptions say whose timeline is wanted.
type TimelineOptions struct {
	// Of is [events.EntityPlacement] or [events.EntityPolicy].
	Of events.Entity
	// Namespace is empty for a ClusterResourcePlacement.
	Namespace, Name string
	// From and To are as in [OpenWindow].
	From, To Point
}

// A Timeline is the state of one placement or policy over time.
type Timeline struct {
	Span
	// Overall is the roll-up's state. It is empty if the placement or policy did not exist in the span.
	Overall []Segment `json:"overall"`
	// Clusters are in the order of their names.
	Clusters []Track `json:"clusters"`
	// Unobserved lies over the segments: the states there are only the last ones known.
	Unobserved Gaps `json:"unobserved"`
	// Evictions are the verdicts on the placement in the span.
	Evictions []Verdict `json:"evictions"`
}

// TimelineOf returns the state of each cluster of a placement or a policy over time.
func TimelineOf(ctx context.Context, log *eventlog.Log, options TimelineOptions) (Timeline, error) {
	part, known := map[events.Entity]events.Entity{
		events.EntityPlacement: events.EntityPlacementCluster, events.EntityPolicy: events.EntityPolicyCluster,
	}[options.Of]
	if !known || options.Name == "" {
		return Timeline{}, fmt.Errorf("a timeline is of a named placement or policy, not of %s %q", options.Of, options.Name)
	}
	w, err := OpenWindow(ctx, log, options.Of.Projections()[0], options.From, options.To)
	if err != nil {
		return Timeline{}, err
	}
	tracks, err := w.Tracks(ctx, events.Filter{Entities: []events.Entity{options.Of, part}, Namespace: options.Namespace, Name: options.Name})
	if err != nil {
		return Timeline{}, err
	}
	timeline := Timeline{Span: w.Span, Unobserved: w.Unobserved()}
	for _, track := range tracks {
		switch {
		case track.Namespace != options.Namespace:
		case track.Entity == part:
			timeline.Clusters = append(timeline.Clusters, track)
		default:
			timeline.Overall = track.Segments
		}
	}
	if options.Of == events.EntityPlacement && options.Namespace == "" {
		timeline.Evictions, err = w.Verdicts(ctx)
		timeline.Evictions = slices.DeleteFunc(timeline.Evictions, func(v Verdict) bool { return v.Placement != options.Name })
	}
	return timeline, err
}

// A Verdict is the last word on one eviction request. It outlives the request, whose name may be used again.
type Verdict struct {
	Name string `json:"name"`
	events.Eviction
}

// Verdicts returns the eviction requests that were decided in the window, in that order, each with
// what had become of it by the window's end.
func (w *Window) Verdicts(ctx context.Context) ([]Verdict, error) {
	query := Query{Filter: events.Filter{Entities: []events.Entity{events.EntityEviction}}, From: w.from, To: AtFact(w.through)}
	verdicts, err := Verdicts(query.read(ctx, w.log.Hub(), events.ProjectionEviction))
	return slices.DeleteFunc(verdicts, func(v Verdict) bool { return !w.Includes(decidedAt(v.DecidedFact, v.DecidedAt)) }), err
}

func decidedAt(fact uint64, at time.Time) events.Decision {
	return events.Decision{Origin: events.Origin{Fact: fact, Time: at}}
}

// Verdicts returns the last word on each eviction request that some decisions are about.
func Verdicts(history iter.Seq2[Entry, error]) ([]Verdict, error) {
	var verdicts []Verdict
	byRequest := map[uint64]int{}
	for entry, err := range history {
		if err != nil {
			return nil, err
		}
		eviction, ok := entry.Change.Value.(*events.Eviction)
		if !ok {
			continue
		}
		if i, known := byRequest[eviction.RequestFact]; known {
			verdicts[i].Eviction = *eviction
			continue
		}
		byRequest[eviction.RequestFact] = len(verdicts)
		verdicts = append(verdicts, Verdict{entry.Change.Name, *eviction})
	}
	return verdicts, nil
}
