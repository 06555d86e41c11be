package workers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

func TestRestartsGoOnFromTheLastSnapshot(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	for _, span := range [][2]uint64{{1, 40}, {41, 41}, {42, 170}, {171, last(facts)}} {
		options, first := firstFolded(Options{SnapshotEvery: 1})
		logtest.Check(t, CatchUp(t.Context(), s.Hub, span[1], options))
		if *first != span[0] {
			t.Errorf("the worker began at fact %d, not %d", *first, span[0])
		}
	}
	checkExactlyOnce(t, s.Hub, facts)
	snapshots := logtest.Must(s.Hub.Snapshots(t.Context()))(t)
	if kept := slices.DeleteFunc(slices.Clone(snapshots), func(s eventlog.SnapshotEntry) bool { return s.Interim }); len(kept) < 2 || len(snapshots) > len(kept)+1 {
		t.Errorf("%d snapshots remain, %d of them to stay", len(snapshots), len(kept))
	}
}

// A batch can be torn, so each stream may end anywhere: inside a fact's decisions, and far from the others.
func TestStreamsThatEndAnywhereAreCompleted(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	want := logtest.Derive(t, facts)
	for round := range 4 {
		hub := logtest.Must(s.Store.Hub(fmt.Sprint("torn-", round)))(t)
		copyFacts(t, hub, facts)
		for i, projection := range events.Projections() {
			all := want[projection]
			from := len(all) * ((round + i) % 4) / 4
			inside := slices.IndexFunc(all[from:], func(d events.Decision) bool { return !d.Last })
			publish(t, hub, projection, all[:from+inside+1])
		}
		logtest.Check(t, CatchUp(t.Context(), hub, last(facts), Options{}))
		checkExactlyOnce(t, hub, facts)
	}
}

// Leases only save work: sessions that ignore them still store each decision once.
func TestRivalsStoreEachDecisionOnce(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	var rivals errgroup.Group
	for i := range uint64(3) {
		rivals.Go(func() error {
			for {
				err := runSession(t.Context(), log, last(facts), Options{SnapshotEvery: 70 + i}.withDefaults())
				if !errors.Is(err, eventlog.ErrConflict) {
					return err
				}
			}
		})
	}
	logtest.Check(t, rivals.Wait())
	checkExactlyOnce(t, s.Hub, facts)
}

func TestAStandbyTakesOverALiveHub(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	hub := logtest.Must(s.Store.Hub("live"))(t)
	run := func(ctx context.Context) error { return Run(ctx, hub, Options{}) }
	stopFirst := background(t, run)
	copyFacts(t, hub, facts[:100])
	awaitProgress(t, hub, 100)

	background(t, run)
	copyFacts(t, hub, facts[100:150])
	stopFirst()
	copyFacts(t, hub, facts[150:])
	// This one must wait for the worker that has the hub, and fold nothing itself.
	logtest.Eventually(t, "the standby has the hub", func() bool { return logtest.Must(hub.Holder(t.Context(), eventlog.RoleWorker))(t) != nil })
	options, first := firstFolded(Options{})
	logtest.Check(t, CatchUp(t.Context(), hub, last(facts), options))
	if *first != 0 {
		t.Errorf("a second worker folded from fact %d", *first)
	}
	checkExactlyOnce(t, hub, facts)
}

func TestADeletedDecisionStreamIsRebuiltAsItWas(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{SnapshotEvery: 1}))
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_placement"))
	rebuilt := func(projection events.Projection) {
		t.Helper()
		want := uint64(len(logtest.Derive(t, facts)[projection]))
		logtest.Eventually(t, "the stream is rebuilt", func() bool {
			stream, err := s.Hub.Decisions(t.Context(), projection)
			return err == nil && logtest.Must(stream.Tail(t.Context()))(t).Sequence >= want
		})
		checkExactlyOnce(t, s.Hub, facts)
	}
	background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{}) })
	rebuilt(events.ProjectionPlacement)

	// The worker is running now, and has nothing to write.
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_eviction"))
	rebuilt(events.ProjectionEviction)
}

func TestADamagedSnapshotCostsOnlyTime(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, 200, Options{SnapshotEvery: 120}))
	newest := newestSnapshot(t, s)
	cutShort := func(yield func([]byte, error) bool) { yield([]byte(`{"header":{}}`), nil) }
	logtest.Check(t, s.Hub.SaveSnapshot(t.Context(), newest, cutShort))

	options, first := firstFolded(Options{})
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), options))
	if newest.Position.Sequence != 200 || *first != 121 {
		t.Errorf("with the snapshot at %d damaged, the worker began at fact %d", newest.Position.Sequence, *first)
	}
	checkExactlyOnce(t, s.Hub, facts)
}

