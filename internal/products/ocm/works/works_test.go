package works_test

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
	"github.com/fleetfold/fleetfold/internal/products/ocm/works"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) { foldtest.Scenarios(t, works.Spec()) }

func TestOneClusterCostsTheSameInAnyFleet(t *testing.T) {
	foldtest.FlatCost(t, works.Spec(), foldtest.Workload{
		Once: "watching",
		Each: `
			put ManagedCluster c# $cluster(True)
			put ManifestWork c#/web {$owned(1), $well(1)}`,
		Cycle: `
			put ManifestWork c1/web {$owned(1), $refused(1)}
			put ManifestWorkReplicaSet shop/web $set(1,0,1,0s)
			put ManagedCluster c1 $cluster(Unknown)
			put ManagedCluster c1 $cluster(True)
			put ManifestWork c1/web {$owned(1), $well(1)}
			put ManifestWorkReplicaSet shop/web $set(1,1,1,0s)`,
	})
}

func TestProperties(t *testing.T) {
	foldtest.Properties(t, foldtest.Suite{
		Spec: works.Spec(),
		Setup: func(*rapid.T) []events.Body {
			return []events.Body{events.Coverage{Kinds: []events.KindCoverage{{Kind: ocm.KindWork, State: events.Watching}}}}
		},
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick(t, drawWork, drawWork, drawWork, drawSet, drawCluster)(t)
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) { return twin{}.check },
		States: []string{
			"work Available", "work Progressing", "work Failing", "work Deleting", "work Scheduling", "work Unscheduled",
			"work-cluster Available", "work-cluster Failing", "warning TooFewClusters", "warning NoResources", "warning HubDisagrees",
		},
	})
}

func cluster(t *rapid.T) string { return foldtest.Pick(t, "c1", "c2") }

func drawCluster(t *rapid.T) events.ObjectChange {
	view := new(kube.ManagedCluster)
	view.Status.Conditions = kube.Conditions{{Type: "ManagedClusterConditionAvailable", Status: foldtest.Pick(t, events.True, events.Unknown)}}
	return foldtest.Object(t, events.KindManagedCluster, "", cluster(t), view)
}

func drawWork(t *rapid.T) events.ObjectChange {
	work := &ocm.Work{Spec: foldtest.Usually(t, new(ocm.WorkSpec), nil)}
	work.Metadata.Generation, work.Metadata.DeletionTimestamp = 1, foldtest.Usually(t, "", "2030-01-01T00:00:00Z")
	work.Metadata.Labels = kube.LabelsOf(map[string]string{ocm.LabelReplicaSet: foldtest.Pick(t, "shop.web", "", "shop.web")})
	for _, name := range []string{"Applied", "Available", foldtest.Usually(t, "Other", "Degraded", "Progressing")} {
		status := foldtest.Usually(t, events.True, events.False, events.False, events.Unknown)
		work.Status.Conditions = append(work.Status.Conditions, ocm.Report{Type: name, Status: status, ObservedGeneration: foldtest.Usually[int64](t, 1, 0)})
	}
	return foldtest.Object(t, ocm.KindWork, cluster(t), foldtest.Usually(t, "a", "b"), work)
}

func drawSet(t *rapid.T) events.ObjectChange {
	set := &ocm.ReplicaSet{Spec: new(ocm.ReplicaSetSpec)}
	set.Metadata.Generation, set.Metadata.DeletionTimestamp = foldtest.Pick[int64](t, 1, 2), foldtest.Usually(t, "", "2030-01-01T00:00:00Z")
	set.Status.Summary.DesiredTotal, set.Status.Summary.Updated = foldtest.Pick(t, 0, 1, 2), foldtest.Pick(t, 2, 1)
	set.Status.Conditions = ocm.Reports{foldtest.Pick(t,
		ocm.Report{Type: "ManifestworkApplied", Status: events.True}, ocm.Report{Type: "PlacementVerified", Status: events.False, Reason: "PlacementDecisionNotFound"})}
	return foldtest.Object(t, ocm.KindReplicaSet, "shop", "web", set)
}

