package replay

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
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
	var (
		tracks []Track
		// latest is the last value of the last segment, which is decoded only once that has ended.
		latest query.Row
	)
	describe := func() error {
		change, err := latest.Change()
		if change.Value != nil {
			segments := tracks[len(tracks)-1].Segments
			segments[len(segments)-1].Detail = change.Value.Detail()
		}
		return err
	}
	for row, err := range w.past.Tracks(ctx, w.selection(filter)) {
		continues := row.Key == latest.Key && row.State == latest.State
		if err == nil && !continues {
			err = describe()
			tracks = w.extend(tracks, row)
		}
		if err != nil {
			return nil, err
		}
		latest = row
	}
	return tracks, describe()
}

// extend takes a key's next change of state.
func (w *Window) extend(tracks []Track, row query.Row) []Track {
	if len(tracks) == 0 || tracks[len(tracks)-1].Key != row.Key {
		if row.Event == events.KeyRemoved {
			return tracks
		}
		tracks = append(tracks, Track{Key: row.Key})
	}
	track := &tracks[len(tracks)-1]
	if n := len(track.Segments); n > 0 && !track.Segments[n-1].Removed {
		track.Segments[n-1].To, track.Segments[n-1].Removed = row.Time, row.Event == events.KeyRemoved
	}
	if row.Event == events.KeyRemoved {
		return tracks
	}
	next := Segment{Span: w.Span, State: row.State, Fact: row.Fact}
	if row.Fact > w.after {
		next.From, next.Previous, next.Added = row.Time, row.PreviousState, row.Event == events.KeyAdded
	}
	track.Segments = append(track.Segments, next)
	return tracks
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
	if err := w.past.Check(events.ProjectionEviction); err != nil {
		return nil, err
	}
	selection := query.Selection{Filter: events.Filter{Entities: []events.Entity{events.EntityEviction}}, After: w.after, Through: w.through}
	verdicts, err := Verdicts(flow.Map(w.past.History(ctx, selection), entryOf))
	return slices.DeleteFunc(verdicts, func(v Verdict) bool { return v.DecidedFact <= w.after }), err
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