func TestDecisionsThatDoNotFollowFromTheFactsAreRefused(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	decisions := logtest.Derive(t, facts)[events.ProjectionEviction]
	forged := slices.Clone(decisions)
	forged[len(forged)-1].Data = []byte(`{}`)
	_, otherFacts := recorded(t)
	for name, c := range map[string]struct {
		facts     []events.Fact
		decisions []events.Decision
		want      error
	}{
		"facts-from-a-backup": {facts[:50], decisions, ErrDiverged},
		"forged-decision":     {facts, forged, ErrDiverged},
		"recreated-facts":     {otherFacts, decisions, eventlog.ErrForeignDecisions},
	} {
		hub := logtest.Must(s.Store.Hub(name))(t)
		copyFacts(t, hub, c.facts)
		publish(t, hub, events.ProjectionEviction, c.decisions)
		if err := Run(t.Context(), hub, Options{}); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
		if got := stored(t, hub, events.ProjectionEviction); len(got) != len(c.decisions) {
			t.Errorf("%s: the stream grew to %d decisions", name, len(got))
		}
	}
}

func TestAWorkerStoppedWithinAFactSavesNoSnapshotOfIt(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	hub := sim.NewHub(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	clusters := make([]string, maxPending+1)
	for i := range clusters {
		clusters[i] = fmt.Sprint("c", i)
	}
	hub.Join("c0", nil)
	hub.Place("", "wide", sim.PickFixed(clusters...))
	facts := record(t, s, hub.Recording())

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	interrupted := withRules(events.ProjectionClusters, 0, func(_ *fold.World, ledger *fold.Ledger) {
		if len(slices.Collect(ledger.Keys(events.EntityCandidate, "", "wide"))) > maxPending {
			cancel()
		}
	})
	if err := CatchUp(ctx, s.Hub, last(facts), Options{rules: interrupted}); !errors.Is(err, context.Canceled) {
		t.Fatalf("the worker ended with %v", err)
	}
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{}))
	checkExactlyOnce(t, s.Hub, facts)
}

func TestAWorkerKeepsTheCaches(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	states := func() (kinds []events.KindCoverage) {
		for _, kind := range logtest.Must(log.Coverage(t.Context(), last(facts)))(t) {
			kinds = append(kinds, kind.KindCoverage)
		}
		return kinds
	}
	fromFacts := states()
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{}))
	snapshot := newestSnapshot(t, s)
	if len(fromFacts) == 0 || len(snapshot.Coverage) != len(fromFacts) || !slices.Equal(states(), fromFacts) {
		t.Errorf("the snapshot gives the coverage %v, and the facts %v", states(), fromFacts)
	}
}

func TestASnapshotThatFallsDueAtTheLastFactIsSaved(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	logtest.Check(t, CatchUp(t.Context(), s.Hub, last(facts), Options{SnapshotEvery: last(facts)}))
	if snapshots := logtest.Must(s.Hub.Snapshots(t.Context()))(t); len(snapshots) != 1 || snapshots[0].Interim {
		t.Errorf("the snapshots are %+v", snapshots)
	}
}

func TestASnapshotWaitsForTheEndOfAListing(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	cover := func(state events.CoverageState) events.Body {
		return events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindManagedCluster, State: state}}}
	}
	cluster := func(i int) events.Body {
		return events.ObjectChange{Change: events.ObjectAdded, Ref: events.Ref{Kind: events.KindManagedCluster, Name: fmt.Sprint("c", i)}, Object: []byte(`{}`)}
	}
	appender := logtest.Must(s.Hub.Appender(t.Context()))(t)
	add := func(body events.Body) { logtest.Must(appender.Add(time.Unix(0, 0), body))(t) }
	for _, ends := range []bool{true, false} {
		add(cover(events.Listing))
		for i := range 50 {
			add(cluster(i % 30))
		}
		if ends {
			add(cover(events.Watching))
		}
	}
	for range 15 {
		add(cluster(0))
	}
	logtest.Check(t, appender.Flush(t.Context()))
	logtest.Check(t, CatchUp(t.Context(), s.Hub, appender.Head().Sequence, Options{SnapshotEvery: 10}))

	var kept []uint64
	for _, snapshot := range logtest.Must(s.Hub.Snapshots(t.Context()))(t) {
		if !snapshot.Interim {
			kept = append(kept, snapshot.Sequence)
		}
	}
	slices.Sort(kept)
	// The first listing ends at fact 53. The second never does, and is waited for during twice as many facts as there are objects.
	if want := []uint64{53, 53 + 2*30}; !slices.Equal(kept, want) {
		t.Errorf("snapshots are at %v, not %v", kept, want)
	}
}