// A twin works out every state from the hub alone. It has the observed time at which each entry was last seen to be
// finished or absent, which no Stuck warning may be nearer to than its deadline.
type twin map[string]time.Duration

func phaseOf(work *ocm.Work) string {
	says := map[string]events.ConditionStatus{}
	for _, report := range work.Status.Conditions {
		says[report.Type] = report.Status
		if report.ObservedGeneration != 1 {
			says[report.Type] = events.Unknown
		}
	}
	absentOrFalse := func(name string) bool { return says[name] == "" || says[name] == events.False }
	switch {
	case work.Deleting():
		return "0 Deleting"
	case says["Applied"] == events.False || says["Applied"] == events.True && says["Degraded"] == events.True:
		return "3 Failing"
	case says["Applied"] == events.True && says["Available"] == events.True && absentOrFalse("Degraded") && absentOrFalse("Progressing"):
		return "1 Available"
	}
	return "2 Progressing"
}

func (rested twin) check(t *rapid.T, hub *foldtest.Hub, state events.State) {
	entries, counts := map[string]map[string]string{}, map[string]int{}
	for ref, work := range foldtest.Views[ocm.Work](hub, ocm.KindWork) {
		if work.Spec == nil {
			continue
		}
		name := ref.Name
		if work.Metadata.Labels.Get(ocm.LabelReplicaSet) != "" {
			name = "shop/web"
		}
		counts[name]++
		if entries[name] == nil {
			entries[name] = map[string]string{}
		}
		entries[name][ref.Namespace] = max(entries[name][ref.Namespace], phaseOf(work))
	}
	set := foldtest.Views[ocm.ReplicaSet](hub, ocm.KindReplicaSet)[events.Ref{Kind: ocm.KindReplicaSet, Namespace: "shop", Name: "web"}]
	want := map[string]string{}
	for name, byCluster := range entries {
		want["work "+name] = slices.Max(slices.Collect(maps.Values(byCluster)))[2:]
		for cluster, phase := range byCluster {
			view := foldtest.Views[kube.ManagedCluster](hub, events.KindManagedCluster)[events.Ref{Kind: events.KindManagedCluster, Name: cluster}]
			if view != nil && view.Unavailable() != nil {
				phase += "?"
			}
			want["work-cluster "+name+" on "+cluster] = phase[2:]
		}
	}
	if set != nil {
		summary, worst := set.Status.Summary, want["work shop/web"]
		switch none := worst == "" || worst == "Deleting"; {
		case set.Deleting():
			worst = "Deleting"
		case worst == "Failing" || worst == "Progressing":
		case none && set.Status.Conditions[0].Status == events.False:
			worst = "Unscheduled"
		case summary.DesiredTotal > min(summary.Updated, counts["shop/web"]):
			worst = "Progressing"
		case none:
			worst = "Scheduling"
		}
		want["work shop/web"] = worst
	}
	got := map[string]string{}
	for key, value := range state {
		switch value := value.(type) {
		case *events.Placement:
			got[key.String()] = value.State()
		case *events.PlacementCluster:
			got[key.String()] = value.State() + map[bool]string{true: "?"}[value.Unreachable]
		}
	}
	foldtest.Same(t, "the states", got, want)
	rested.checkStuck(t, hub, state, want)
}

func (rested twin) checkStuck(t *rapid.T, hub *foldtest.Hub, state events.State, want map[string]string) {
	for _, name := range []string{"shop/web", "a", "b"} {
		if phase := want["work "+name]; phase == "" || phase == "Available" {
			rested[name] = hub.Observed
		}
	}
	for key := range state {
		name := events.QualifiedName(key.Namespace, key.Name)
		if strings.HasSuffix(key.Item, "Stuck") && hub.Observed-rested[name] < hub.Settings.StuckAfter() {
			t.Fatalf("%s is stuck %s after it was at rest", name, hub.Observed-rested[name])
		}
	}
}
