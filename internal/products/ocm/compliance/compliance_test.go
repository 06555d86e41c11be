package compliance_test

import (
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products/ocm/compliance"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) {
	foldtest.Scenarios(t, compliance.Spec(),
		events.KindPolicy, events.KindPlacementBinding, events.KindPolicySet, events.KindOCMPlacement,
		events.KindPlacementDecision, events.KindPlacementRule)
}

func TestOneReplicaCostsTheSameInAnyFleet(t *testing.T) {
	foldtest.FlatCost(t, compliance.Spec(), foldtest.Workload{
		Once: `
			put Policy sec/audit {}
			put Placement sec/prod {}
			put PlacementBinding sec/audit $binding(audit,prod,)`,
		Each: `put Policy c#/sec.audit $replica(Compliant,fine)`,
		Last: `put PlacementDecision sec/prod {metadata: {labels: {cluster.open-cluster-management.io/placement: prod}}, status: {decisions: [ALL]}}`,
		Item: `{clusterName: c#}`,
		Cycle: `
			put Policy c1/sec.audit $replica(NonCompliant,broken)
			put Policy sec/audit {status: {compliant: NonCompliant}}
			put PolicySet sec/all {spec: {policies: [audit]}, status: {compliant: NonCompliant}}
			put Policy c1/sec.audit $replica(Compliant,fine)
			put Policy sec/audit {status: {compliant: Compliant}}`,
	})
}

func TestProperties(t *testing.T) {
	foldtest.Properties(t, foldtest.Suite{
		Spec: compliance.Spec(),
		Setup: func(t *rapid.T) (bodies []events.Body) {
			for _, draw := range []generator{drawRoot, drawBinding, drawBinding, drawSource, drawSource, drawDecision, drawSet, drawSet} {
				bodies = append(bodies, draw(t))
			}
			return bodies
		},
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick[generator](t, drawReplica, drawBinding, drawReplica, drawSource, drawDecision, drawRoot, drawSet, drawCluster)(t)
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) { return new(twin).check },
		States: []string{
			"policy Compliant", "policy NonCompliant", "policy Pending", "policy Unknown",
			"policy-cluster Compliant", "warning HubDisagrees", "malformed Malformed",
			"policy-cluster Excluded", "warning ClusterUnavailable",
		},
	})
}

type (
	generator = func(*rapid.T) events.ObjectChange
	object    = map[string]any
)

func namespace(t *rapid.T) string  { return foldtest.Pick(t, "ns", "ns", "ns", "ns", "c1") }
func policyName(t *rapid.T) string { return foldtest.Pick(t, "p", "p", "q.r") }
func cluster(t *rapid.T) string    { return foldtest.Pick(t, "c1", "c1", "c2", "c10", "") }
func sourceName(t *rapid.T) string { return foldtest.Pick(t, "a", "a", "b") }

func drawPolicy(t *rapid.T, labelled bool) *kube.Policy {
	policy := new(kube.Policy)
	policy.Spec.Disabled = foldtest.Pick(t, false, false, false, true)
	if labelled {
		policy.Metadata.Labels = kube.LabelsOf(map[string]string{kube.LabelRootPolicy: ""})
	}
	if state := foldtest.Pick(t, events.Compliant, events.NonCompliant, events.Pending, "", "Odd", "none"); state != "none" {
		policy.Status = &kube.PolicyStatus{Compliant: state}
	}
	return policy
}

func drawRoot(t *rapid.T) events.ObjectChange {
	return foldtest.Object(t, events.KindPolicy, namespace(t), policyName(t), drawPolicy(t, foldtest.Pick(t, false, false, false, true)))
}

func drawReplica(t *rapid.T) events.ObjectChange {
	return foldtest.Object(t, events.KindPolicy, cluster(t), "ns."+policyName(t), drawPolicy(t, foldtest.Pick(t, true, true, false)))
}

func typed(kind events.Kind, name string) kube.TypedName {
	return kube.TypedName{APIGroup: kind.Group(), Kind: kind.Name(), Name: name}
}

func drawBinding(t *rapid.T) events.ObjectChange {
	binding := &kube.PlacementBinding{
		PlacementRef: typed(foldtest.Pick(t, events.KindOCMPlacement, events.KindPlacementRule, events.KindOCMPlacement, "Placement.x"), sourceName(t)),
		SubFilter:    foldtest.Pick(t, "", "", "restricted"),
	}
	for range rapid.IntRange(1, 3).Draw(t, "subjects") {
		binding.Subjects = append(binding.Subjects, foldtest.Pick(t,
			typed(events.KindPolicy, policyName(t)), typed(events.KindPolicySet, sourceName(t)), typed("Policy.x", "p")))
	}
	return foldtest.Object(t, events.KindPlacementBinding, namespace(t), foldtest.Pick(t, "b1", "b2", "b3"), binding)
}

func drawDecisions(t *rapid.T) object {
	var decisions []object
	for range foldtest.Pick(t, 1, 2, 3, 0) {
		decisions = append(decisions, object{"clusterName": cluster(t)})
	}
	return object{"status": object{"decisions": decisions}, "metadata": object{"labels": object{kube.LabelPlacement: sourceName(t)}}}
}

func drawSource(t *rapid.T) events.ObjectChange {
	return foldtest.Object(t, foldtest.Pick(t, events.KindOCMPlacement, events.KindPlacementRule), namespace(t), sourceName(t), drawDecisions(t))
}

func drawDecision(t *rapid.T) events.ObjectChange {
	return foldtest.Object(t, events.KindPlacementDecision, namespace(t), foldtest.Pick(t, "d1", "d2"), drawDecisions(t))
}

func drawSet(t *rapid.T) events.ObjectChange {
	set := new(kube.PolicySet)
	set.Spec.Policies = rapid.SliceOfN(rapid.Custom(policyName), foldtest.Usually(t, 1, 0), 2).Draw(t, "members")
	set.Exclusions = foldtest.Pick(t, []kube.Exclusion{{PolicyName: policyName(t), ClusterNames: []string{cluster(t), cluster(t)}}}, nil)
	return foldtest.Object(t, events.KindPolicySet, namespace(t), sourceName(t), set)
}

func drawCluster(t *rapid.T) events.ObjectChange {
	managed := new(kube.ManagedCluster)
	managed.Status.Conditions = kube.Conditions{{Type: "ManagedClusterConditionAvailable", Status: foldtest.Pick(t, events.True, events.Unknown)}}
	return foldtest.Object(t, events.KindManagedCluster, "", foldtest.Pick(t, "c1", "c2", "c1", "ns"), managed)
}
