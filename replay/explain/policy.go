package explain

import (
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

const (
	policyRule = "A root policy is NonCompliant if any selected cluster is, or else Pending if any is. It is Compliant only if " +
		"it has clusters and all of them are. Otherwise it is Unknown."
	replicaRule = "A policy that is not disabled has an entry for each cluster that its bindings select. " +
		"The entry is what the replica there reports, or Unknown without a report."
)

func (a *account) root() events.Ref {
	return events.Ref{Kind: events.KindPolicy, Namespace: a.Namespace, Name: a.Name}
}

func (a *account) policy() {
	a.Rule = map[events.Entity]string{events.EntityPolicy: policyRule, events.EntityPolicyCluster: replicaRule}[a.Entity]
	exists := a.ownerExists(a.root())
	policy, _ := a.state.Get(a.keyOf(events.EntityPolicy, "")).(*events.Policy)
	switch value := a.value.(type) {
	case *events.Policy:
		a.say("%s", value.Detail())
		a.clustersOf(value)
	case *events.PolicyCluster:
		a.replica(a.Cluster, value)
	default:
		if policy != nil {
			a.say("At that fact no binding selected %s for the policy. %s", a.Cluster, policy.Detail())
		} else if exists {
			a.say("It is no longer a root policy: it has a replica's label, or a managed cluster is named like its namespace.")
		}
	}
	cite(a, a.root(), func(view *kube.Policy, _ events.Heartbeat) string {
		if view.Metadata.Labels.Has(kube.LabelRootPolicy) {
			return "is labelled as a replica"
		}
		return map[bool]string{true: "is disabled", false: "is enabled"}[view.Spec.Disabled]
	})
	if policy != nil {
		a.citeSelection(policy)
	}
}

func (a *account) clustersOf(policy *events.Policy) {
	byState := a.tally(events.EntityPolicyCluster, "")
	if len(byState) == 0 {
		a.say("It has no clusters.")
	}
	for _, cluster := range first(byState[policy.State()]) {
		entry, _ := a.state.Get(a.keyOf(events.EntityPolicyCluster, cluster)).(*events.PolicyCluster)
		if entry.Compliant == events.Compliant {
			a.citeReplica(cluster)
		} else {
			a.replica(cluster, entry)
		}
	}
}

func (a *account) replica(cluster string, entry *events.PolicyCluster) {
	switch {
	case entry.Compliant == "":
		a.say("There is no report from %s.", cluster)
	case entry.Message == "":
		a.say("The replica on %s reports %s.", cluster, entry.Compliant)
	default:
		a.say("The replica on %s reports %s: %s", cluster, entry.Compliant, entry.Message)
	}
	a.citeReplica(cluster)
}

func (a *account) citeReplica(cluster string) {
	cite(a, events.Ref{Kind: events.KindPolicy, Namespace: cluster, Name: a.Namespace + "." + a.Name}, readReport)
}

func readReport(policy *kube.Policy, _ events.Heartbeat) string {
	if policy.Status == nil || policy.Status.Compliant == "" {
		return "reports nothing"
	}
	return "reports " + string(policy.Status.Compliant)
}

// citeSelection cites what binds the policy to its clusters.
func (a *account) citeSelection(policy *events.Policy) {
	in := func(kind events.Kind, name string) events.Ref {
		return events.Ref{Kind: kind, Namespace: a.Namespace, Name: name}
	}
	for _, bound := range first(policy.Placement) {
		cite(a, in(events.KindPlacementBinding, bound.PlacementBinding), func(view *kube.PlacementBinding, _ events.Heartbeat) string {
			var subjects []string
			for _, subject := range view.Subjects {
				subjects = append(subjects, subject.Kind+" "+subject.Name)
			}
			return fmt.Sprintf("binds %s to %s %s", list(subjects), view.PlacementRef.Kind, view.PlacementRef.Name)
		})
		if bound.PolicySet != "" {
			cite(a, in(events.KindPolicySet, bound.PolicySet), func(view *kube.PolicySet, _ events.Heartbeat) string {
				return "has the policies " + list(view.Spec.Policies)
			})
		}
		if bound.PlacementRule != "" {
			cite(a, in(events.KindPlacementRule, bound.PlacementRule), a.readDecisions)
		} else if bound.Placement == "" {
			a.say("The placement that binding %s refers to does not exist.", bound.PlacementBinding)
			continue
		}
		var decisions []events.Ref
		for _, object := range a.fold.ObjectsOf(events.KindPlacementDecision) {
			if object.Namespace == a.Namespace && object.View != nil && bound.Placement != "" &&
				object.View.Meta().Metadata.Labels.Get(kube.LabelPlacement) == bound.Placement {
				decisions = append(decisions, object.Ref)
			}
		}
		for _, ref := range first(decisions) {
			cite(a, ref, a.readDecisions)
		}
	}
}

func (a *account) readDecisions(view *kube.ClusterDecisions, _ events.Heartbeat) string {
	var clusters []string
	for _, decision := range view.Status.Decisions {
		clusters = append(clusters, decision.ClusterName)
	}
	switch {
	case a.Cluster == "":
		return fmt.Sprintf("selects %s (%s)", count(len(clusters), "cluster"), list(clusters))
	case slices.Contains(clusters, a.Cluster):
		return "selects " + a.Cluster
	}
	return "does not select " + a.Cluster
}
