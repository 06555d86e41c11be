package replay_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
)

func longestName(number int) string {
	prefix := fmt.Sprintf("c%04d", number)
	return prefix + strings.Repeat(".a:", 100)[:253-len(prefix)]
}

func TestTheLargestThingsFitAServerWithTheDefaultPayloadLimit(t *testing.T) {
	t.Parallel()
	clusters := make([]string, 1000)
	for i := range clusters {
		clusters[i] = longestName(i)
	}
	simulated, complaint := sim.NewHub(historyStart), strings.Repeat("the quota is used up. ", 32_000)
	wide := simulated.Place("", longestName(0), sim.PickAll(), clusters...)
	wide.Begin(clusters[7])
	// The binding holds the complaint twice, which makes it 1.4 MB.
	wide.Fail(clusters[7], complaint)
	// Here the decision too is 1.4 MB.
	wide.Begin(clusters[8])
	wide.Fail(clusters[8], complaint+complaint)

	conn := logtest.Must(nats.Connect(logtest.Serve(t, new(server.Options)).ClientURL()))(t)
	defer conn.Close()
	hub := logtest.Must(logtest.Must(eventlog.Open(conn, eventlog.Options{}))(t).Hub(events.DefaultHub))(t)
	simtest.Play(t, hub, simulated.Recording())

	stored := logtest.Must(logtest.Must(hub.Decisions(t.Context(), events.ProjectionPlacement))(t).State(t.Context()))(t)
	replayed := logtest.Must(replay.FoldAt(t.Context(), logtest.Must(hub.Log(t.Context()))(t), replay.Point{}, replay.Options{FromStart: true}))(t)
	if differences := stored.Diff(replayed.State(events.ProjectionPlacement)); len(differences) > 0 {
		t.Fatalf("the stored decisions differ from a replay on %s", differences[0].Key)
	}
	entries := stored.Result().Placements[0].PlacementStatuses
	if conn.MaxPayload() != 1<<20 || len(entries) != 1000 || entries[999].ClusterName != clusters[999] ||
		entries[7].FailedPlacements[0].Condition.Message != complaint || entries[8].FailedPlacements[0].Condition.Message != complaint+complaint {
		t.Errorf("got %d entries under a limit of %d, or not all their text", len(entries), conn.MaxPayload())
	}
}
