package fold

import (
	"iter"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// trustWindow is how far past a kind's last confirmation its watch is taken to be working. It spans
// the wait for the next tick, and the age of the confirmation that a tick carries.
const trustWindow = 2 * events.TickInterval

// A clock tells one projection's observed time: fact time, less the gaps in the kinds that it reads.
type clock struct {
	world *World
	kinds []events.Kind
	// unobserved sums the gaps that have ended.
	unobserved                 time.Duration
	observedAlarms, factAlarms alarms
}

// coverage yields that of the projection's kinds, in no order.
func (c *clock) coverage() iter.Seq[*Coverage] {
	return func(yield func(*Coverage) bool) {
		if c.kinds == nil {
			for _, coverage := range c.world.Coverage {
				if !yield(coverage) {
					return
				}
			}
		}
		for _, kind := range c.kinds {
			if coverage := c.world.Coverage[kind]; coverage != nil && !yield(coverage) {
				return
			}
		}
	}
}

// confirmed returns the time up to which all the kinds are confirmed.
func (c *clock) confirmed() time.Time {
	earliest := c.world.Now()
	for coverage := range c.coverage() {
		if !coverage.Confirmed.IsZero() && coverage.Confirmed.Before(earliest) {
			earliest = coverage.Confirmed
		}
	}
	return earliest
}

func (c *clock) observedReached(moment time.Time) bool {
	moment = moment.Add(c.unobserved)
	return !c.world.Now().Before(moment) && !c.confirmed().Add(trustWindow).Before(moment)
}

// ring touches the keys whose time has come.
func (c *clock) ring(touch func(events.Key)) {
	c.observedAlarms.ring(c.observedReached, touch)
	c.factAlarms.ring(func(moment time.Time) bool { return !c.world.Now().Before(moment) }, touch)
}

// alarms are derived: deciding a key again sets its alarm again, and a needless one does no harm.
type alarms struct {
	due map[events.Key]time.Time
	// next is at or before the earliest of them.
	next time.Time
}

func (a *alarms) set(key events.Key, moment time.Time) {
	if len(a.due) == 0 {
		a.due, a.next = map[events.Key]time.Time{}, moment
	}
	a.due[key] = moment
	if moment.Before(a.next) {
		a.next = moment
	}
}

func (a *alarms) ring(reached func(time.Time) bool, touch func(events.Key)) {
	if len(a.due) == 0 || !reached(a.next) {
		return
	}
	due := a.due
	a.due = nil
	for key, moment := range due {
		if reached(moment) {
			touch(key)
		} else {
			a.set(key, moment)
		}
	}
}
