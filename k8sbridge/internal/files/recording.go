package files

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// mergeWatches makes one recording of each file's events, since kubectl watches one kind at a time.
// Times decide the order. Where there are none, resourceVersions do: a hub counts the writes of all kinds together.
func (in *Input) mergeWatches(watches [][]*item, now time.Time) error {
	timed := datedAmong(slices.Concat(watches...))
	in.datedEvents = len(timed)
	in.doubtEnds(timed, now)
	var dated, undated []*item
	for _, watch := range watches {
		if err := in.settleTimes(watch); err != nil {
			return err
		}
		number(watch)
		in.warnOfEach(lostInRestarts(watch), "objects may have been deleted")
		if watch[0].time.IsZero() {
			undated = append(undated, watch...)
		} else {
			dated = append(dated, watch...)
		}
	}
	if len(watches) > 1 {
		slices.SortStableFunc(dated, func(a, b *item) int { return cmp.Or(a.time.Compare(b.time), cmp.Compare(a.order, b.order)) })
	}
	slices.SortStableFunc(undated, func(a, b *item) int { return cmp.Compare(a.order, b.order) })
	in.recording = interleave(dated, undated)
	return nil
}

// number gives each of one file's events its order. One without a resourceVersion of its own stays
// behind its predecessor, as does a deletion that only repeats the object's last.
func number(watch []*item) {
	var previous uint64
	highest := map[events.Ref]uint64{}
	for _, event := range watch {
		var ref events.Ref
		if event.Observation != nil {
			ref = event.Ref
		}
		event.order = event.version
		if event.version == 0 || event.deleted && event.version <= highest[ref] {
			event.order = max(previous, highest[ref])
		}
		previous, highest[ref] = event.order, max(highest[ref], event.order)
	}
}

// interleave puts each undated event before the first dated one that the hub wrote after it, with the time of the one before.
func interleave(dated, undated []*item) []*item {
	if len(dated) == 0 {
		return undated
	}
	merged, at := make([]*item, 0, len(dated)+len(undated)), dated[0].time
	for len(dated) > 0 || len(undated) > 0 {
		if len(undated) > 0 && (len(dated) == 0 || undated[0].order <= dated[0].order) {
			undated[0].time = at
			merged, undated = append(merged, undated[0]), undated[1:]
		} else {
			at = dated[0].time
			merged, dated = append(merged, dated[0]), dated[1:]
		}
	}
	return merged
}

// lostInRestarts finds the objects that a restarted watch did not list again. No event tells of a
// deletion between the two watches. A restart shows as a second addition of an object.
func lostInRestarts(watch []*item) (warnings []*InputError) {
	type sighting struct {
		event    *item
		restarts int
	}
	last, restarts := map[events.Ref]sighting{}, map[events.Kind][]place{}
	for _, event := range watch {
		if event.Observation == nil {
			continue
		}
		before, known := last[event.Ref]
		if known && event.added && !before.event.deleted && before.restarts == len(restarts[event.Kind]) {
			restarts[event.Kind] = append(restarts[event.Kind], event.place)
		}
		last[event.Ref] = sighting{event, len(restarts[event.Kind])}
	}
	for _, event := range watch {
		if event.Observation == nil || event.deleted {
			continue
		}
		if seen := last[event.Ref]; seen.event == event && seen.restarts < len(restarts[event.Kind]) {
			warnings = append(warnings, restarts[event.Kind][seen.restarts].faultf(
				"the watch began again here without %s, which is kept although it may have been deleted meanwhile", event.Ref))
		}
	}
	return warnings
}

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

func datedAmong(events []*item) []*item {
	return slices.DeleteFunc(slices.Clone(events), func(event *item) bool { return event.time.IsZero() })
}

// borneOut reports whether an event's object mentions about the same time.
func (event *item) borneOut() bool {
	near := func(t time.Time) bool { return event.time.Sub(t).Abs() < time.Hour }
	return near(event.mentions.hub) || near(event.mentions.member)
}

// doubtEnds takes away the time of the earliest and of the latest event, if it lies far from all
// others. No neighbour on its far side can show that it is wrong, and it would date the whole log.
func (in *Input) doubtEnds(dated []*item, now time.Time) {
	slices.SortStableFunc(dated, func(a, b *item) int { return a.time.Compare(b.time) })
	if len(dated) < 2 {
		return
	}
	times := make([]time.Time, len(dated))
	for i, event := range dated {
		times[i] = event.time
	}
	doubt := func(event *item, side string, nearest time.Time) {
		in.options.Warn(event.place.faultf("the time %s is far %s all others, the nearest being %s, and the event is taken to have none. "+
			"If it is right, add a BOOKMARK event with the same time", formatTime(event.time), side, formatTime(nearest)))
		event.time = time.Time{}
	}
	first, last := dated[0], dated[len(dated)-1]
	beforeItsObject := first.mentions.hub.Sub(first.time) > longSilence
	if times[1].Sub(times[0]) > max(longSilence, times[len(times)-1].Sub(times[1])) && (len(times) > 2 || beforeItsObject) && !first.borneOut() {
		doubt(first, "before", times[1])
		times = times[1:]
	}
	if standsApart(times, now) && !last.borneOut() {
		doubt(last, "after", times[len(times)-2])
	}
}

// settleTimes makes the times of one file's events run forwards. An undated event takes its
// predecessor's time. If no event is dated, they stay so.
func (in *Input) settleTimes(events []*item) error {
	dated := datedAmong(events)
	if len(dated) == 0 {
		return nil
	}
	for i, event := range dated {
		if isSpike(dated, i) {
			neighbour := dated[max(i-1, 0)]
			if i == 0 {
				neighbour = dated[1]
			}
			in.options.Warn(event.place.faultf("the time %s is later than those that follow, and is taken to be %s",
				formatTime(event.time), formatTime(neighbour.time)))
			event.time = neighbour.time
		}
	}
	now, warned := dated[0].time, false
	for _, event := range events {
		if !event.time.IsZero() && now.Sub(event.time) > jitter && !warned {
			in.options.Warn(event.place.faultf("the time %s is before that of an earlier event, and is taken to be %s",
				formatTime(event.time), formatTime(now)))
			warned = true
		}
		now = later(now, event.time)
		event.time = now
		if !inRange(now) {
			return event.place.faultf("the time %s is not between the years %d and %d", formatTime(now), earliestTime.Year(), latestTime.Year())
		}
	}
	return nil
}

// firstDated returns the first event, or nil if the events have no times.
func (in *Input) firstDated() *item {
	if len(in.recording) == 0 || in.recording[0].time.IsZero() {
		return nil
	}
	return in.recording[0]
}

// isSpike reports whether one wrong clock reading has put an event far ahead of those around it.
// Taking it at its word would give every later event that time.
func isSpike(dated []*item, i int) bool {
	following := dated[i+1 : min(i+3, len(dated))]
	if len(following) == 0 || i > 0 && following[0].time.Add(jitter).Before(dated[i-1].time) {
		return false
	}
	return !slices.ContainsFunc(following, func(next *item) bool { return dated[i].time.Sub(next.time) <= jitter })
}

func inRange(t time.Time) bool { return !t.Before(earliestTime) && t.Before(latestTime) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
