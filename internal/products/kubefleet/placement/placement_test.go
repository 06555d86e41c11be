package placement_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/placement"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) {
	foldtest.Scenarios(t, placement.Spec(),
		events.KindClusterResourceBinding, events.KindClusterResourcePlacement, events.KindClusterPolicySnapshot, events.KindClusterResourceSnapshot,
		events.KindResourceBinding, events.KindResourcePlacement, events.KindPolicySnapshot, events.KindResourceSnapshot)
}

func TestOneBindingCostsTheSameInAnyFleet(t *testing.T) {
	foldtest.FlatCost(t, placement.Spec(), foldtest.Workload{
		Once: `
			put ClusterResourcePlacement web {}
			put ClusterResourceSnapshot r0 $resources(web,0,true)`,
		Each: `
			put MemberCluster c# alive $member()
			put ClusterResourceBinding c# $available(web,c#,r0)`,
		Last: `put ClusterSchedulingPolicySnapshot policy {metadata: {labels: $labels(web,0,true)}, ` +
			`status: {conditions: [$passed(Scheduled)], targetClusters: [ALL]}}`,
		Item: `{clusterName: c#, selected: true}`,
		Cycle: `
			put ClusterResourceBinding c1 $binding(web,c1,r0,Applied,False)
			put ClusterResourcePlacement web $hubSays(0,False)
			put MemberCluster c1 lapsed $member()
			put MemberCluster c1 alive $member()
			put ClusterResourceBinding c1 $available(web,c1,r0)
			put ClusterResourcePlacement web $hubSays(0,True)`,
	})
}

func TestProperties(t *testing.T) {
	foldtest.Properties(t, foldtest.Suite{
		Spec: placement.Spec(),
		Setup: func(t *rapid.T) []events.Body {
			return []events.Body{drawPlacement(t), drawPolicySnapshot(t), drawResourceSnapshot(t), drawBinding(t)}
		},
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick(t, drawBinding, drawBinding, drawBinding, drawPlacement, drawPolicySnapshot, drawResourceSnapshot, drawMember)(t)
		},
		Other: func(t *rapid.T, _ *foldtest.Hub) events.Body {
			return events.Settings{Rules: foldtest.Pick(t, events.KubeFleet03, events.Fleet014), StuckAfterSeconds: foldtest.Pick[int64](t, 600, 60)}
		},
		NewTwin: newTwin,
		States: []string{
			"placement Available", "placement DiffReported", "placement Failing", "placement Progressing", "placement Scheduling",
			"placement Unscheduled", "placement Faulty", "schedule Short", "warning Stuck", "warning HubDisagrees",
			"placement Unknown", "warning HeartbeatLapsed", "warning TooFewClusters", "warning NoResources", "warning OrphanedBindings",
		},
	})
}

type object = map[string]any

// scoped draws the scope of an object: mostly the cluster's, so that most objects belong together.
func scoped(t *rapid.T, clusterScoped, namespaced events.Kind) (events.Kind, string) {
	if foldtest.Rarely(t) {
		return namespaced, "shop"
	}
	return clusterScoped, ""
}

func parent(t *rapid.T) string  { return foldtest.Usually(t, "web", "db") }
func cluster(t *rapid.T) string { return foldtest.Pick(t, "c1", "c2", "c1", "c3") }

func status(t *rapid.T) events.ConditionStatus {
	return foldtest.Usually(t, events.True, events.False, events.False, events.Unknown)
}

func drawPlacement(t *rapid.T) events.ObjectChange {
	p := new(kube.Placement)
	p.Metadata.UID, p.Metadata.Generation = foldtest.Usually(t, "u1", "u2"), foldtest.Usually[int64](t, 1, 2)
	p.Metadata.DeletionTimestamp = foldtest.Usually(t, "", "", "2030-01-01T00:00:00Z")
	p.Spec.Policy.PlacementType = foldtest.Pick(t, "", kube.PickN, kube.PickFixed)
	p.Spec.Policy.NumberOfClusters, p.Spec.Policy.ClusterNames = foldtest.Pick(t, new(int32(3)), new(int32(1)), nil), []string{"c1", "c2"}
	p.Spec.Strategy.Type = foldtest.Pick(t, "", "", "External")
	p.Spec.Strategy.ApplyStrategy.Type = foldtest.Pick(t, "", "", "ReportDiff")
	p.Status.Conditions = foldtest.Pick(t, nil, kube.Conditions{{Type: "ClusterResourcePlacementScheduled", Status: status(t)}})
	kind, namespace := scoped(t, events.KindClusterResourcePlacement, events.KindResourcePlacement)
	return foldtest.Object(t, kind, namespace, parent(t), p)
}

