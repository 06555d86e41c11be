package web

import (
	"context"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

// resolution is how many slices of a timeline are told apart. It bounds a row's size however often its state flips.
const resolution = 400

type segment struct {
	replay.Span
	State   string `json:"state"`
	Step    string `json:"step,omitempty" jsonschema_description:"In a fine timeline, the condition that a Progressing cluster had yet to pass."`
	Fact    uint64 `json:"fact" jsonschema_description:"A fact at which the key had the state: the first, unless that is before the span."`
	Longest uint64 `json:"longest" jsonschema_description:"A fact at which it had the value that held for longest."`
	// A segment that stands for several has the state and the facts of the worst.
	Merged     int            `json:"merged,omitzero" jsonschema_description:"How many brief states this stands for. It shows the worst."`
	Unobserved report.Seconds `json:"unobservedSeconds,omitzero" jsonschema_description:"The part of it in which the state is only the last one known."`
}

// A track is all that one key held in a window, and the window's gaps.
type track struct {
	events.Key
	held []held
	gaps replay.Gaps
}

// held is one value's time.
type held struct {
	replay.Span
	// fact is that of the decision. The value still stood at explained, which is no earlier than the window.
	fact, explained uint64
	state           string
	outOfReach      bool
	// removed is set if the key went at the span's end.
	removed bool
	// progressing is the decision, if its value names a step. Few are ever decoded.
	progressing *query.Row
}

// readTracks returns the selected keys' tracks in key order.
func readTracks(ctx context.Context, past *query.Past, w *replay.Window, selection query.Selection) (tracks []track, _ error) {
	before, last := w.Facts()
	for row, err := range past.Tracks(ctx, selection.Between(before, last)) {
		if err != nil {
			return nil, err
		}
		next := held{fact: row.Fact, state: row.State, outOfReach: row.OutOfReach()}
		if row.Entity.PerCluster() && row.State == string(events.PhaseProgressing) {
			next.progressing = new(row)
		}
		if len(tracks) == 0 || tracks[len(tracks)-1].Key != row.Key {
			if row.Event == events.KeyRemoved {
				continue
			}
			tracks = append(tracks, track{Key: row.Key, gaps: w.Gaps})
		}
		tracks[len(tracks)-1].extend(w, row.Time, next)
	}
	return tracks, nil
}

// extend takes what a key held from a time on. Without a state, the key went then.
func (t *track) extend(w *replay.Window, at time.Time, next held) {
	before, _ := w.Facts()
	if next.fact <= before {
		t.held, at = nil, w.From
	}
	if n := len(t.held); n > 0 && !t.held[n-1].removed {
		t.held[n-1].To, t.held[n-1].removed = at, next.state == ""
	}
	if next.state != "" {
		next.Span, next.explained = replay.Span{From: at, To: w.To}, max(next.fact, before)
		t.held = append(t.held, next)
	}
}

// stateAt returns nothing if the key did not exist. A fine one is as the overview counts it.
func (t *track) stateAt(at events.Position, fine bool) (state string) {
	for _, h := range t.held {
		switch {
		case h.fact > at.Sequence:
		case h.removed && !h.To.After(at.Time):
			state = ""
		case query.Fails(h.state):
			state = h.state
		default:
			state = h.shown(fine)
		}
	}
	return state
}

// shown returns the state under which the time counts. In a fine timeline that is as in a report.
func (h *held) shown(fine bool) string {
	if fine && h.outOfReach {
		return query.Unreachable
	}
	return h.state
}

func (h *held) step() (string, error) {
	if h.progressing == nil || h.outOfReach {
		return "", nil
	}
	change, err := h.progressing.Change()
	if entry, ok := change.Value.(*events.PlacementCluster); ok && len(entry.Conditions) > 0 {
		return entry.Conditions[len(entry.Conditions)-1].Type, nil
	}
	return "", err
}

func (t *track) failingFor() (total time.Duration) {
	for _, h := range t.held {
		if troubleOf(h.state) == failing {
			total += h.Duration()
		}
	}
	return total
}

// segments joins the values that look alike.
func (t *track) segments(fine bool) (segments []segment, err error) {
	var longest time.Duration
	for i, h := range t.held {
		next := segment{Span: h.Span, State: h.shown(fine), Fact: h.fact, Longest: h.explained}
		if fine {
			if next.Step, err = h.step(); err != nil {
				return nil, err
			}
		}
		if i == 0 || t.held[i-1].removed || segments[len(segments)-1].State != next.State || segments[len(segments)-1].Step != next.Step {
			segments, longest = append(segments, next), h.Duration()
			continue
		}
		last := &segments[len(segments)-1]
		last.To = h.To
		if h.Duration() >= longest {
			last.Longest, longest = h.explained, h.Duration()
		}
	}
	return segments, nil
}

// thin merges brief segments that follow each other, until together they are long enough to be seen.
func thin(track []segment, whole replay.Span) (segments []segment) {
	least := max(whole.Duration()/resolution, 1)
	for _, s := range track {
		n := len(segments)
		if n == 0 || s.To.Sub(segments[n-1].From) >= least && (s.Duration() >= least || s.From.Sub(segments[n-1].From) >= least) {
			segments = append(segments, s)
			continue
		}
		last := &segments[n-1]
		last.To, last.Merged, last.Step = s.To, max(last.Merged, 1)+1, ""
		if troubleOf(s.State) > troubleOf(last.State) {
			last.State, last.Fact, last.Longest = s.State, s.Fact, s.Longest
		}
	}
	return segments
}
