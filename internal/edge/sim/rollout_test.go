package sim_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

// A write is a watch event, as far as these tests read it.
type write struct {
	Time   time.Time `json:"time"`
	Type   string    `json:"type"`
	Object struct {
		kube.Common
		Kind string `json:"kind"`
		Spec struct {
			State string `json:"state"`
		} `json:"spec"`
		Status struct {
			Conditions       kube.Conditions          `json:"conditions"`
			AgentStatus      []kube.AgentStatus       `json:"agentStatus"`
			FailedPlacements []events.FailedPlacement `json:"failedPlacements"`
		} `json:"status"`
	} `json:"object"`
}

func writesOf(t *testing.T, recording []byte) (writes []write) {
	t.Helper()
	for line := range bytes.Lines(recording) {
		var w write
		Check(t, json.Unmarshal(line, &w))
		writes = append(writes, w)
	}
	return writes
}

// kind is the same for both scopes.
func (w write) kind() string { return strings.TrimPrefix(w.Object.Kind, "Cluster") }

func describe(c events.Condition) string { return fmt.Sprintf("%s=%s/%s", c.Type, c.Status, c.Reason) }

// state sums an object up. Conditions of an earlier generation are in brackets.
func (w write) state() string {
	if w.Type == "DELETED" {
		return "gone"
	}
	words := strings.Fields(w.Object.Spec.State)
	if w.Object.Deleting() {
		words = append(words, "deleting")
	}
	for _, c := range w.Object.Status.Conditions {
		if c.ObservedGeneration == w.Object.Metadata.Generation {
			words = append(words, describe(c))
		} else {
			words = append(words, "("+describe(c)+")")
		}
	}
	for _, failed := range w.Object.Status.FailedPlacements {
		words = append(words, "failed:"+failed.Condition.Type)
	}
	return strings.Join(words, " ")
}

// A step is a binding's change from one state to another.
type step struct{ from, to string }

func stepsOf(writes []write) map[step]int {
	steps, states := map[step]int{}, map[string]string{}
	for _, w := range writes {
		uid := w.Object.Metadata.UID
		before, known := states[uid]
		// A listing begins anywhere, but a new binding is Scheduled.
		if w.kind() == "ResourceBinding" && before != w.state() && (known || w.Object.Spec.State == "Scheduled") {
			steps[step{before, w.state()}]++
		}
		states[uid] = w.state()
	}
	return steps
}

// conditionsOf names each condition and the place where it stands.
func conditionsOf(writes []write) map[string]bool {
	found := map[string]bool{}
	for _, w := range writes {
		for _, c := range w.Object.Status.Conditions {
			found[w.kind()+" "+describe(c)] = true
		}
		for _, agent := range w.Object.Status.AgentStatus {
			for _, c := range agent.Conditions {
				found["agent "+describe(c)] = true
			}
		}
		for _, failed := range w.Object.Status.FailedPlacements {
			found["failed "+describe(failed.Condition)] = true
		}
	}
	return found
}

// A binding's states on a real hub.
const (
	started    = "Bound RolloutStarted=True/RolloutStarted"
	handedOver = " Overridden=True/NoOverrideSpecified WorkSynchronized=True/AllWorkSynced"
	served     = handedOver + " Applied=True/AllWorkHaveBeenApplied Available=True/AllWorkAreAvailable"
	wasServed  = " (Overridden=True/NoOverrideSpecified) (WorkSynchronized=True/AllWorkSynced) (Applied=True/AllWorkHaveBeenApplied) (Available=True/AllWorkAreAvailable)"

	inProgress   = started + handedOver + " Applied=False/ApplyInProgress"
	notApplied   = started + handedOver + " Applied=False/NotAllWorkHaveBeenApplied"
	failed       = notApplied + " failed:Applied"
	podsStarting = started + handedOver + " Applied=True/AllWorkHaveBeenApplied Available=False/NotAllWorkAreAvailable failed:Available"
	available    = started + served
)

