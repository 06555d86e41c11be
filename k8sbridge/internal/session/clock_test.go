package session

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/internal/dev/seeded"
)

var clockStart = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A machine has a monotonic clock that tells the truth, and a wall clock that is off by some amount.
type machine struct {
	elapsed, off time.Duration
	// glitches are added to the next readings of the wall clock, one each.
	glitches []time.Duration
}

func (m *machine) truth() time.Time { return clockStart.Add(m.elapsed) }

func (m *machine) clock() *clock {
	return newClock(func() time.Time {
		reading := m.truth().Add(m.off)
		if len(m.glitches) > 0 {
			reading, m.glitches = reading.Add(m.glitches[0]), m.glitches[1:]
		}
		return reading
	}, func() time.Duration { return m.elapsed })
}

// run reads the clock once a second, and returns the last reading.
func (m *machine) run(c *clock, span time.Duration) (now time.Time) {
	for range span / time.Second {
		m.elapsed += time.Second
		now = c.now()
	}
	return now
}

func wantTime(t *testing.T, when string, got, want time.Time) {
	t.Helper()
	if !got.Equal(want) {
		t.Errorf("%s: the clock tells %s, want %s", when, got, want)
	}
}

func TestClockIgnoresOneWrongReading(t *testing.T) {
	const year = 365 * 24 * time.Hour
	// The first three readings are those at the start.
	for position := range 6 {
		for _, glitch := range []time.Duration{year, -year} {
			m := &machine{glitches: append(make([]time.Duration, position), glitch)}
			c := m.clock()
			for range 20 {
				if now := m.run(c, time.Second); now.After(m.truth()) || m.truth().Sub(now) > time.Second {
					t.Fatalf("reading %d was off by %s: the clock tells %s at %s", position, glitch, now, m.truth())
				}
			}
			wantTime(t, "afterwards", m.run(c, time.Second), m.truth())
		}
	}
}

func TestClockFollowsAJumpForwardThatLasts(t *testing.T) {
	m := &machine{}
	c := m.clock()
	m.off = time.Hour
	wantTime(t, "on probation", m.run(c, clockProbation), m.truth())
	wantTime(t, "after it", m.run(c, time.Second), m.truth().Add(time.Hour))
}

func TestClockDoesNotAddUpDifferentJumps(t *testing.T) {
	m := &machine{}
	c := m.clock()
	for hours := range time.Duration(5) {
		m.off = (hours + 1) * time.Hour
		wantTime(t, "while the wall clock is erratic", m.run(c, clockProbation/2), m.truth())
	}
}

func TestClockAdvancesSlowlyWhileTheWallClockIsBehind(t *testing.T) {
	t.Run("after a jump back", func(t *testing.T) {
		m := &machine{}
		c := m.clock()
		m.off = -time.Minute
		wantTime(t, "behind", m.run(c, time.Minute), clockStart.Add(30*time.Second))
		wantTime(t, "caught up", m.run(c, 2*time.Minute), m.truth().Add(-time.Minute))
	})
	t.Run("behind the log's head", func(t *testing.T) {
		m := &machine{}
		c := m.clock()
		c.advanceTo(clockStart.Add(time.Hour))
		wantTime(t, "behind", m.run(c, 10*time.Minute), clockStart.Add(65*time.Minute))
		if c.lead != 55*time.Minute {
			t.Errorf("the lead is %s, want 55m", c.lead)
		}
		wantTime(t, "caught up", m.run(c, 2*time.Hour), m.truth())
	})
}

func TestClockAlwaysAdvances(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		m := &machine{}
		c := m.clock()
		before := c.now()
		for range 50 {
			passed := time.Duration(rapid.IntRange(0, 10_000).Draw(t, "passed")) * time.Millisecond
			m.elapsed += passed
			m.off += rapid.SampledFrom([]time.Duration{0, 0, 0, time.Second, -time.Second, time.Hour, -time.Hour}).Draw(t, "step")
			now := c.now()
			if now.Sub(before) < passed/2 {
				t.Fatalf("%s passed, and the clock went from %s to %s", passed, before, now)
			}
			before = now
		}
	})
}
