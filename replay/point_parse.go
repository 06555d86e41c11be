package replay

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/internal/core/age"
)

// ParsePoint is [ParsePointIn] UTC.
func ParsePoint(text string, now time.Time) (Point, error) { return ParsePointIn(text, now, time.UTC) }

// ParsePointIn reads a point in one of these forms:
//
//   - a fact sequence, "head" or "now"
//   - a date and a time of day, as in RFC 3339 or as "2030-01-31 12:00"
//   - a date, which stands for its first instant
//   - a time of day, which stands for its last occurrence up to now
//   - an age before now, such as "90m", "2d12h" or "1w"
//
// What has no offset of its own is read in zone. A time that a clock change skips or repeats there is an error.
func ParsePointIn(text string, now time.Time, zone *time.Location) (Point, error) {
	switch text {
	case "head":
		return Point{}, nil
	case "now":
		return AtTime(now), nil
	}
	if sequence, err := strconv.ParseUint(text, 10, 64); err == nil {
		return AtFact(sequence), nil
	}
	if day, err := time.Parse(time.DateOnly, text); err == nil {
		return AtTime(firstReached(day, zone)), nil
	}
	if t, ok := age.Before(text, now); ok {
		return AtTime(t), nil
	}
	wall, zone, ok := parseWallClock(text, now, zone)
	if !ok {
		return Point{}, fmt.Errorf("%q is not a point: give a fact sequence (1042), a time (14:02, 2030-01-31 12:00, 2030-01-31T12:00:00Z), "+
			"a date (2030-01-31) or an age (2h, 1w)", text)
	}
	switch found := occurrences(wall, zone); len(found) {
	case 0:
		return Point{}, fmt.Errorf("there is no %s in %s, since the clocks went forward: give a time outside that hour", wall.Format(time.DateTime), zone)
	case 1:
		return AtTime(found[0]), nil
	default:
		return Point{}, fmt.Errorf("%s comes twice in %s, since the clocks went back: give %s or %s",
			wall.Format(time.DateTime), zone, found[0].Format(time.RFC3339Nano), found[1].Format(time.RFC3339Nano))
	}
}

var wallClockPattern = regexp.MustCompile(`^(?:(\d{4}-\d\d-\d\d)[T ])?(\d\d?:\d\d)(:\d\d(?:[.,]\d+)?)? ?(Z|UTC|[+-]\d\d(?::?\d\d)?)?$`)

// parseWallClock returns what a clock and a calendar show, as if in UTC, and the zone in which they do.
func parseWallClock(text string, now time.Time, zone *time.Location) (time.Time, *time.Location, bool) {
	match := wallClockPattern.FindStringSubmatch(strings.ToUpper(text))
	if match == nil {
		return time.Time{}, nil, false
	}
	date, minutes, seconds, offset := match[1], match[2], cmp.Or(match[3], ":00"), match[4]
	if offset != "" {
		digits := strings.NewReplacer("Z", "+00", "UTC", "+00", ":", "").Replace(offset) + "00"
		parsed, err := time.Parse("-0700", digits[:len("-0700")])
		if err != nil {
			return time.Time{}, nil, false
		}
		_, east := parsed.Zone()
		zone = time.FixedZone(offset, east)
	}
	wall, err := time.Parse(time.DateTime, cmp.Or(date, now.In(zone).Format(time.DateOnly))+" "+minutes+seconds)
	if date == "" && firstReached(wall, zone).After(now) {
		wall = wall.AddDate(0, 0, -1)
	}
	return wall, zone, err == nil
}

// occurrences returns the instants at which a zone's clocks show a time, in order. Around a clock
// change there may be none, or two.
func occurrences(wall time.Time, zone *time.Location) (found []time.Time) {
	for _, days := range []int{-1, 1} {
		offset := offsetAt(wall.AddDate(0, 0, days), zone)
		if t := wall.Add(-offset).In(zone); offsetAt(t, zone) == offset && (len(found) == 0 || !t.Equal(found[0])) {
			found = append(found, t)
		}
	}
	return found
}

// firstReached returns the first occurrence of a time or, if it is skipped, when it would have come.
func firstReached(wall time.Time, zone *time.Location) time.Time {
	if found := occurrences(wall, zone); len(found) > 0 {
		return found[0]
	}
	return wall.Add(-offsetAt(wall.AddDate(0, 0, -1), zone))
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
