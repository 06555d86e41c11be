package eviction_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/eviction"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) {
	foldtest.Scenarios(t, eviction.Spec(),
		events.KindClusterResourceBinding)
}

func TestOneBindingCostsTheSameInAnyFleet(t *testing.T) {
	foldtest.FlatCost(t, eviction.Spec(), foldtest.Workload{
		Once:  "$pickN(5)\n$budget(minAvailable,2)",
		Each:  "$bound(c#,True)",
		Cycle: "$bound(c1,False)\n$bound(c1,True)",
	})
}

func suite() foldtest.Suite {
	return foldtest.Suite{
		Spec: eviction.Spec(),
		Setup: func(t *rapid.T) []events.Body {
			return []events.Body{drawPlacement(t), drawBudget(t), bindingOn(t, "c1"), bindingOn(t, "c2"), bindingOn(t, "c3")}
		},
		Object: func(t *rapid.T, hub *foldtest.Hub) events.ObjectChange {
			request := func(t *rapid.T) events.ObjectChange { return drawRequest(t, hub) }
			return foldtest.Pick(t, request, drawBinding, request, drawBudget, drawPlacement)(t)
		},
	}
}

func TestProperties(t *testing.T) {
	s := suite()
	s.NewTwin = func() func(*rapid.T, *foldtest.Hub, events.State) { return newTwin().check }
	s.States = []string{"eviction Allowed", "eviction Blocked", "eviction Invalid", "eviction Undetermined", "reservation Reserved", "warning BudgetBreached"}
	foldtest.Properties(t, s)
}

// Steps come here in any order, as no bridge would send them. Whatever the order, an announced
// delete keeps its binding reserved, and snapshots change nothing.
func TestPropertiesUnderEnforcement(t *testing.T) {
	s := suite()
	s.Other = func(t *rapid.T, _ *foldtest.Hub) events.Body {
		return events.Enforcement{
			Step:     foldtest.Pick(t, events.StepIntent, events.StepRequeued, events.StepDeleted, events.StepConflict),
			Eviction: requestName(t), Target: events.BindingRef{Name: "on-" + cluster(t)},
		}
	}
	s.NewTwin = func() func(*rapid.T, *foldtest.Hub, events.State) {
		return func(t *rapid.T, hub *foldtest.Hub, state events.State) {
			for _, held := range state.Result().Reservations {
				if target := hub.Objects[events.Ref{Kind: events.KindClusterResourceBinding, Name: held.Target.Name}]; target == nil && !held.Intended {
					t.Fatalf("binding %s is gone, and still reserved without an intent", held.Target.Name)
				}
			}
		}
	}
	foldtest.Properties(t, s)
}

const deleting = "2030-01-01T00:00:00Z"

func placementName(t *rapid.T) string { return foldtest.Usually(t, "web", "db") }
func cluster(t *rapid.T) string       { return foldtest.Pick(t, "c1", "c2", "c3") }
func requestName(t *rapid.T) string   { return foldtest.Pick(t, "e1", "e2", "e3", "e4", "e5", "e6") }

func drawPlacement(t *rapid.T) events.ObjectChange {
	p := new(kube.Placement)
	p.Metadata.DeletionTimestamp = foldtest.Usually(t, "", deleting)
	p.Spec.Policy.PlacementType = foldtest.Usually(t, kube.PickN, "", kube.PickFixed)
	p.Spec.Policy.NumberOfClusters = new(foldtest.Pick[int32](t, 3, 4))
	return foldtest.Object(t, events.KindClusterResourcePlacement, "", placementName(t), p)
}

func drawBudget(t *rapid.T) events.ObjectChange {
	spec := map[string]any{foldtest.Pick(t, "minAvailable", "maxUnavailable", "minAvailable", "neither"): foldtest.Pick[any](t, 1, 2, "34%", 0, "100%", "2")}
	return foldtest.Object(t, events.KindBudget, "", placementName(t), map[string]any{"spec": spec})
}

func drawBinding(t *rapid.T) events.ObjectChange { return bindingOn(t, cluster(t)) }

func bindingOn(t *rapid.T, home string) events.ObjectChange {
	b := new(kube.Binding)
	b.Metadata = kube.Metadata{
		UID: foldtest.Usually(t, "u1", "u2"), Generation: 1, DeletionTimestamp: foldtest.Usually(t, "", deleting),
		Labels:      kube.LabelsOf(map[string]string{kube.LabelParent: placementName(t)}),
		Annotations: kube.LabelsOf(map[string]string{kube.AnnotationPreviousState: foldtest.Pick(t, "Bound", "Scheduled")}),
	}
	b.Spec.TargetCluster, b.Spec.State = foldtest.Usually(t, home, "c1"), foldtest.Usually(t, "Bound", "Unscheduled", "Scheduled")
	b.Status.Conditions = []kube.BindingCondition{{
		Type:   foldtest.Usually(t, "Available", "Applied", "DiffReported", "RolloutStarted"),
		Status: foldtest.Usually(t, events.True, events.False, events.Unknown), ObservedGeneration: foldtest.Usually[int64](t, 1, 2),
	}}
	return foldtest.Object(t, events.KindClusterResourceBinding, "", "on-"+home, b)
}

// drawRequest makes a request, or answers one that exists: a request's spec never changes.
func drawRequest(t *rapid.T, hub *foldtest.Hub) events.ObjectChange {
	ref := events.Ref{Kind: events.KindEviction, Name: requestName(t)}
	var request kube.Eviction
	existing := foldtest.Views[kube.Eviction](hub, events.KindEviction)[ref]
	if existing != nil {
		request = *existing
	} else {
		request.Spec.PlacementName, request.Spec.ClusterName = placementName(t), foldtest.Usually(t, cluster(t), "c9")
		request.Metadata.CreationTimestamp = foldtest.Start.Add(foldtest.Pick(t, 0, time.Second))
	}
	if existing != nil || foldtest.Rarely(t) {
		request.Status.Conditions = kube.Conditions{foldtest.Pick(t,
			events.Condition{Type: "Executed", Status: events.True}, events.Condition{Type: "Executed", Status: events.False},
			events.Condition{Type: "Executed", Status: events.Unknown}, events.Condition{Type: "Valid", Status: events.False})}
	}
	return foldtest.Object(t, ref.Kind, "", ref.Name, &request)
}
