package notify

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A clock counts the time in which a projection was observed. Only that time counts towards a rule's duration.
type clock struct {
	// Now is the latest time of the log that is known, and Observed the count at that time.
	Now      time.Time `json:"now,omitzero"`
	Observed int64     `json:"observed"`
	Stale    bool      `json:"stale,omitzero"`
	// Resumed is when the projection last became fresh. It is zero until the first listing has ended.
	Resumed time.Time `json:"resumed,omitzero"`
}

func (c *clock) advance(to time.Time) {
	if !to.After(c.Now) {
		return
	}
	if !c.Stale && !c.Now.IsZero() {
		c.Observed += int64(to.Sub(c.Now))
	}
	c.Now = to
}

// take follows a change of freshness. A gap is learnt afterwards, so it may take back time that was counted.
func (c *clock) take(freshness *events.Freshness) {
	if freshness.Stale && !c.Stale && !freshness.Since.IsZero() && freshness.Since.Before(c.Now) {
		c.Observed = c.countAt(freshness.Since)
	}
	c.Stale = true
	if !freshness.Stale {
		c.advance(freshness.Since)
		c.Stale, c.Resumed = false, freshness.Since
	}
}

// countAt returns the count at an earlier time. It claims nothing of the time before the last gap.
func (c *clock) countAt(then time.Time) int64 {
	if c.Stale {
		return c.Observed
	}
	return c.Observed - int64(max(c.Now.Sub(c.sinceGap(then)), 0))
}

// timeOf undoes countAt.
func (c *clock) timeOf(count int64) time.Time {
	return c.sinceGap(c.Now.Add(time.Duration(count - c.Observed)))
}

func (c *clock) sinceGap(then time.Time) time.Time {
	if then.Before(c.Resumed) {
		return c.Resumed
	}
	return then
}
