package replay_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

var historyStart = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

// decidedOn returns a server with a recording's facts, decisions and several snapshots.
func decidedOn(t *testing.T, recording []byte) *logtest.Server {
	t.Helper()
	s := logtest.Start(t)
	head := simtest.Record(t, s.Hub, recording)
	logtest.Check(t, workers.CatchUp(t.Context(), s.Hub, head.Sequence, workers.Options{SnapshotEvery: 1}))
	return s
}

func TestThreeWaysToAPastStateAgree(t *testing.T) {
	s := decidedOn(t, sim.Story(historyStart))
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	head := logtest.Must(log.Head(t.Context()))(t).Sequence
	for sequence := uint64(1); sequence <= head; sequence += 37 {
		at, folded := replay.AtFact(sequence), uint64(0)
		fromFacts := logtest.Must(replay.FoldAt(t.Context(), log, at, replay.Options{FromStart: true}))(t).State()
		fromSnapshot := logtest.Must(replay.FoldAt(t.Context(), log, at, replay.Options{Progress: func(done, _ uint64) { folded = done }}))(t).State()
		fromDecisions := events.State{}
		for _, entry := range logtest.Collect(t, replay.History(t.Context(), s.Hub, replay.Query{To: at})) {
			fromDecisions.Apply(entry.Change)
		}
		if differences := slices.Concat(fromFacts.Diff(fromSnapshot), fromFacts.Diff(fromDecisions)); len(differences) > 0 {
			t.Errorf("at fact %d they differ on %s", sequence, differences[0].Key)
		}
		if folded > 80 {
			t.Errorf("reaching fact %d took %d facts, so no snapshot was used", sequence, folded)
		}
	}
}

func TestHistoryOutlivesThePolicyAndItsCluster(t *testing.T) {
	hub := sim.NewHub(historyStart)
	hub.Join("c1", nil)
	policy := hub.Govern("sec", "audit", "", "", "", "c1", "c2")
	for flip := range 25 {
		hub.Wait(time.Minute)
		policy.Report("c1", []events.Compliance{events.NonCompliant, events.Compliant}[flip%2], "flipped")
	}
	hub.Delete(policy.Root())
	hub.Delete(policy.Replica("c1"))
	hub.Delete(events.Ref{Kind: events.KindManagedCluster, Name: "c1"})
	s := decidedOn(t, hub.Recording())

	query := replay.Query{Filter: events.Filter{Name: "audit", Cluster: "c1"}, Events: []events.KeyEvent{events.KeyChanged}}
	flips := logtest.Collect(t, replay.History(t.Context(), s.Hub, query))
	if len(flips) != 25 {
		t.Fatalf("got %d transitions", len(flips))
	}
	for i, flip := range flips {
		if want := historyStart.Add(time.Duration(i+1) * time.Minute); !flip.Time.Equal(want) || flip.Change.State == flip.Change.PreviousState {
			t.Errorf("transition %d is %s at %s", i+1, flip.Data, flip.Time)
		}
	}

	// Both bounds are included, be they times or facts.
	query.From, query.To, query.States = replay.AtTime(flips[2].Time), replay.AtFact(flips[6].Fact), []string{"noncompliant"}
	if got := logtest.Collect(t, replay.History(t.Context(), s.Hub, query)); len(got) != 3 || got[0].Fact != flips[2].Fact || got[2].Fact != flips[6].Fact {
		t.Errorf("got %d violations between the third and the seventh transition", len(got))
	}
}

func TestAClusterSelectsItsEvictionsAndWarningsToo(t *testing.T) {
	s := decidedOn(t, sim.Story(historyStart))
	for cluster, want := range map[string][]string{
		"east-2": {"added storefront", "removed storefront"},
		"west-1": {"added drain-west-1", "changed drain-west-1", "added drain-west-1-again", "changed drain-west-1-again"},
	} {
		var got []string
		query := replay.Query{Filter: events.Filter{Cluster: cluster, Entities: []events.Entity{events.EntityEviction, events.EntityWarning}}}
		for _, entry := range logtest.Collect(t, replay.History(t.Context(), s.Hub, query)) {
			got = append(got, string(entry.Change.Event)+" "+entry.Change.Name)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q", cluster, got)
		}
	}
}

func TestAClustersHistoryKeepsTheEndOfWhatBeganBeforeTheRange(t *testing.T) {
	hub, s := sim.NewHub(historyStart), logtest.StartUnsynced(t)
	placement := hub.Place("", "web", sim.PickN(2), "a", "b")
	placement.RollOut("b")
	placement.Begin("a")
	placement.Evict("deleted", "a")
	placement.Evict("elsewhere", "b")
	hub.Wait(time.Hour)
	hub.Bookmark()
	hub.Wait(time.Minute)
	from := hub.Now
	placement.Succeed("a")
	hub.Delete(events.Ref{Kind: events.KindEviction, Name: "deleted"})
	hub.Delete(events.Ref{Kind: events.KindEviction, Name: "elsewhere"})
	simtest.Play(t, s.Hub, hub.Recording())

	var got []string
	filter := events.Filter{Cluster: "a", Entities: []events.Entity{events.EntityEviction, events.EntityWarning}}
	for _, entry := range logtest.Collect(t, replay.History(t.Context(), s.Hub, replay.Query{Filter: filter, From: replay.AtTime(from)})) {
		got = append(got, string(entry.Change.Event)+" "+entry.Change.String())
	}
	if !slices.Contains(got, "removed warning web (Stuck)") || !slices.Contains(got, "removed eviction deleted") || slices.Contains(got, "removed eviction elsewhere") {
		t.Errorf("got %q", got)
	}
}
