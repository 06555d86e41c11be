package fold

import (
	"cmp"
	"iter"
	"slices"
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
	// queue is in the order of time. It may still hold the earlier alarms of a key.
	queue []alarm
}

type alarm struct {
	key    events.Key
	moment time.Time
}

func (a *alarms) set(key events.Key, moment time.Time) {
	if a.due == nil {
		a.due = map[events.Key]time.Time{}
	}
	if due, set := a.due[key]; set && due.Equal(moment) {
		return
	}
	a.due[key] = moment
	// Most alarms come after all others. Those of one listing share a moment, and go after their equals.
	i, _ := slices.BinarySearchFunc(a.queue, moment, func(other alarm, moment time.Time) int { return cmp.Or(other.moment.Compare(moment), -1) })
	a.queue = slices.Insert(a.queue, i, alarm{key, moment})
}

func (a *alarms) ring(reached func(time.Time) bool, touch func(events.Key)) {
	for ; len(a.queue) > 0 && reached(a.queue[0].moment); a.queue = a.queue[1:] {
		next := a.queue[0]
		if due, set := a.due[next.key]; set && due.Equal(next.moment) {
			delete(a.due, next.key)
			touch(next.key)
		}
	}
}
