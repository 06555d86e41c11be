package explain_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/workers"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// wantSaid checks that a key's explanation has each phrase.
func wantSaid(t *testing.T, log *eventlog.Log, key events.Key, at replay.Point, phrases ...string) {
	t.Helper()
	var text bytes.Buffer
	explanation := logtest.Must(explain.Key(t.Context(), log, key, explain.Options{At: at}))(t)
	logtest.Check(t, render.Explanations(&text, []explain.Explanation{explanation}))
	for _, phrase := range phrases {
		if !strings.Contains(text.String(), phrase) {
			t.Errorf("%q is not in:\n%s", phrase, &text)
		}
	}
}

var (
	head      replay.Point
	policyKey = events.Key{Entity: events.EntityPolicy, Namespace: "ns", Name: "p"}
)

func TestEveryDecisionIsExplainedByItsID(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	hub.Join("c1", nil)
	hub.Put(events.Ref{Kind: "Namespace", Name: "a"}, nil)
	a := hub.Place("", "a", sim.PickN(1), "c1")
	a.RollOut("c1")
	a.Guard("minAvailable", 1)
	a.Fail("c1", "down")
	a.Evict("e", "c1")
	staged := hub.Place("shop", "staged", sim.PickAll(), "c1")
	staged.Stage()
	staged.Override("password", "c1")
	run := staged.StartRun("r", sim.Stage{Name: "first", Clusters: []string{"c1"}}, sim.Stage{Name: "last"})
	run.Begin("c1")
	run.Finish("c1")
	run.Approve("")
	agent := hub.Deploy("ops", "agent", "c1")
	agent.Begin("c1")
	agent.Fail("c1", "down")
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	hub.Put(policy.Root(), sim.Object{"status": sim.Object{"compliant": "Compliant"}})
	hub.Put(a.Ref(), sim.Object{"status": sim.Object{"conditions": []sim.Object{{"type": "ClusterResourcePlacementScheduled", "status": "True"}}}})
	hub.Put(events.Ref{Kind: events.KindLegacyPlacement, Name: "old"}, sim.Object{"spec": sim.Object{"policy": sim.Object{"clusterNames": []string{"x"}}}})
	hub.Put(events.Ref{Kind: events.KindBudget, Name: "bad"}, sim.Object{"spec": "text"})
	hub.Wait(11 * time.Minute)
	hub.Bookmark()
	options := k8sbridge.ImportOptions{Configure: func(settings *events.Settings) { settings.RecordResources = true }}
	imported := logtest.Must(simtest.Read(t, hub.Recording()).Import(t.Context(), s.Hub, options))(t)
	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, imported.Head.Sequence, workers.Options{}))
	simtest.Relist(t, s.Hub, sim.NewHub(hub.Now.Add(time.Minute)))
	log := logtest.Must(s.Hub.Log(t.Context()))(t)

	explained := map[string]bool{}
	for _, entry := range logtest.Collect(t, replay.History(t.Context(), s.Hub, replay.Query{})) {
		sort := string(entry.Change.Entity) + entry.Change.Item + entry.Change.State
		if explained[sort] {
			continue
		}
		explained[sort], explained[string(entry.Change.Entity)+"?"] = true, true
		e := logtest.Must(explain.ByID(t.Context(), log, entry.ID(), replay.Options{}))(t)
		if e.Decision == nil || e.Decision.ID != entry.ID() || e.State != entry.Change.State || e.Rule == "" || len(e.Reasoning)+len(e.Inputs) == 0 &&
			e.Entity != events.EntityFreshness {
			t.Errorf("the decision on %s at fact %d gave %+v", entry.Change.Key, entry.Fact, e)
		}
		for _, input := range e.Inputs {
			if input.Fact == 0 {
				continue
			}
			fact := logtest.Must(log.Fact(t.Context(), input.Fact))(t)
			if fact.Subject != events.FactSubject(events.ObjectChange{Ref: input.Object}) || !fact.Time.Equal(input.Time) || input.Fact > entry.Fact {
				t.Errorf("%s cites %+v, but that fact is on %s", e.Key, input, fact.Subject)
			}
		}
	}
	for _, entity := range events.Entities() {
		if !explained[string(entity)+"?"] && entity != events.EntityRules {
			t.Errorf("the test has no %s", entity)
		}
	}
	if _, err := explain.ByID(t.Context(), log, uuid.Max, replay.Options{}); !errors.Is(err, explain.ErrNotFound) {
		t.Errorf("an unknown id gave %v", err)
	}
}

