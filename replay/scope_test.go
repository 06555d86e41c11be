package replay_test

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

func TestOneEvictionIsJudgedOnTheReservationsOfOthers(t *testing.T) {
	hub := sim.NewHub(historyStart)
	placement := hub.Place("", "web", sim.PickN(3), "a", "b", "c")
	placement.RollOut("a", "b", "c")
	placement.Guard("minAvailable", 2)
	placement.Evict("first", "a")
	hub.Settle("first", events.True)
	log := simtest.Log(t, hub.Recording())
	hub.Wait(time.Second)
	placement.Evict("second", "b")
	// No worker follows, so the verdict is made after the snapshot that holds the reservation.
	simtest.Record(t, log.Hub(), hub.Recording())

	scope := projector.Scope{Projections: []events.Projection{events.ProjectionEviction}, Name: "second"}
	fold := logtest.Must(replay.FoldScopeAt(t.Context(), log, scope, replay.Point{}, replay.Options{}))(t)
	if verdict := fold.View().Get(events.Key{Entity: events.EntityEviction, Name: "second"}); verdict.State() != string(events.Blocked) {
		t.Errorf("got %+v", verdict)
	}
}
