package compliance_test

import (
	"cmp"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/compliance"
	"github.com/fleetfold/fleetfold/projector/internal/foldtest"
)

//go:generate go test -run Scenarios -update

func TestScenarios(t *testing.T) { foldtest.Scenarios(t, compliance.Spec()) }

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
			for _, draw := range []generator{drawRoot, drawBinding, drawBinding, drawSource, drawSource, drawDecision} {
				bodies = append(bodies, draw(t))
			}
			return bodies
		},
		Object: func(t *rapid.T, _ *foldtest.Hub) events.ObjectChange {
			return foldtest.Pick[generator](t, drawReplica, drawBinding, drawReplica, drawSource, drawDecision, drawRoot, drawSet, drawCluster)(t)
		},
		NewTwin: func() func(*rapid.T, *foldtest.Hub, events.State) { return checkAgainstTwin },
		States: []string{
			"policy Compliant", "policy NonCompliant", "policy Pending", "policy Unknown",
			"policy-cluster Compliant", "warning HubDisagrees", "malformed Malformed",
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
	set.Spec.Policies = rapid.SliceOfN(rapid.Custom(policyName), 0, 2).Draw(t, "members")
	return foldtest.Object(t, events.KindPolicySet, namespace(t), sourceName(t), set)
}

func drawCluster(t *rapid.T) events.ObjectChange {
	return foldtest.Object(t, events.KindManagedCluster, "", foldtest.Pick(t, "c1", "c2", "c1", "ns"), object{})
}

// checkAgainstTwin works every root out from scratch, by scanning all objects.
func checkAgainstTwin(t *rapid.T, hub *foldtest.Hub, state events.State) {
	policies := foldtest.Views[kube.Policy](hub, events.KindPolicy)
	var want []events.PolicyResult
	for _, ref := range slices.SortedFunc(maps.Keys(policies), events.Ref.Compare) {
		replica := policies[ref].Metadata.Labels.Has(kube.LabelRootPolicy)
		if replica || hub.Objects[events.Ref{Kind: events.KindManagedCluster, Name: ref.Namespace}] != nil {
			continue
		}
		root := events.PolicyResult{NamespacedName: events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name}}
		root.Disabled = policies[ref].Spec.Disabled
		var clusters []string
		root.Placement, clusters = naiveSelection(hub, ref, root.Disabled)
		var words []events.Compliance
		for _, name := range clusters {
			item := events.PolicyClusterResult{ClusterName: name, ClusterNamespace: name}
			copied := policies[events.Ref{Kind: events.KindPolicy, Namespace: name, Name: ref.Namespace + "." + ref.Name}]
			if copied != nil && copied.Status != nil {
				item.Compliant = copied.Status.Compliant
			}
			root.Status, words = append(root.Status, item), append(words, item.Compliant)
		}
		switch {
		case slices.Contains(words, events.NonCompliant):
			root.Compliant = events.NonCompliant
		case slices.Contains(words, events.Pending):
			root.Compliant = events.Pending
		case slices.Equal(slices.Compact(words), []events.Compliance{events.Compliant}):
			root.Compliant = events.Compliant
		}
		want = append(want, root)
	}
	foldtest.Same(t, "policies", state.Result().Policies, want)
}

func naiveSelection(hub *foldtest.Hub, root events.Ref, disabled bool) (entries []events.PolicyPlacement, selected []string) {
	bindings := foldtest.Views[kube.PlacementBinding](hub, events.KindPlacementBinding)
	for _, restricted := range []bool{false, true} {
		for _, ref := range slices.SortedFunc(maps.Keys(bindings), events.Ref.Compare) {
			if ref.Namespace != root.Namespace || restricted != (bindings[ref].SubFilter == "restricted") {
				continue
			}
			given, clusters := naiveGrant(hub, root, ref.Name, bindings[ref])
			keep := !restricted
			for _, name := range clusters {
				if !disabled && len(given) > 0 {
					keep = keep || slices.Contains(selected, name)
					selected = append(selected, name)
				}
			}
			if keep {
				entries = append(entries, given...)
			}
		}
	}
	slices.SortFunc(entries, func(a, b events.PolicyPlacement) int {
		return cmp.Compare(a.PlacementBinding+"\x00"+a.PolicySet, b.PlacementBinding+"\x00"+b.PolicySet)
	})
	slices.Sort(selected)
	return entries, slices.Compact(selected)
}

func naiveGrant(hub *foldtest.Hub, root events.Ref, name string, binding *kube.PlacementBinding) (entries []events.PolicyPlacement, clusters []string) {
	source := events.Ref{Kind: events.KindOf(binding.PlacementRef.APIGroup, binding.PlacementRef.Kind), Namespace: root.Namespace, Name: binding.PlacementRef.Name}
	if source.Kind != events.KindOCMPlacement && source.Kind != events.KindPlacementRule {
		return nil, nil
	}
	entry := events.PolicyPlacement{PlacementBinding: name}
	exists := hub.Objects[source] != nil && hub.Objects[source].View != nil
	if exists && source.Kind == events.KindOCMPlacement {
		entry.Placement = source.Name
	} else if exists {
		entry.PlacementRule = source.Name
	}
	for ref, list := range foldtest.Views[kube.ClusterDecisions](hub, events.KindPlacementDecision, events.KindPlacementRule) {
		labelled := ref.Kind == events.KindPlacementDecision && ref.Namespace == root.Namespace && list.Metadata.Labels.Get(kube.LabelPlacement) == source.Name
		if ref == source || entry.Placement != "" && labelled {
			for _, decision := range list.Status.Decisions {
				clusters = append(clusters, decision.ClusterName)
			}
		}
	}
	if slices.Contains(binding.Subjects, typed(events.KindPolicy, root.Name)) {
		entries = append(entries, entry)
	}
	for ref, set := range foldtest.Views[kube.PolicySet](hub, events.KindPolicySet) {
		if ref.Namespace == root.Namespace && slices.Contains(set.Spec.Policies, root.Name) &&
			slices.Contains(binding.Subjects, typed(events.KindPolicySet, ref.Name)) {
			entry.PolicySet = ref.Name
			entries = append(entries, entry)
		}
	}
	return entries, clusters
}