func TestAPlacementsLifeIsWrittenAsAHubWritesIt(t *testing.T) {
	hub := sim.NewHub(fleetStart)
	web := hub.Place("", "web", sim.PickN(1), "a")
	web.Begin("a")
	web.Apply("a")
	web.Succeed("a")
	web.Release()
	web.Begin("a")
	web.Fail("a", "refused")
	web.Succeed("a")
	web.StartRemoving("a")
	hub.Delete(web.Binding("a"))
	web.Schedule()

	var got []string
	for _, w := range writesOf(t, hub.Recording()) {
		got = append(got, strings.TrimSpace(strings.TrimPrefix(w.kind(), "ResourceBinding")+" "+w.state()))
	}
	want := []string{
		"ResourcePlacement", "SchedulingPolicySnapshot", "ResourceSnapshot",
		"Scheduled", "SchedulingPolicySnapshot Scheduled=True/SchedulingPolicyFulfilled",
		"Bound", started, inProgress, notApplied, podsStarting, available,

		"ResourceSnapshot", "ResourceSnapshot",
		"Bound RolloutStarted=False/RolloutNotStartedYet" + served,
		"Bound (RolloutStarted=False/RolloutNotStartedYet)" + wasServed,
		started + wasServed, inProgress, failed, available,

		"Bound deleting (RolloutStarted=True/RolloutStarted)" + wasServed, "gone",
		"SchedulingPolicySnapshot Scheduled=False/SchedulingPolicyUnfulfilled",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got\n%s\n\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// players returns the writes of the demo, of a simulated bridge's first hours, and of the benchmarks.
func players(t *testing.T) map[string][]write {
	t.Helper()
	fleet := sim.NewFleet("a", fleetStart)
	var benchmark []byte
	hub := load.New(load.Shape{Members: 5, Placements: 2, Spread: 5, Managed: 1}, fleetStart)
	for object := range hub.Objects() {
		benchmark = append(benchmark, hub.Event("ADDED", object)...)
	}
	for range 200 {
		benchmark = append(benchmark, hub.Event("MODIFIED", hub.Change())...)
	}
	return map[string][]write{
		"story":     writesOf(t, sim.Story(fleetStart)),
		"fleet":     writesOf(t, append(fleet.Watch(fleetStart), fleet.Watch(fleetStart.Add(time.Hour))...)),
		"benchmark": writesOf(t, benchmark),
	}
}

func TestEveryPlayerHasHealthyRolloutsWithFalseConditionsAndFailures(t *testing.T) {
	t.Parallel()
	for name, writes := range players(t) {
		steps := stepsOf(writes)
		for _, want := range []step{
			{started + wasServed, inProgress}, {inProgress, notApplied}, {notApplied, podsStarting}, {podsStarting, available}, {inProgress, failed},
		} {
			if steps[want] == 0 {
				t.Errorf("the %s never goes from\n%s to\n%s", name, want.from, want.to)
			}
		}
		if !conditionsOf(writes)["failed Applied=False/ManifestApplyFailed"] {
			t.Errorf("the %s has no apply error", name)
		}
	}
}

func TestTheStoryAndTheFleetHaveASilentCluster(t *testing.T) {
	t.Parallel()
	all := players(t)
	for _, name := range []string{"story", "fleet"} {
		var silence time.Duration
		heard := map[string]time.Time{}
		for _, w := range all[name] {
			if uid := w.Object.Metadata.UID; w.kind() == "MemberCluster" {
				if last, known := heard[uid]; known {
					silence = max(silence, w.Time.Sub(last))
				}
				heard[uid] = w.Time
			}
		}
		expired := conditionsOf(all[name])["ManagedCluster ManagedClusterConditionAvailable=Unknown/ManagedClusterLeaseUpdateStopped"]
		if silence <= events.HeartbeatTimeout || !expired {
			t.Errorf("the %s's longest silence is %s, and a lease expired: %t", name, silence, expired)
		}
	}
}

func TestRealRecordingsHaveTheSameSteps(t *testing.T) {
	root := os.Getenv("FLEETFOLD_E2E_RECORDINGS")
	if root == "" {
		t.Skip("the simulator was not held against real recordings: set FLEETFOLD_E2E_RECORDINGS to their folder")
	}
	var recorded []write
	for _, product := range []string{"kubefleet", "ocm"} {
		recorded = append(recorded, writesOf(t, Must(os.ReadFile(filepath.Join(root, product, "watch.jsonl")))(t))...)
	}
	realSteps, realConditions, played := stepsOf(recorded), conditionsOf(recorded), map[step]int{}
	// The recordings' members were scripted, and their pods ready at once. A real member agent adds these.
	for _, withPods := range []step{{notApplied, podsStarting}, {failed, podsStarting}, {podsStarting, available}} {
		realSteps[withPods]++
	}
	realConditions["ResourceBinding Available=False/NotAllWorkAreAvailable"] = true
	realConditions["failed Available=False/ManifestNotAvailableYet"] = true
	unrecorded := slices.DeleteFunc([]string{"StagedUpdateRun", "ApprovalRequest", "ManifestWork"}, func(kind string) bool {
		return slices.ContainsFunc(recorded, func(w write) bool { return w.kind() == kind })
	})
	if len(unrecorded) > 0 {
		t.Logf("not held against a real hub, since no recording has one: %s", strings.Join(unrecorded, ", "))
	}

	for name, writes := range players(t) {
		steps := stepsOf(writes)
		for s := range steps {
			if realSteps[s] == 0 {
				t.Errorf("the %s goes, as no real binding does, from\n%s to\n%s", name, s.from, s.to)
			}
		}
		for condition := range conditionsOf(writes) {
			if kind, _, _ := strings.Cut(condition, " "); !realConditions[condition] && !slices.Contains(unrecorded, kind) {
				t.Errorf("the %s has %s, and no recording does", name, condition)
			}
		}
		maps.Copy(played, steps)
	}
	const common = 4
	for s, count := range realSteps {
		if count >= common && played[s] == 0 {
			t.Errorf("real bindings go %d times, and no simulated one ever, from\n%s to\n%s", count, s.from, s.to)
		}
	}
}