func drawMember(t *rapid.T) events.ObjectChange {
	m := new(kube.MemberCluster)
	m.Metadata.DeletionTimestamp = foldtest.Usually(t, "", "2030-01-01T00:00:00Z")
	m.Status.AgentStatus = []kube.AgentStatus{{Type: kube.MemberAgentType}}
	// A cluster may be named like a placement.
	change := foldtest.Object(t, events.KindMemberCluster, "", foldtest.Usually(t, cluster(t), "web"), m)
	change.Heartbeat = foldtest.Pick(t, events.HeartbeatAlive, events.HeartbeatLapsed)
	return change
}

func snapshotLabels(t *rapid.T, indexLabel, index string) object {
	return object{kube.LabelParent: parent(t), indexLabel: index, kube.LabelLatestSnapshot: foldtest.Pick(t, "true", "false")}
}

func drawPolicySnapshot(t *rapid.T) events.ObjectChange {
	var decisions []object
	for range foldtest.Pick(t, 1, 2, 3, 0) {
		decisions = append(decisions, object{"clusterName": cluster(t), "selected": foldtest.Pick(t, true, true, false)})
	}
	index := foldtest.Usually(t, "9", "10")
	kind, namespace := scoped(t, events.KindClusterPolicySnapshot, events.KindPolicySnapshot)
	return foldtest.Object(t, kind, namespace, "policy-"+index, object{
		"metadata": object{"generation": 1, "labels": snapshotLabels(t, kube.LabelPolicyIndex, index)},
		"status": object{
			"observedCRPGeneration": foldtest.Usually(t, 2, 1),
			"conditions":            kube.Conditions{{Type: "Scheduled", Status: status(t), Reason: "Why", ObservedGeneration: foldtest.Usually[int64](t, 1, 0, 2)}},
			"targetClusters":        decisions,
		},
	})
}

func drawResourceSnapshot(t *rapid.T) events.ObjectChange {
	index := foldtest.Usually(t, "9", "10")
	name, metadata := "resources-"+index, object{"labels": snapshotLabels(t, kube.LabelResourceIndex, index)}
	if foldtest.Rarely(t) {
		name, metadata["annotations"] = name+"-part", object{kube.AnnotationSubindex: "0"}
	}
	kind, namespace := scoped(t, events.KindClusterResourceSnapshot, events.KindResourceSnapshot)
	return foldtest.Object(t, kind, namespace, name, object{"metadata": metadata, "spec": object{"selectedResources": foldtest.Usually(t, []object{{}}, nil)}})
}

func drawBinding(t *rapid.T) events.ObjectChange {
	b := new(kube.Binding)
	b.Metadata.Generation, b.Metadata.Labels = 2, kube.LabelsOf(map[string]string{kube.LabelParent: parent(t)})
	b.Metadata.DeletionTimestamp = foldtest.Usually(t, "", "2030-01-01T00:00:00Z")
	home := cluster(t)
	b.Spec.TargetCluster = foldtest.Usually(t, home, "c2", "")
	b.Spec.PolicySnapshotName = foldtest.Usually(t, "policy-9", "policy-10")
	b.Spec.ResourceSnapshotName = foldtest.Usually(t, "resources-9", "resources-10", "")
	b.Spec.ClusterResourceOverrideSnapshots = foldtest.Usually(t, nil, []string{"override"})
	odd := foldtest.Pick(t, "", "Applied", "Available", "RolloutStarted", "Overridden", "WorkSynchronized", "DiffReported")
	for _, stage := range []string{"Available", "Applied", "DiffReported", "WorkSynchronized", "Overridden", "RolloutStarted"} {
		condition := kube.BindingCondition{Type: stage, Status: events.True, Reason: stage + "Reason", ObservedGeneration: 2}
		if stage == odd {
			condition.Status, condition.ObservedGeneration = foldtest.Pick(t, events.False, events.Unknown, events.True), foldtest.Pick[int64](t, 2, 2, 1, 3)
		}
		b.Status.Conditions = append(b.Status.Conditions, condition)
	}
	if id := (events.ResourceID{Kind: "Service", Name: foldtest.Pick(t, "", "a", "b")}); id.Name != "" {
		b.Status.FailedPlacements = []events.FailedPlacement{{ResourceID: id}}
		b.Status.DriftedPlacements = []events.DriftedPlacement{{ResourceID: id}}
		b.Status.DiffedPlacements = []events.DiffedPlacement{{ResourceID: id}}
	}
	kind, namespace := scoped(t, events.KindClusterResourceBinding, events.KindResourceBinding)
	return foldtest.Object(t, kind, namespace, "on-"+home, b)
}
