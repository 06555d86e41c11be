// Package replay answers questions about a hub's past from its log: the state at any point, and the
// decisions between two. It never writes to a hub, and never acts on one.
package replay

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
)

// A Point is a place in a log: after a fact, or at a time. The zero value is the log's head.
type Point struct {
	sequence uint64
	time     time.Time
	kind     pointKind
}

type pointKind int

const (
	atHead pointKind = iota
	atFact
	atTime
)

// AtFact is the point just after a fact. 0 is before the first.
func AtFact(sequence uint64) Point { return Point{kind: atFact, sequence: sequence} }

// AtTime is the point after every fact dated at or before a time.
func AtTime(t time.Time) Point { return Point{kind: atTime, time: t.UTC()} }

var ageInDays = regexp.MustCompile(`^(\d{1,5})d(.*)$`)

// ParsePoint reads a fact sequence, an RFC 3339 time, a date (its first instant, in UTC), an age
// before now such as "90m" or "2d12h", or "head".
func ParsePoint(text string, now time.Time) (Point, error) {
	if text == "head" {
		return Point{}, nil
	}
	if sequence, err := strconv.ParseUint(text, 10, 64); err == nil {
		return AtFact(sequence), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, text); err == nil {
			return AtTime(t), nil
		}
	}
	days, rest := 0, text
	if match := ageInDays.FindStringSubmatch(text); match != nil {
		days, _ = strconv.Atoi(match[1]) // The pattern matched a few digits.
		rest = "0s" + match[2]
	}
	if age, err := time.ParseDuration(rest); err == nil && age >= 0 {
		return AtTime(now.UTC().AddDate(0, 0, -days).Add(-age)), nil
	}
	return Point{}, fmt.Errorf("%q is not a point: give a fact sequence (1042), a time (2030-01-31T12:00:00Z), a date (2030-01-31) or an age (2h)", text)
}

// IsHead reports whether the point is the zero value.
func (p Point) IsHead() bool { return p.kind == atHead }

// Time returns the point's time, if it was given as one.
func (p Point) Time() (time.Time, bool) { return p.time, p.kind == atTime }

// Fact returns the point's sequence, if it was given as one.
func (p Point) Fact() (uint64, bool) { return p.sequence, p.kind == atFact }

// String writes the point as [ParsePoint] reads it.
func (p Point) String() string {
	switch p.kind {
	case atFact:
		return strconv.FormatUint(p.sequence, 10)
	case atTime:
		return p.time.Format(time.RFC3339Nano)
	}
	return "head"
}

// Resolve returns the last fact of a log at the point, or 0 if the point is before its first.
// A point before the base of a pruned log gives an [*eventlog.PrunedError].
func (p Point) Resolve(ctx context.Context, log *eventlog.Log) (uint64, error) {
	if p.kind == atTime {
		return log.SequenceAt(ctx, p.time)
	}
	head, err := log.Head(ctx)
	switch {
	case err != nil || p.kind == atHead:
		return head.Sequence, err
	case p.sequence > head.Sequence:
		return 0, fmt.Errorf("there is no fact %d: the log ends at %d", p.sequence, head.Sequence)
	}
	pruning, err := log.Pruning(ctx)
	if err == nil && p.sequence < pruning.Through.Sequence {
		return 0, pruning.Refusal()
	}
	return p.sequence, err
}
