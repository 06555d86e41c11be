package files

import (
	"cmp"
	"iter"
	"slices"
	"strings"
	"time"
)

// Fact times lie in this range, within which a time.Duration spans any two of them.
var (
	earliestTime = time.Unix(0, 0).UTC()
	latestTime   = time.Date(2200, time.January, 1, 0, 0, 0, 0, time.UTC)
)

// jitter is how far a recording's times may be out of order without remark, as when several watches write to one file.
const jitter = time.Minute

// parseEventTime also takes what date(1) prints, since a script often adds these times: a space for
// the "T", and an offset without a colon.
func parseEventTime(text string) (time.Time, error) {
	text = strings.Replace(text, " ", "T", 1)
	if when, err := time.Parse("2006-01-02T15:04:05-0700", text); err == nil {
		return when, nil
	}
	return time.Parse(time.RFC3339, text)
}

// longSilence is how far one time may lie from all others before it is doubted, unless those span more.
const longSilence = 14 * 24 * time.Hour

// isFuture allows for the difference between two machines' clocks.
func isFuture(t, now time.Time) bool { return t.Sub(now) > jitter }

// standsApart reports whether the last of some sorted times is too late to be believed on its own word.
func standsApart(times []time.Time, now time.Time) bool {
	if len(times) < 2 {
		return false
	}
	first, next, last := times[0], times[len(times)-2], times[len(times)-1]
	if isFuture(last, now) && !next.After(now) {
		return true
	}
	// Of two times in the past, neither is the odd one out.
	return last.Sub(next) > max(longSilence, next.Sub(first)) && (len(times) > 2 || isFuture(last, now))
}

// borneOut reports whether an event's object mentions about the same time.
func (event *item) borneOut() bool {
	near := func(t time.Time) bool { return event.Time.Sub(t).Abs() < time.Hour }
	return near(event.Mentions.Hub) || near(event.Mentions.Member)
}

// An end is one of the earliest or latest events.
type end struct {
	*item
	watch *watch
}

// findEnds counts the dated events, and returns the two earliest and the two latest, in order.
func findEnds(watches []*watch) (ends []end, dated int) {
	for _, w := range watches {
		for event := range w.all {
			if event.Time.IsZero() {
				continue
			}
			ends, dated = append(ends, end{event, w}), dated+1
			slices.SortStableFunc(ends, func(a, b end) int { return a.Time.Compare(b.Time) })
			if len(ends) > 4 {
				ends = slices.Delete(ends, 2, 3)
			}
		}
	}
	return ends, dated
}

// doubtEnds takes away the time of the earliest and of the latest event, if it lies far from all
// others. No neighbour on its far side can show that it is wrong, and it would date the whole log.
func (in *Input) doubtEnds(ends []end, now time.Time) {
	if len(ends) < 2 {
		return
	}
	times := make([]time.Time, len(ends))
	for i, event := range ends {
		times[i] = event.Time
	}
	doubt := func(event end, side string, nearest time.Time) {
		in.options.Warn(event.Place.faultf("the time %s is far %s all others, the nearest being %s, and the event is taken to have none. "+
			"If it is right, add a BOOKMARK event with the same time", formatTime(event.Time), side, formatTime(nearest)))
		event.watch.corrected[event.Index] = time.Time{}
	}
	first, last := ends[0], ends[len(ends)-1]
	beforeItsObject := first.Mentions.Hub.Sub(first.Time) > longSilence
	if times[1].Sub(times[0]) > max(longSilence, times[len(times)-1].Sub(times[1])) && (len(times) > 2 || beforeItsObject) && !first.borneOut() {
		doubt(first, "before", times[1])
		times = times[1:]
	}
	if standsApart(times, now) && !last.borneOut() {
		doubt(last, "after", times[len(times)-2])
	}
}

// settleTimes yields one file's events with times that run forwards. An undated event takes its
// predecessor's time. If no event is dated, they stay so.
func (in *Input) settleTimes(w *watch) iter.Seq2[*item, error] {
	return func(yield func(*item, error) bool) {
		now, warned := in.levelSpikes(w), false
		for event := range w.all {
			if !event.Time.IsZero() && now.Sub(event.Time) > jitter && !warned {
				in.options.Warn(event.Place.faultf("the time %s is before that of an earlier event, and is taken to be %s",
					formatTime(event.Time), formatTime(now)))
				warned = true
			}
			now = later(now, event.Time)
			event.Time = now
			if !now.IsZero() && !inRange(now) {
				yield(nil, event.Place.faultf("the time %s is not between the years %d and %d", formatTime(now), earliestTime.Year(), latestTime.Year()))
				return
			}
			if !yield(event, nil) {
				return
			}
		}
	}
}

// levelSpikes gives each spike its neighbour's time, and returns the first time that the file then has.
func (in *Input) levelSpikes(w *watch) (start time.Time) {
	var previous *item
	var window []*item
	level := func() {
		event, following := window[0], window[1:]
		if isSpike(previous, event, following) {
			neighbour := cmp.Or(previous, following[0])
			in.options.Warn(event.Place.faultf("the time %s is later than those that follow, and is taken to be %s",
				formatTime(event.Time), formatTime(neighbour.Time)))
			event.Time, w.corrected[event.Index] = neighbour.Time, neighbour.Time
		}
		if previous == nil {
			start = event.Time
		}
		previous, window = event, following
	}
	for event := range w.all {
		if !event.Time.IsZero() {
			window = append(window, event)
		}
		if len(window) > spikeWitnesses {
			level()
		}
	}
	for len(window) > 0 {
		level()
	}
	return start
}

// spikeWitnesses is how many of the events that follow must be earlier.
const spikeWitnesses = 2

// isSpike reports whether one wrong clock reading has put an event far ahead of those around it.
// Taking it at its word would give every later event that time. previous is nil for the first.
func isSpike(previous, event *item, following []*item) bool {
	if len(following) == 0 || previous != nil && following[0].Time.Add(jitter).Before(previous.Time) {
		return false
	}
	return !slices.ContainsFunc(following, func(next *item) bool { return event.Time.Sub(next.Time) <= jitter })
}

func inRange(t time.Time) bool { return !t.Before(earliestTime) && t.Before(latestTime) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
