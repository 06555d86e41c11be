package compliance

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

func explain(a *fold.Account) {
	switch warning, _ := a.Last.(*events.Warning); {
	case warning == nil:
		explainPolicy(a)
	case warning.Type == events.WarningClusterUnavailable:
		a.Rule = unavailableRule
		fold.Cite(a, events.Ref{Kind: events.KindManagedCluster, Name: a.Name}, readAvailability)
	default:
		a.ExplainDisagreement(warning)
		if derived, ok := a.Sibling(events.EntityPolicy, "").(*events.Policy); ok {
			fold.Cite(a, rootRef(a.Key), readReport)
			explainClusters(a, derived)
		}
	}
}

func explainPolicy(a *fold.Account) {
	a.Rule = map[events.Entity]string{events.EntityPolicy: policyRule, events.EntityPolicyCluster: replicaRule}[a.Entity]
	exists := a.Exists(rootRef(a.Key))
	policy, _ := a.Sibling(events.EntityPolicy, "").(*events.Policy)
	switch value := a.Value.(type) {
	case *events.Policy:
		a.Say("%s", value.Detail())
		explainClusters(a, value)
	case *events.PolicyCluster:
		explainReplica(a, a.Cluster, value)
	default:
		if policy != nil {
			a.Say("At that fact no binding selected %s for the policy. %s", a.Cluster, policy.Detail())
		} else if exists {
			a.Say("It is no longer a root policy: it has a replica's label, or a managed cluster is named like its namespace.")
		}
	}
	fold.Cite(a, rootRef(a.Key), func(view *kube.Policy, _ events.Heartbeat) string {
		if !unlabelled(view) {
			return "is labelled as a replica"
		}
		return map[bool]string{true: "is disabled", false: "is enabled"}[view.Spec.Disabled]
	})
	if policy != nil {
		citeSelection(a, policy.Placement)
	}
}

func explainClusters(a *fold.Account, policy *events.Policy) {
	byState := a.Tally(events.EntityPolicyCluster, "")
	if len(byState) == 0 {
		a.Say("It has no clusters.")
	}
	clusters := fold.First(byState[policy.State()])
	for key, value := range a.Siblings(events.EntityPolicyCluster) {
		entry := value.(*events.PolicyCluster)
		if (entry.Unreachable || entry.ExcludedBy != "") && len(clusters) < 2*fold.MaxCited && !slices.Contains(clusters, key.Cluster) {
			clusters = append(slices.Clip(clusters), key.Cluster)
		}
	}
	for _, cluster := range clusters {
		entry, _ := a.Sibling(events.EntityPolicyCluster, cluster).(*events.PolicyCluster)
		if entry.Compliant == events.Compliant && !entry.Unreachable {
			citeReplica(a, cluster)
		} else {
			explainReplica(a, cluster, entry)
		}
	}
}

func explainReplica(a *fold.Account, cluster string, entry *events.PolicyCluster) {
	if entry.Unreachable {
		a.Say("Cluster %s is unavailable, so nothing new is known of it.", cluster)
		fold.Cite(a, events.Ref{Kind: events.KindManagedCluster, Name: cluster}, readAvailability)
	}
	switch {
	case entry.ExcludedBy != "":
		a.Say("Policy set %s excludes %s, so the hub keeps no replica there.", entry.ExcludedBy, cluster)
	case entry.Compliant == "":
		a.Say("There is no report from %s.", cluster)
	case entry.Message == "":
		a.Say("The replica on %s reports %s.", cluster, entry.Compliant)
	default:
		a.Say("The replica on %s reports %s: %s", cluster, entry.Compliant, entry.Message)
	}
	citeReplica(a, cluster)
}

func readAvailability(cluster *kube.ManagedCluster, _ events.Heartbeat) string {
	if condition := cluster.Unavailable(); condition != nil {
		return fmt.Sprintf("has Available=%s (%s)", condition.Status, condition.Reason)
	}
	return "is not reported unavailable"
}

func citeReplica(a *fold.Account, cluster string) {
	fold.Cite(a, replicaRef(a.Namespace, a.Name, cluster), readReport)
}

func readReport(policy *kube.Policy, _ events.Heartbeat) string {
	if policy.Status == nil || policy.Status.Compliant == "" {
		return "reports nothing"
	}
	return "reports " + string(policy.Status.Compliant)
}

// citeSelection cites what the rule read of the bindings that it lists.
func citeSelection(a *fold.Account, listed []events.PolicyPlacement) {
	p := &projection{world: a.World()}
	for _, bound := range fold.First(listed) {
		ref := events.Ref{Kind: events.KindPlacementBinding, Namespace: a.Namespace, Name: bound.PlacementBinding}
		fold.Cite(a, ref, readBinding)
		if bound.PolicySet != "" {
			fold.Cite(a, events.Ref{Kind: events.KindPolicySet, Namespace: a.Namespace, Name: bound.PolicySet}, func(view *kube.PolicySet, _ events.Heartbeat) string {
				return describeSet(view, a.Name)
			})
		}
		binding := fold.View[kube.PlacementBinding](a.Then.Object(ref))
		if binding == nil {
			continue
		}
		for _, page := range a.Then.Owned(events.KindPlacementDecision, a.Namespace, binding.PlacementRef.Name) {
			p.observeDecision(nil, page)
		}
		source, lists := p.sourceOf(a.Namespace, binding)
		if source == nil {
			a.Say("The log does not hold the placement that binding %s refers to.", ref.Name)
		}
		for _, list := range fold.First(lists) {
			fold.Cite(a, list.Ref, func(view *kube.ClusterDecisions, _ events.Heartbeat) string {
				return describeDecisions(view, a.Cluster)
			})
		}
	}
}

func readBinding(binding *kube.PlacementBinding, _ events.Heartbeat) string {
	var subjects []string
	for _, subject := range binding.Subjects {
		subjects = append(subjects, subject.Kind+" "+subject.Name)
	}
	return fmt.Sprintf("binds %s to %s %s", fold.List(subjects), binding.PlacementRef.Kind, binding.PlacementRef.Name)
}

func describeSet(set *kube.PolicySet, policy string) string {
	text := "has the policies " + fold.List(set.Spec.Policies)
	if clusters := excludedFrom(set, policy); len(clusters) > 0 {
		text += fmt.Sprintf(", and keeps %s off %s", policy, fold.List(slices.Sorted(maps.Keys(clusters))))
	}
	return text
}

func describeDecisions(list *kube.ClusterDecisions, cluster string) string {
	switch clusters := appendClusters(nil, list); {
	case cluster == "":
		return fmt.Sprintf("selects %s (%s)", fold.Count(len(clusters), "cluster"), fold.List(clusters))
	case slices.Contains(clusters, cluster):
		return "selects " + cluster
	}
	return "does not select " + cluster
}
