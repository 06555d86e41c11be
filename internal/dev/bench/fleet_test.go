//go:build e2e && linux

package bench

import (
	"iter"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

func seed(b *testing.B, hub *testhub.Hub, objects iter.Seq[load.Object]) {
	hub.Seed(b, func(yield func(events.Ref, []byte) bool) {
		for object := range objects {
			if !yield(object.Ref, object.JSON) {
				return
			}
		}
	})
}

// record yields the facts that a bridge would make of a trimmed fleet: its listing, and then
// changes and ticks without end. Each is dated at the fleet's Now.
func record(fleet *load.Fleet, change func() load.Object) iter.Seq[events.Body] {
	cover := func(state events.CoverageState) (coverage events.Coverage) {
		for _, kind := range testhub.Kinds() {
			coverage.Kinds = append(coverage.Kinds, events.KindCoverage{Kind: kind, State: state})
		}
		return coverage
	}
	return func(yield func(events.Body) bool) {
		more := yield(cover(events.Listing)) && yield(events.DefaultSettings())
		for object := range fleet.Objects() {
			more = more && yield(changeOf(events.ObjectAdded, object))
		}
		more = more && yield(cover(events.Watching))
		for ticked := fleet.Now; more; {
			fleet.Now = fleet.Now.Add(changeInterval + time.Duration(fleet.Now.UnixNano()%99_991))
			if fleet.Now.Sub(ticked) < events.TickInterval {
				more = yield(changeOf(events.ObjectChanged, change()))
				continue
			}
			tick := events.Tick{Confirmed: map[events.Kind]time.Time{}}
			for _, kind := range testhub.Kinds() {
				tick.Confirmed[kind] = fleet.Now
			}
			ticked, more = fleet.Now, yield(tick)
		}
	}
}

func changeOf(event events.ObjectEvent, object load.Object) events.ObjectChange {
	change := events.ObjectChange{Change: event, Ref: object.Ref, UID: object.UID, Object: object.JSON}
	if object.Kind == events.KindMemberCluster {
		change.Heartbeat = events.HeartbeatAlive
	}
	return change
}
