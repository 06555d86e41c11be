package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/replay/report"
)

func wantRollouts(t *testing.T, log *eventlog.Log, options report.Options, want ...string) {
	t.Helper()
	var got []string
	for _, r := range logtest.Must(report.Rollouts(t.Context(), log, options))(t).Rows {
		var stalls []time.Duration
		for _, stall := range r.Stalls {
			stalls = append(stalls, stall.Duration())
		}
		got = append(got, fmt.Sprintf("%s %s %s %s %s+%s unobserved %s, stalls %v",
			r.Placement, r.ResourceIndex, r.Trigger, r.Outcome, r.From.Sub(start), r.Duration(), time.Duration(r.Unobserved), stalls))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%+v gave\n%s\nnot\n%s", options, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestARolloutInsideAGapGetsARow(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.StartUnsynced(t)
	placements := map[string]*sim.Placement{}
	for _, name := range []string{"edited", "finished", "grown", "overtaken", "released", "untouched"} {
		placements[name] = hub.Place("", name, sim.PickAll(), "a")
		placements[name].RollOut("a")
	}
	for _, name := range []string{"finished", "overtaken"} {
		placements[name].Release()
		placements[name].Begin("a")
	}
	simtest.Relist(t, s.Hub, hub)

	hub.Wait(time.Minute)
	placements["edited"].Edit(sim.PickN(1))
	placements["edited"].Schedule("a")
	placements["finished"].Succeed("a")
	placements["grown"].Schedule("a", "b")
	placements["grown"].RollOut("b")
	for _, name := range []string{"overtaken", "released"} {
		placements[name].Release()
		placements[name].RollOut("a")
	}
	hub.Place("", "created", sim.PickAll(), "b").RollOut("b")
	hub.Wait(4 * time.Minute)
	simtest.Relist(t, s.Hub, hub)
	// The log has only listings, so all its time is one gap. Each listing still ends the search for a rollout.
	hub.Wait(time.Hour)
	simtest.Relist(t, s.Hub, hub)

	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	const (
		grown   = "grown 0 ClustersChanged CompletedInGap 0s+5m0s unobserved 5m0s, stalls []"
		created = "created 0 FirstSeen CompletedInGap 1m0s+4m0s unobserved 4m0s, stalls []"
	)
	wantRollouts(t, log, report.Options{},
		"finished 1 FirstSeen Completed 0s+5m0s unobserved 5m0s, stalls []",
		"overtaken 1 FirstSeen Superseded 0s+5m0s unobserved 5m0s, stalls []",
		"edited 0 SpecChanged CompletedInGap 0s+5m0s unobserved 5m0s, stalls []",
		grown,
		"overtaken 2 NewResources CompletedInGap 0s+5m0s unobserved 5m0s, stalls []",
		"released 1 NewResources CompletedInGap 0s+5m0s unobserved 5m0s, stalls []",
		created)
	wantRollouts(t, log, report.Options{Clusters: []string{"b"}}, grown, created)
	wantRollouts(t, log, between(6*time.Minute, day))
}

func TestAPlacementThatWasOnlyOutOfSightWasNotRolledOut(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.StartUnsynced(t)
	hub.Place("", "seen", sim.PickAll(), "a").RollOut("a")
	partial := hub.Dump()
	hub.Place("", "left-out", sim.PickAll(), "a").RollOut("a")
	hub.Wait(time.Hour)
	logtest.Must(simtest.Read(t, partial).Import(t.Context(), s.Hub, k8sbridge.ImportOptions{At: hub.Now}))(t)
	hub.Wait(time.Hour)
	simtest.Relist(t, s.Hub, hub)
	wantRollouts(t, logtest.Must(s.Hub.Log(t.Context()))(t), report.Options{})
}
