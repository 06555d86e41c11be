package session

import (
	"slices"
	"time"
)

const (
	// clockTolerance is the largest step of the wall clock that is followed at once.
	clockTolerance = time.Second
	// clockProbation is how long a larger step forward must last before it is believed.
	clockProbation = 5 * time.Second
)

// A clock tells fact time: the wall clock, checked against a monotonic one. A fact's time can never
// be taken back, so the clock is slow to follow a jump forward. It never runs backwards. While the
// wall clock is behind, it runs at half speed, so that deadlines keep working and the two meet again.
// It is not safe for concurrent use.
type clock struct {
	wall      func() time.Time
	monotonic func() time.Duration

	// last is the time last told, and lastAt the monotonic reading then.
	last   time.Time
	lastAt time.Duration
	// lead is how far last was ahead of the wall clock, if by more than the tolerance.
	lead time.Duration
	// jump is how far the wall clock has been ahead since jumpAt, or 0.
	jump, jumpAt time.Duration
}

func newSystemClock() *clock {
	began := time.Now()
	// Round(0) strips the monotonic reading, which would hide the wall clock's steps.
	return newClock(func() time.Time { return time.Now().Round(0) }, func() time.Duration { return time.Since(began) })
}

func newClock(wall func() time.Time, monotonic func() time.Duration) *clock {
	readings := []time.Time{wall(), wall(), wall()}
	slices.SortFunc(readings, time.Time.Compare)
	return &clock{wall: wall, monotonic: monotonic, last: readings[1], lastAt: monotonic()}
}

// advanceTo makes the clock go on from a log's head, if that is later.
func (c *clock) advanceTo(head time.Time) {
	if head.After(c.now()) {
		c.last = head
	}
}

func (c *clock) now() time.Time {
	wall, at := c.wall(), c.monotonic()
	passed := at - c.lastAt
	steady, slow := c.last.Add(passed), c.last.Add(passed/2)
	switch {
	case c.doubts(wall.Sub(steady), at):
		c.last = steady
	case wall.After(slow):
		c.last = wall
	default:
		c.last = slow
	}
	c.lastAt, c.lead = at, 0
	if lead := c.last.Sub(wall); lead > clockTolerance {
		c.lead = lead
	}
	return c.last
}

// doubts reports whether a wall clock that is so far ahead has yet to prove itself.
func (c *clock) doubts(ahead, at time.Duration) bool {
	switch {
	case ahead <= clockTolerance:
	case c.jump == 0 || (ahead-c.jump).Abs() > clockTolerance:
		c.jump, c.jumpAt = ahead, at
		return true
	case at-c.jumpAt < clockProbation:
		return true
	}
	c.jump = 0
	return false
}