func TestAVerdictIsExplainedOnTheInputsOfItsMoment(t *testing.T) {
	hub := sim.NewHub(start)
	a := hub.Place("", "a", sim.PickN(3), "c1", "c2", "c3")
	a.RollOut("c1", "c2", "c3")
	hub.Wait(time.Minute)
	a.Guard("maxUnavailable", "30%")
	hub.Wait(time.Minute)
	// This changes the budget, but nothing that the rule reads.
	hub.Put(events.Ref{Kind: events.KindBudget, Name: "a"}, sim.Object{"labels": sim.Object{"team": "x"}})
	a.Evict("first", "c1")
	a.Evict("second", "c2")
	hub.Wait(time.Minute)
	a.Guard("minAvailable", 0)
	hub.Settle("second", events.True)
	hub.Delete(events.Ref{Kind: events.KindEviction, Name: "second"})

	wantSaid(t, simtest.Log(t, hub.Recording()), events.Key{Entity: events.EntityEviction, Name: "second"}, head,
		"was Blocked (BudgetExhausted) at 2030-01-01T00:02:00Z", `"30%" counts as 1`, "= 1 - (3 - 2) = 0.", "eviction first had reserved it",
		"sets maxUnavailable to 30% (fact 27, 2030-01-01T00:01:00Z).", "which disagrees", "The request was gone by 2030-01-01T00:03:00Z")
}

func TestDeletedObjectsAndReusedNames(t *testing.T) {
	hub := sim.NewHub(start)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	policy.Report("c1", events.NonCompliant, "the first")
	hub.Wait(time.Minute)
	hub.Delete(policy.Root())
	hub.Delete(policy.Replica("c1"))
	hub.Wait(time.Minute)
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.Compliant, "")
	log := simtest.Log(t, hub.Recording())

	wantSaid(t, log, policyKey, replay.AtTime(start), "reports NonCompliant: the first")
	wantSaid(t, log, policyKey, replay.AtTime(start.Add(time.Minute)), "was removed at 2030-01-01T00:01:00Z", "Until then it was NonCompliant",
		"Policy ns/p was deleted")
	wantSaid(t, log, policyKey, head, "has been Compliant since 2030-01-01T00:02:00Z", "The name was used before")
	if _, err := explain.Key(t.Context(), log, policyKey, explain.Options{At: replay.AtFact(1)}); !errors.Is(err, explain.ErrNotFound) {
		t.Errorf("before the policy: %v", err)
	}
}

func TestItSaysHowAFactWasLearnedAndWhatIsOutOfDate(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	simtest.Relist(t, s.Hub, hub)
	policy.Report("c1", events.Pending, "")
	hub.Wait(time.Hour)
	simtest.Relist(t, s.Hub, hub)
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	wantSaid(t, log, policyKey, head, "00:00:00Z, found by a listing)", "01:00:00Z, inferred: it happened earlier", "a listing ended")

	policy.Report("c1", events.Compliant, "")
	recorded := simtest.Record(t, s.Hub, hub.Recording())
	wantSaid(t, log, policyKey, head, "ns/p is Compliant.", "the worker is behind")

	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, recorded.Sequence, workers.Options{}))
	stale := s.Append(t, hub.Now,
		events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindPolicy, State: events.Listing}}},
		events.ObjectChange{Change: events.ObjectDeleted, Ref: policy.Replica("c1"), Inferred: true})
	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, stale.Sequence, workers.Options{}))
	wantSaid(t, log, policyKey, head, "the last state known", "c1/ns.p reports Compliant")
}
