package k8sbridge

import (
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

// settleTimes makes the times of one file's events run forwards. An undated event takes its
// predecessor's time. If no event is dated, they stay so.
func (in *Input) settleTimes(events []*item) error {
	dated := slices.DeleteFunc(slices.Clone(events), func(event *item) bool { return event.time.IsZero() })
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
		if event.time = now; !inRange(now) {
			return event.place.faultf("the time %s is not between the years %d and %d", formatTime(now), earliestTime.Year(), latestTime.Year())
		}
	}
	return nil
}

// firstDated returns the earliest event that has a time of its own, or nil.
func (in *Input) firstDated() *item {
	if i := slices.IndexFunc(in.recording, func(event *item) bool { return !event.time.IsZero() }); i >= 0 {
		return in.recording[i]
	}
	return nil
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

// timeFields say when something happened to an object, wherever in its metadata or status they stand.
var timeFields = []string{
	"creationTimestamp", "deletionTimestamp", "time",
	"lastTransitionTime", "lastReceivedHeartbeat", "observationTime", "lastTimestamp",
}

// newestTime returns the latest time that an object mentions, or zero.
func newestTime(o object) time.Time {
	metadata := pick(mapAt(o, "metadata"), "creationTimestamp", "deletionTimestamp")
	metadata["managedFields"] = mapEach(mapAt(o, "metadata")["managedFields"], func(entry object) object { return pick(entry, "time") })
	return later(newestIn(metadata, maxDepth), newestIn(o["status"], maxDepth))
}

func newestIn(value any, levels int) (newest time.Time) {
	if levels == 0 {
		return newest
	}
	switch value := value.(type) {
	case []any:
		for _, inner := range value {
			newest = later(newest, newestIn(inner, levels-1))
		}
	case object:
		for field, inner := range value {
			if text, ok := inner.(string); !ok {
				newest = later(newest, newestIn(inner, levels-1))
			} else if slices.Contains(timeFields, field) {
				if when, err := time.Parse(time.RFC3339, text); err == nil && inRange(when) {
					newest = later(newest, when)
				}
			}
		}
	}
	return newest
}

func inRange(t time.Time) bool { return !t.Before(earliestTime) && t.Before(latestTime) }

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func formatTime(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
