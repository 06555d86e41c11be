package clusters_test

import (
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/clusters"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) { foldtest.Scenarios(t, clusters.Spec()) }

func TestCostDoesNotGrowWithTheFleet(t *testing.T) {
	for name, cycle := range map[string]string{
		"a heartbeat lapses": `
			put MemberCluster c0 lapsed {status: {$sound()}}
			put MemberCluster c0 alive {status: {$sound()}}`,
		"one more cluster reaches an invalid selector": `
			put MemberCluster extra alive {}
			delete MemberCluster extra`,
		"the hub rewrites a status": `
			put ClusterResourcePlacement none {spec: {policy: {$terms(){$label(env,prod)}$end()}}, status: {observedResourceIndex: "1"}}
			put ClusterResourcePlacement none {spec: {policy: {$terms(){$label(env,prod)}$end()}}}`,
	} {
		t.Run(name, func(t *testing.T) {
			foldtest.FlatCost(t, clusters.Spec(), foldtest.Workload{
				Once: `
					put ClusterResourcePlacement all {}
					put ClusterResourcePlacement none {spec: {policy: {$terms(){$label(env,prod)}$end()}}}
					put ClusterResourcePlacement invalid {spec: {policy: {$terms(){$label(env,_x)}$end()}}}`,
				Each:  `put MemberCluster c# alive {status: {$sound()}}`,
				Cycle: cycle,
			})
		})
	}
}

func TestProperties(t *testing.T) {
	reached := map[string]bool{}
	foldtest.Properties(t, foldtest.Suite{
		Spec: clusters.Spec(),
		Object: func(t *rapid.T, hub *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick(t, drawCluster, drawPlacement, drawCluster, drawStatusUpdate)(t, hub)
		},
		Other: func(t *rapid.T, _ *foldtest.Hub) events.Body {
			return events.Settings{Rules: foldtest.Pick(t, events.Fleet014, events.KubeFleet03)}
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) {
			return func(t *rapid.T, hub *foldtest.Hub, state events.State) { checkAgainstTwin(t, hub, state, reached) }
		},
		States: []string{"candidate Pickable", "candidate Excluded", "cluster-selection Failed", "malformed Malformed"},
	})
	for _, outcome := range []string{
		"NotFound", "Leaving", "NotJoined", "HeartbeatLapsed", "Unhealthy", "TaintNotTolerated", "NoTermMatches",
		"NamespaceMissing", "InvalidProperty", "InvalidLabelSelector", "InvalidPropertySelector",
	} {
		if !reached[outcome] && !t.Failed() {
			t.Errorf("no random log reached %s", outcome)
		}
	}
}

type object = map[string]any

const usage = "resources.kubernetes-fleet.io/"

// amounts are all the quantities that the generator uses.
var amounts = map[string]float64{"2": 2, "2000m": 2, "1k": 1000, "1e3": 1000, "1Ki": 1024, "-1.5": -1.5}

func clusterName(t *rapid.T) string { return foldtest.Pick(t, "a", "b", "c", "d") }

func quantity(t *rapid.T) string {
	return foldtest.Pick(t, "2", "1k", "2000m", "1Ki", "1e3", "-1.5", "many", "1e999999999")
}

// rarely is true about once in eight draws.
func rarely(t *rapid.T) bool { return rapid.IntRange(0, 7).Draw(t, "rarely") == 5 }

func some[T any](t *rapid.T, most int, draw func(*rapid.T) T) []T {
	return rapid.SliceOfN(rapid.Custom(draw), 0, most).Draw(t, "some")
}

func drawAgent(t *rapid.T, now time.Time) kube.AgentStatus {
	agent := kube.AgentStatus{Type: kube.MemberAgentType}
	if rarely(t) {
		agent.Type = "ServiceExportImportAgent"
	}
	for _, condition := range []string{"Joined", "Healthy"} {
		if status := foldtest.Pick(t, events.True, events.True, events.True, events.True, events.False, events.Unknown, ""); status != "" {
			age := foldtest.Pick(t, 4*time.Minute+30*time.Second, 5*time.Minute, 0, time.Hour, -time.Minute)
			agent.Conditions = append(agent.Conditions, events.Condition{Type: condition, Status: status, LastTransitionTime: now.Add(-age)})
		}
	}
	return agent
}

func drawCluster(t *rapid.T, hub *foldtest.Hub) events.ObjectChange {
	metadata := object{"labels": foldtest.Pick(t, object{"env": "prod"}, object{"env": "dev"}, object{"env": "prod", "gpu": ""}, nil)}
	if rarely(t) {
		metadata["deletionTimestamp"] = "2030-01-01T00:00:00Z"
	}
	status := object{
		"agentStatus":   []kube.AgentStatus{drawAgent(t, hub.Position.Time), {Type: foldtest.Pick(t, "Other", kube.MemberAgentType)}},
		"properties":    object{foldtest.Pick(t, "nodes", "nodes", usage+"total-cpu"): object{"value": quantity(t)}},
		"resourceUsage": object{foldtest.Pick(t, "capacity", "available", "allocatable"): object{"cpu": foldtest.Pick[any](t, 2, "1k")}},
		"conditions":    []object{{"type": foldtest.Pick(t, "NamespaceCollectionSucceeded", "Joined"), "status": "False"}},
		"namespaces":    object{foldtest.Pick(t, "other", "shop"): ""},
	}
	taints := foldtest.Pick(t, nil, nil, []kube.Taint{{Key: "k", Effect: "NoSchedule"}}, []kube.Taint{{Key: "k", Value: "v"}, {Key: "j"}})
	kind := foldtest.Pick(t, events.KindMemberCluster, events.KindMemberCluster, events.KindLegacyMemberCluster)
	change := foldtest.Object(t, kind, "", clusterName(t), object{"metadata": metadata, "spec": object{"taints": taints}, "status": status})
	change.Heartbeat = events.HeartbeatAlive
	if rarely(t) {
		change.Heartbeat = foldtest.Pick(t, events.HeartbeatLapsed, "")
	}
	return change
}

func drawComparison(t *rapid.T) kube.PropertyRequirement {
	requirement := kube.PropertyRequirement{
		Name:     foldtest.Pick(t, "nodes", usage+"total-cpu", usage+"available-cpu", usage+"allocatable-cpu"),
		Operator: foldtest.Pick(t, "Ge", "Gt", "Eq", "Ne", "Lt", "Le"),
		Values:   []string{quantity(t)},
	}
	if rarely(t) {
		foldtest.Pick(t,
			func() { requirement.Name = usage + foldtest.Pick(t, "total-ephemeral-storage", "used-cpu", "total-") },
			func() { requirement.Operator = "In" },
			func() { requirement.Values = foldtest.Pick(t, nil, []string{"2", "2"}) },
		)()
	}
	return requirement
}

func drawTerm(t *rapid.T) kube.ClusterSelectorTerm {
	expression := func(key, operator string, values ...string) *kube.LabelSelector {
		return &kube.LabelSelector{MatchExpressions: []kube.LabelRequirement{{Key: key, Operator: operator, Values: values}}}
	}
	term := kube.ClusterSelectorTerm{LabelSelector: foldtest.Pick(t,
		&kube.LabelSelector{MatchLabels: map[string]string{"env": "prod"}}, nil, expression("env", "NotIn", "prod"),
		expression("gpu", "Exists"), expression("gpu", "DoesNotExist"), expression("env", "In"), &kube.LabelSelector{},
	)}
	term.PropertySelector.MatchExpressions = some(t, 2, drawComparison)
	return term
}

func drawToleration(t *rapid.T) kube.Toleration {
	return kube.Toleration{
		Key: foldtest.Pick(t, "k", "", "j"), Operator: foldtest.Pick(t, "Exists", "", "Equal", "Odd"),
		Value: foldtest.Pick(t, "", "v"), Effect: foldtest.Pick(t, "", "NoSchedule"),
	}
}

func placementRef(t *rapid.T) events.Ref {
	return foldtest.Pick(t,
		events.Ref{Kind: events.KindClusterResourcePlacement, Name: "p"},
		events.Ref{Kind: events.KindResourcePlacement, Namespace: "shop", Name: "p"},
		events.Ref{Kind: events.KindLegacyPlacement, Name: "p"},
		events.Ref{Kind: events.KindClusterResourcePlacement, Name: "q"},
	)
}

func drawPlacement(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
	placement := new(kube.Placement)
	policy := &placement.Spec.Policy
	policy.PlacementType = foldtest.Pick(t, "", kube.PickN, kube.PickFixed, kube.PickAll)
	policy.Tolerations = some(t, 2, drawToleration)
	if policy.PlacementType == kube.PickFixed || rarely(t) {
		policy.ClusterNames = some(t, 3, clusterName)
	}
	if !rarely(t) {
		affinity := &kube.ClusterAffinity{LegacyTerms: some(t, 2, drawTerm)}
		affinity.Required.Terms = some(t, 3, drawTerm)
		for _, term := range some(t, 1, drawTerm) {
			affinity.Preferred = append(affinity.Preferred, struct {
				Preference kube.ClusterSelectorTerm `json:"preference"`
			}{term})
		}
		policy.Affinity.ClusterAffinity = affinity
	}
	ref := placementRef(t)
	return foldtest.Object(t, ref.Kind, ref.Namespace, ref.Name, placement)
}

func drawStatusUpdate(t *rapid.T, hub *foldtest.Hub) events.ObjectChange {
	ref, placement := placementRef(t), kube.Placement{}
	if before := foldtest.Views[kube.Placement](hub, ref.Kind)[ref]; before != nil {
		placement = *before
	}
	placement.Status.ObservedResourceIndex += "1"
	return foldtest.Object(t, ref.Kind, ref.Namespace, ref.Name, &placement)
}
