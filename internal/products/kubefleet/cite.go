package kubefleet

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// CitePolicyType cites a placement for the number of clusters that it asks for.
func CitePolicyType(a *fold.Account, placement string) {
	fold.Cite(a, ScopeOf(a.Namespace).Placement(placement), func(view *kube.Placement, _ events.Heartbeat) string { return DescribePolicy(view) })
}

// DescribePolicy completes a sentence about a placement.
func DescribePolicy(placement *kube.Placement) string {
	policy := &placement.Spec.Policy
	if policy.Type() == kube.PickAll {
		return "has a PickAll policy"
	}
	return fmt.Sprintf("has a %s policy for %s", policy.Type(), fold.Count(policy.Wanted(), "cluster"))
}

// CiteBindings cites all of a placement's on the first few of some clusters.
func CiteBindings(a *fold.Account, placement string, clusters ...string) {
	bindings := a.Then.Owned(ScopeOf(a.Namespace).Bindings, a.Namespace, placement)
	for _, cluster := range fold.First(clusters) {
		for _, object := range bindings {
			if fold.View[kube.Binding](object).Spec.TargetCluster == cluster {
				CiteBinding(a, object.Name)
			}
		}
	}
}

// CiteBinding cites one for its state and its progress.
func CiteBinding(a *fold.Account, name string) {
	fold.Cite(a, ScopeOf(a.Namespace).Binding(name), readBinding)
}

func readBinding(binding *kube.Binding, _ events.Heartbeat) string {
	var passed, others []string
	for _, condition := range binding.Status.Conditions {
		switch {
		case condition.ObservedGeneration != binding.Metadata.Generation:
		case condition.Status == events.True:
			passed = append(passed, condition.Type)
		default:
			others = append(others, strings.TrimSuffix(fmt.Sprintf("%s=%s (%s)", condition.Type, condition.Status, condition.Reason), " ()"))
		}
	}
	if len(passed) > 0 {
		others = append(others, passed[len(passed)-1]+"=True")
	}
	return fmt.Sprintf("is %s on %s with %s, and reports %s", cmp.Or(binding.Spec.State, "in no state"), binding.Spec.TargetCluster,
		cmp.Or(binding.Spec.ResourceSnapshotName, "no resources"), cmp.Or(strings.Join(others, ", "), "nothing current"))
}

// BindingKey returns the key of the placement's entry on the cluster that a binding targets, or last targeted.
func BindingKey(past fold.Past, namespace, name string) (events.Key, bool) {
	for v := range past.Versions(ScopeOf(namespace).Binding(name), fold.Latest) {
		if binding, ok := v.View.(*kube.Binding); ok {
			key := events.Key{Entity: events.EntityPlacementCluster, Namespace: namespace, Name: parentOf(binding), Cluster: binding.Spec.TargetCluster}
			return key, key.Name != ""
		}
	}
	return events.Key{}, false
}
