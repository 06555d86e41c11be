package k8sbridge

import (
	"strconv"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// haste divides the bridge's waits. The end-to-end tests set it through the linker, so that they
// run the real binary without waiting the real intervals out.
var haste = "1"

// A pace holds the intervals at which a bridge does things.
type pace struct {
	tick time.Duration
	// discovery is the time between two polls, and settling that after one which found a change.
	discovery, settling time.Duration
	// watch is how long the server is asked to keep a watch open, in whole seconds. One that stays
	// open in silence for longer than silence is not working.
	watch, silence time.Duration
	// retry is the first wait after a failure.
	retry time.Duration
	// verdict is how long after a fresh read began its verdict may be acted on.
	verdict time.Duration
}

func newPace() pace {
	divisor, _ := strconv.Atoi(haste)
	scaled := func(interval time.Duration) time.Duration { return interval / time.Duration(max(divisor, 1)) }
	watch := max(scaled(10*time.Second).Truncate(time.Second), time.Second)
	return pace{
		tick:      scaled(events.TickInterval),
		discovery: scaled(5 * time.Second),
		settling:  scaled(2 * time.Second),
		watch:     watch,
		silence:   max(2*watch, 10*time.Second),
		retry:     scaled(time.Second),
		verdict:   max(scaled(15*time.Second), 5*time.Second),
	}
}

// A backoff doubles the wait after each failure in a row.
type backoff struct{ least, most, last time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, b.least), b.most)
	return b.last
}

func (b *backoff) reset() { b.last = 0 }
