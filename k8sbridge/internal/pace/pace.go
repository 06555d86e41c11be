// Package pace holds the bridge's intervals.
package pace

import (
	"math"
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// speedup divides the bridge's waits. The end-to-end tests set it through the linker, so that they
// run the real binary without waiting the real intervals out.
var speedup = "1"

// BriefWatch is the shortest watch that a server can be asked for. It shows soon whether anything was missed.
const BriefWatch = time.Second

// Intervals are those at which a bridge does things.
type Intervals struct {
	Tick time.Duration
	// Watch is how long the server is asked to keep a watch open, in whole seconds. The end of a watch is
	// all that confirms a quiet kind on a server that sends no bookmarks. So it is as short as it can be
	// while an idle hub gets at most a request a minute for each kind, polls included.
	Watch time.Duration
	// Overdue is how long a watch may stay open in silence after its time.
	Overdue time.Duration
	// Grace is how long a watch may be interrupted before the log calls that a gap.
	Grace time.Duration
	// Discovery and Probe are the least times between two polls of an idle hub.
	Discovery, Probe time.Duration
	// Settling is the time after a discovery that found a change.
	Settling time.Duration
	// Retry is the first wait after a failure.
	Retry time.Duration
	// Verdict is how long after a fresh read began its verdict may be acted on.
	Verdict time.Duration
}

// New returns the real intervals, divided by any speedup.
func New() Intervals {
	divisor, _ := strconv.Atoi(speedup)
	scaled := func(interval time.Duration) time.Duration { return interval / time.Duration(max(divisor, 1)) }
	// The lower limits leave a busy test machine time to answer.
	return Intervals{
		Tick:      scaled(events.TickInterval),
		Watch:     max(scaled(75*time.Second).Truncate(time.Second), BriefWatch),
		Overdue:   max(scaled(10*time.Second), 5*time.Second),
		Grace:     max(scaled(15*time.Second), 5*time.Second),
		Discovery: scaled(30 * time.Second),
		Probe:     scaled(time.Minute),
		Settling:  max(scaled(2*time.Second), 200*time.Millisecond),
		Retry:     max(scaled(time.Second), 100*time.Millisecond),
		Verdict:   max(scaled(15*time.Second), 5*time.Second),
	}
}

// Poll returns the time between two polls of an idle hub, if each takes so many requests. Discovery and
// the probe may each add a tenth to the watches' own requests.
func (p Intervals) Poll(least time.Duration, requests, kinds int) time.Duration {
	if kinds == 0 {
		return least
	}
	return max(least, 10*p.Watch*time.Duration(requests)/time.Duration(kinds))
}

// FirstWatch returns the length of a session's nth first watch. Multiples of the golden ratio
// spread the kinds' renewals evenly over time, however many there are.
func (p Intervals) FirstWatch(n int) time.Duration {
	_, share := math.Modf(float64(n) * math.Phi)
	return BriefWatch + time.Duration(share*float64(p.Watch)).Truncate(time.Second)
}

// A Backoff doubles the wait after each failure in a row.
type Backoff struct{ Least, Most, Last time.Duration }

// Next returns the wait after one more failure.
func (b *Backoff) Next() time.Duration {
	b.Last = min(max(2*b.Last, b.Least), b.Most)
	return b.Last
}

// Reset ends the row.
func (b *Backoff) Reset() { b.Last = 0 }
