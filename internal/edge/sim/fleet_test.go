package sim_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

var fleetStart = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func TestAFleetIsTheSameHoweverItIsWatched(t *testing.T) {
	t.Parallel()
	hour := fleetStart.Add(time.Hour)
	next := func(name string, calls ...time.Time) []byte {
		fleet := sim.NewFleet(name, fleetStart)
		for _, now := range calls {
			fleet.Watch(now)
		}
		return fleet.Watch(hour.Add(10 * time.Minute))
	}
	if !bytes.Equal(next("a", hour), next("a", fleetStart, fleetStart.Add(time.Minute), hour)) {
		t.Error("watching the fleet changed it")
	}
	if bytes.Equal(next("a", hour), next("b", hour)) {
		t.Error("two names give one fleet")
	}
	if objects := bytes.Count(sim.NewFleet("a", fleetStart).Watch(fleetStart.Add(4*time.Hour)), []byte("\n")); objects > 85 {
		t.Errorf("after four hours the hub has grown to %d objects", objects)
	}
}

func TestAFleetIsEventfulAndAgreesWithTheRules(t *testing.T) {
	t.Parallel()
	s, fleet := Start(t), sim.NewFleet("a", fleetStart)
	simtest.Play(t, s.Hub, append(fleet.Watch(fleetStart), fleet.Watch(fleetStart.Add(time.Hour))...))
	seen := map[string]bool{}
	for _, projection := range []events.Projection{events.ProjectionPlacement, events.ProjectionCompliance, events.ProjectionEviction} {
		for _, decision := range s.Decisions(t, projection) {
			change := Must(decision.Change())(t)
			seen[change.State] = true
			if eviction, ok := change.Value.(*events.Eviction); ok && eviction.Hub != nil && !*eviction.Hub.Agrees {
				t.Errorf("%s: %s", change.Key, eviction.Detail())
			}
		}
	}
	for state, want := range map[string]bool{
		"Available": true, "Progressing": true, "Failing": true, "NonCompliant": true, "Allowed": true, "Blocked": true,
		"Malformed": false, "Faulty": false, "Invalid": false,
	} {
		if seen[state] != want {
			t.Errorf("something was %s: %t", state, seen[state])
		}
	}
}

// runAged runs a bridge on a fleet that is older than its log, until done holds for the facts.
func runAged(t *testing.T, s *Server, age time.Duration, done func(events.ObjectChange) bool) {
	t.Helper()
	bridge := Must(k8sbridge.New(k8sbridge.Config{Simulation: func(since time.Time) func(time.Time) []byte {
		fleet, passed := sim.NewFleet("a", since), age
		return func(time.Time) []byte {
			passed += time.Minute
			return fleet.Watch(since.Add(passed))
		}
	}}))(t)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	result := make(chan error, 1)
	go func() { result <- bridge.Run(ctx, s.Hub) }()
	Eventually(t, "the bridge is ready", func() bool { return bridge.Ready() == nil })
	Eventually(t, "the change is recorded", func() bool {
		for _, fact := range s.Facts(t) {
			if change, ok := Must(fact.Body())(t).(events.ObjectChange); ok && done(change) {
				return true
			}
		}
		return false
	})
	stop()
	Check(t, <-result)
}

func TestASimulatedBridgeAdmitsItsGap(t *testing.T) {
	t.Parallel()
	s := Start(t)
	runAged(t, s, 0, func(change events.ObjectChange) bool {
		if change.Inferred {
			t.Fatalf("%s is inferred in the first run", change.Ref)
		}
		return change.Change == events.ObjectChanged
	})
	runAged(t, s, time.Hour, func(change events.ObjectChange) bool { return change.Inferred && change.Change == events.ObjectDeleted })
	for _, fact := range s.Facts(t) {
		if change, _ := Must(fact.Body())(t).(events.ObjectChange); change.Kind == events.KindMemberCluster && change.Change == events.ObjectDeleted {
			t.Errorf("the restart replaced %s", change.Ref)
		}
		if bytes.Contains(fact.Data, []byte(sim.SecretValue)) {
			t.Errorf("fact %d holds a payload", fact.Sequence)
		}
	}
}

func TestASimulatedBridgeLeavesARealHistoryAlone(t *testing.T) {
	t.Parallel()
	s := Start(t)
	ref := events.Ref{Kind: events.KindMemberCluster, Name: "prod"}
	head := s.Append(t, fleetStart, events.ObjectChange{Change: events.ObjectAdded, Ref: ref, UID: "6f1c1a52-3c1e-4b7d-9a55-0d2b7c9e8f10", Object: []byte("{}")})
	config := k8sbridge.Config{Simulation: func(since time.Time) func(time.Time) []byte { return sim.NewFleet("a", since).Watch }}
	if err := Must(k8sbridge.New(config))(t).Run(t.Context(), s.Hub); err == nil || !strings.Contains(err.Error(), "holds a real history") {
		t.Errorf("the bridge ended with %v", err)
	}
	if facts := s.Facts(t); facts[len(facts)-1].Hash != head.Hash {
		t.Error("the bridge added facts")
	}
}
