package whatif_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

var (
	start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	three = []string{"c1", "c2", "c3"}
)

func rolledOut(hub *sim.Hub, name string, policy sim.Object, clusters ...string) *sim.Placement {
	placement := hub.Place("", name, policy, clusters...)
	placement.RollOut(clusters...)
	return placement
}

func drain(t *testing.T, log *eventlog.Log, clusters ...string) whatif.DrainPreview {
	t.Helper()
	return logtest.Must(whatif.Drain(t.Context(), log, clusters, whatif.Options{}))(t)
}

func wantVerdicts(t *testing.T, preview whatif.DrainPreview, want ...string) {
	t.Helper()
	var got []string
	for _, e := range preview.Evictions {
		got = append(got, fmt.Sprint(e.Cluster, " ", events.QualifiedName(e.Namespace, e.Placement), " ", e.Verdict, " ", e.Reason))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the verdicts are\n%s\nand not\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

func TestDrainJudgesEveryPlacementAndWritesNothing(t *testing.T) {
	hub := sim.NewHub(start)
	rolledOut(hub, "c", sim.PickFixed("c1"), "c1")
	rolledOut(hub, "b", sim.PickN(3), three...).Guard("minAvailable", 3)
	rolledOut(hub, "a", sim.PickN(3), three...).Guard("minAvailable", 2)
	hub.Place("team", "a", sim.PickAll(), "c1").RollOut("c1")
	log := simtest.Log(t, hub.Recording())
	head := logtest.Must(log.Head(t.Context()))(t)

	preview := drain(t, log, "c1")
	wantVerdicts(t, preview, "c1 a Allowed WithinBudget", "c1 b Blocked BudgetExhausted", "c1 c Invalid PickFixedPlacement",
		"c1 team/a Invalid NamespacedPlacement")
	if preview.Drainable || len(preview.Breaches) > 0 || preview.At != head {
		t.Errorf("got %+v", preview)
	}
	if after := logtest.Must(log.Head(t.Context()))(t); after != head {
		t.Errorf("the log grew to %d", after.Sequence)
	}
}

func TestDrainReservesInTheOrderGiven(t *testing.T) {
	hub := sim.NewHub(start)
	rolledOut(hub, "a", sim.PickN(3), three...).Guard("minAvailable", 2)
	log := simtest.Log(t, hub.Recording())

	preview := drain(t, log, "c3", "c1", "c3")
	wantVerdicts(t, preview, "c3 a Allowed WithinBudget", "c1 a Blocked BudgetExhausted")
	if held := preview.Evictions[1].Budget.Unavailable; len(held) != 1 || held[0].ReservedBy != "drain/c3/a" {
		t.Errorf("blocked by %+v", held)
	}
	if !drain(t, log, "c1").Drainable {
		t.Error("one cluster alone fits the budget")
	}
}

func TestDrainFindsTheBreachThatTheVerdictMisses(t *testing.T) {
	hub := sim.NewHub(start)
	for _, name := range []string{"intact", "once", "twice"} {
		placement := rolledOut(hub, name, sim.PickN(4), "c1", "c2", "c3", "c4")
		placement.Guard("maxUnavailable", 1)
		// A binding that is gone stops counting against the verdict.
		for _, cluster := range map[string][]string{"once": {"c4"}, "twice": {"c3", "c4"}}[name] {
			hub.Delete(placement.Binding(cluster))
		}
	}
	preview := drain(t, simtest.Log(t, hub.Recording()), "c1")
	want := []whatif.Breach{{Placement: "once", Available: 2, Required: 3}, {Placement: "twice", Available: 1, Required: 3, Already: true}}
	if !preview.Drainable || !slices.Equal(preview.Breaches, want) {
		t.Errorf("got %+v", preview)
	}
}

func TestDrainHonoursARealReservationOnlyWhileItHolds(t *testing.T) {
	hub := sim.NewHub(start)
	a := rolledOut(hub, "a", sim.PickN(3), three...)
	a.Guard("minAvailable", 2)
	a.Evict("real", "c2")
	hub.Wait(5 * time.Minute)
	hub.Bookmark()
	log := simtest.Log(t, hub.Recording())

	wantVerdicts(t, drain(t, log, "c1"), "c1 a Allowed WithinBudget")
	early := whatif.Options{At: replay.AtTime(start.Add(time.Minute))}
	wantVerdicts(t, logtest.Must(whatif.Drain(t.Context(), log, []string{"c1", "c2"}, early))(t),
		"c1 a Blocked BudgetExhausted", "c2 a Allowed AlreadyRemoving")
}

func TestWhatTheLogCannotAnswerIsAnError(t *testing.T) {
	hub := sim.NewHub(start)
	hub.Join("idle", nil)
	s := logtest.Start(t)
	simtest.Play(t, s.Hub, hub.Recording())
	log := logtest.Must(s.Hub.Log(t.Context()))(t)

	// A recording without bindings does not show that there are none, and a complete dump does.
	if preview := drain(t, log, "idle"); preview.Drainable || len(preview.Notes) != 2 {
		t.Errorf("got %+v", preview)
	}
	simtest.Relist(t, s.Hub, hub)
	if preview := drain(t, log, "idle"); !preview.Drainable || len(preview.Evictions) > 0 {
		t.Errorf("got %+v", preview)
	}
	if _, err := whatif.Drain(t.Context(), log, []string{"idle", "typo"}, whatif.Options{}); !errors.Is(err, whatif.ErrUnknownCluster) {
		t.Errorf("an unknown cluster gave %v", err)
	}
	s.Append(t, start, events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindBudget, State: events.Forbidden, Reason: "no list"}}})
	for _, at := range []replay.Point{{}, replay.AtFact(0)} {
		if _, err := whatif.Drain(t.Context(), log, []string{"idle"}, whatif.Options{At: at}); !errors.Is(err, whatif.ErrStale) {
			t.Errorf("a drain at %s gave %v", at, err)
		}
		if _, err := whatif.Apply(t.Context(), log, simtest.Read(t, []byte(budget+"{}")), whatif.Options{At: at}); !errors.Is(err, whatif.ErrStale) {
			t.Errorf("an apply at %s gave %v", at, err)
		}
	}
}
