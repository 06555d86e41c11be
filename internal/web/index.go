package web

import (
	"context"
	"errors"
	"slices"
	"time"
	"unique"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/semaphore"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// charted are the entities that timelines show.
var charted = []events.Entity{events.EntityPlacement, events.EntityPlacementCluster, events.EntityPolicy, events.EntityPolicyCluster}

// An index holds each change of state of one projection's charted keys. It answers as
// [replay.Window.Tracks] does, without details, and without reading a week's decisions for each timeline.
type index struct {
	// turn guards the rest.
	turn *semaphore.Weighted
	// capacity is the number of transitions above which the older ones are forgotten.
	capacity int

	cursor      eventlog.Cursor
	transitions map[events.Key][]transition
	size        int
	// horizon is the time up to which only each key's last transition is kept.
	horizon time.Time
}

type transition struct {
	fact uint64
	time time.Time
	// state is empty for a removal.
	state unique.Handle[string]
}

func newIndex(capacity int) *index {
	return &index{turn: semaphore.NewWeighted(1), capacity: capacity, transitions: map[events.Key][]transition{}}
}

// maxBacklog spares a process minutes of reading, most of which the index would forget.
const maxBacklog = 200_000

var errTooLong = errors.New("the stream is too far ahead of the index")

// catchUp reads to the stream's end. What it has read when it fails is kept.
func (x *index) catchUp(ctx context.Context, hub *eventlog.Hub, projection events.Projection) error {
	stream, err := hub.Decisions(ctx, projection)
	if err != nil {
		return err
	}
	tail, err := stream.Tail(ctx)
	if err == nil {
		err = x.checkCursor(ctx, stream)
	}
	if err != nil {
		return err
	}
	if tail.Sequence-x.cursor.Sequence > maxBacklog {
		return errTooLong
	}
	// The server is several times slower with filters than without.
	for decision, err := range stream.Read(ctx, x.cursor.Sequence, tail.Sequence) {
		if err == nil {
			err = x.add(decision)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// checkCursor empties the index if its stream was rebuilt, replaced or pruned past it.
func (x *index) checkCursor(ctx context.Context, stream *eventlog.Decisions) error {
	if x.cursor.Sequence == 0 {
		return nil
	}
	last, err := stream.At(ctx, x.cursor.Sequence)
	if _, missing := errors.AsType[*eventlog.DecisionError](err); err != nil && !missing {
		return err
	}
	if last.Cursor() != x.cursor {
		x.cursor, x.transitions, x.size, x.horizon = eventlog.Cursor{}, map[events.Key][]transition{}, 0, time.Time{}
	}
	return nil
}

func (x *index) add(decision eventlog.StoredDecision) error {
	// Leaving the value out saves most of the decoding.
	var change struct {
		events.Key
		State string `json:"state"`
	}
	if err := json.Unmarshal(decision.Data, &change); err != nil {
		return err
	}
	x.cursor = decision.Cursor()
	known, state := x.transitions[change.Key], unique.Make(change.State)
	if !slices.Contains(charted, change.Entity) || len(known) > 0 && known[len(known)-1].state == state {
		return nil
	}
	x.transitions[change.Key] = append(known, transition{decision.Fact, decision.Time, state})
	// Each key keeps a transition, so those do not count.
	if x.size++; x.size-len(x.transitions) > x.capacity {
		x.forgetOlderHalf()
	}
	return nil
}

func (x *index) forgetOlderHalf() {
	var times []time.Time
	for _, known := range x.transitions {
		for _, t := range known[1:] {
			times = append(times, t.time)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	x.horizon, x.size = times[len(times)/2], 0
	for key, known := range x.transitions {
		for len(known) > 1 && !known[1].time.After(x.horizon) {
			known = known[1:]
		}
		if len(known) == 1 && known[0].state.Value() == "" {
			delete(x.transitions, key)
		} else {
			x.transitions[key], x.size = slices.Clone(known), x.size+len(known)
		}
	}
}

// tracks returns the tracks of a window that ends with a fact, unless it starts in the forgotten past.
func (x *index) tracks(w *replay.Window, through uint64, filter events.Filter) (tracks []replay.Track, known bool) {
	if !x.horizon.IsZero() && !w.From.After(x.horizon) {
		return nil, false
	}
	for key, transitions := range x.transitions {
		// The filter names no projection, so any will do.
		if !filter.Matches("", key) {
			continue
		}
		if segments := segmentsOf(w, through, transitions); len(segments) > 0 {
			tracks = append(tracks, replay.Track{Key: key, Segments: segments})
		}
	}
	slices.SortFunc(tracks, func(a, b replay.Track) int { return a.Compare(b.Key) })
	return tracks, true
}

func segmentsOf(w *replay.Window, through uint64, transitions []transition) (segments []replay.Segment) {
	for _, t := range transitions {
		if t.fact > through {
			break
		}
		next := replay.Segment{Span: w.Span, State: t.state.Value(), Fact: t.fact}
		if w.Includes(events.Decision{Origin: events.Origin{Fact: t.fact, Time: t.time}}) {
			next.From = t.time
		} else {
			segments = segments[:0]
		}
		if n := len(segments); n > 0 && !segments[n-1].Removed {
			segments[n-1].To, segments[n-1].Removed = t.time, next.State == ""
		}
		if next.State != "" {
			segments = append(segments, next)
		}
	}
	return segments
}
