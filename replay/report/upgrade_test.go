package report_test

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay/report"
)

// upgraded plays a recording, as the release before would have, and appends what this one would if its rules gave some keys other values.
func upgraded(t *testing.T, hub *sim.Hub, projection events.Projection, correct func(events.State)) *eventlog.Log {
	t.Helper()
	s := logtest.StartUnsynced(t)
	hub.Bookmark()
	simtest.Play(t, s.Hub, hub.Recording())
	stream := logtest.Must(s.Hub.Decisions(t.Context(), projection))(t)
	before, after := logtest.Must(stream.State(t.Context()))(t), logtest.Must(stream.State(t.Context()))(t)
	correct(after)
	decisions := s.Decisions(t, projection)
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_"+string(projection)))
	var origin events.Origin
	for _, decision := range decisions {
		decision.RulesVersion--
		s.Publish(t, decision.Decision)
		origin = decision.Origin
	}
	marker := events.NewChange(events.Key{Entity: events.EntityRules, Name: string(projection)}, nil,
		&events.RulesChange{From: origin.RulesVersion, To: origin.RulesVersion + 1})
	origin.RulesVersion, origin.Index, origin.Correction = origin.RulesVersion+1, origin.Index+1, true
	s.Decide(t, origin, append([]events.Change{marker}, before.Diff(after)...)...)
	return logtest.Must(s.Hub.Log(t.Context()))(t)
}

func TestACorrectionIsNoTransition(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	hub.Wait(time.Hour)
	policy.Report("c1", events.Compliant, "")
	hub.Wait(time.Hour)
	log := upgraded(t, hub, events.ProjectionCompliance, func(state events.State) {
		state[events.Key{Entity: events.EntityPolicyCluster, Namespace: "ns", Name: "p", Cluster: "c1"}] = &events.PolicyCluster{Compliant: events.Pending}
		delete(state, events.Key{Entity: events.EntityFreshness, Name: string(events.ProjectionCompliance)})
	})
	got := logtest.Must(report.Compliance(t.Context(), log, report.ComplianceOptions{}))(t)
	if row := got.Rows[0]; timesOf(row) != (times{unknown: time.Hour, pending: time.Hour}) || row.Transitions != 1 {
		t.Errorf("got %+v", row)
	}
	for want, options := range map[int]report.Options{1: between(0, time.Minute), 0: between(61*time.Minute, day)} {
		if got := logtest.Must(report.Compliance(t.Context(), log, report.ComplianceOptions{Options: options}))(t).Upgrades; len(got) != want {
			t.Errorf("%+v tells of the upgrades %v", options, got)
		}
	}
}

func TestACorrectionNeitherCompletesNorRepeatsARollout(t *testing.T) {
	hub := sim.NewHub(start)
	reworded := hub.Place("", "reworded", sim.PickAll(), "a")
	reworded.Begin("a")
	hub.Place("", "settled", sim.PickAll(), "a").Begin("a")
	for _, name := range []string{"renumbered", "unsettled"} {
		hub.Place("", name, sim.PickAll(), "a").RollOut("a")
	}
	hub.Wait(time.Hour)
	// Corrections are dated at the last decision before them, which is this.
	reworded.Fail("a", "quota")
	hub.Wait(time.Hour)
	log := upgraded(t, hub, events.ProjectionPlacement, func(state events.State) {
		placement := func(name string) *events.Placement {
			return state[events.Key{Entity: events.EntityPlacement, Name: name}].(*events.Placement)
		}
		placement("reworded").ObservedResourceIndex = "1"
		state[events.WarningStuck.Key(events.EntityPlacement, "", "reworded")].(*events.Warning).Message = "Other words."
		placement("settled").Phase = events.PhaseAvailable
		placement("renumbered").ObservedResourceIndex = "1"
		placement("unsettled").Phase = events.PhaseProgressing
	})
	wantRollouts(t, log, between(time.Minute, 2*time.Hour),
		"reworded 1 FirstSeen Unfinished 0s+2h0m0s unobserved 0s, stalls [2h0m0s]",
		"settled 0 FirstSeen Corrected 0s+1h0m0s unobserved 0s, stalls [1h0m0s]",
		"unsettled 0 RulesChanged Unfinished 1h0m0s+1h0m0s unobserved 0s, stalls []")
}
