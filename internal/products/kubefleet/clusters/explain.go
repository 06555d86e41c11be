package clusters

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

func explain(a *fold.Account) {
	api := currentAPI
	if a.Item == events.ItemLegacy {
		api = legacyAPI
	}
	a.Rule = api.rule
	owner, compiled := events.Ref{Kind: api.placementKind(a.Namespace), Namespace: a.Namespace, Name: a.Name}, new(policy)
	if placement := fold.View[kube.Placement](a.Then.Object(owner)); placement != nil {
		compiled = api.policy(a.Namespace, &placement.Spec.Policy)
	}
	exists := a.Exists(owner)
	fold.Cite(a, owner, func(view *kube.Placement, _ events.Heartbeat) string {
		return "has the policy " + fold.Compact(view.Spec.Policy)
	})
	key := a.Key
	key.Entity, key.Cluster = events.EntityClusterSelection, ""
	if selection, _ := a.Then.Get(key).(*events.ClusterSelection); selection != nil && selection.Unseen != "" {
		a.Say("%s", selection.Detail())
	} else if selection != nil && selection.Error != "" {
		a.Say("The selection fails with %s, so it picks nothing. %s", selection.Error, selection.Message)
	}
	clusters := []string{a.Cluster}
	if a.Entity == events.EntityClusterSelection {
		byState := a.Tally(events.EntityCandidate, a.Item)
		clusters = fold.First(slices.Concat(byState["Unknown"], byState["Excluded"], byState["Pickable"]))
	}
	for _, cluster := range clusters {
		key.Entity, key.Cluster = events.EntityCandidate, cluster
		switch candidate, _ := a.Then.Get(key).(*events.Candidate); {
		case candidate == nil && exists:
			a.Say("At that fact %s was no candidate: only the hub's clusters are, or those that the policy names.", cluster)
		case candidate != nil && candidate.Reason == events.ExcludedNamespacesUnknown:
			a.Say("Cluster %s cannot be judged. %s", cluster, candidate.Message)
		case candidate != nil && candidate.Reason != "":
			a.Say("Cluster %s is excluded (%s). %s", cluster, candidate.Reason, candidate.Message)
		case candidate != nil && a.Cluster != "":
			a.Say("Cluster %s passes every check. Whether a PickN policy then picks it is up to the hub's scheduler.", cluster)
		}
		fold.Cite(a, events.Ref{Kind: api.clusterKind, Name: cluster}, compiled.readMember)
	}
}

// readMember says what a policy reads of a cluster.
func (p *policy) readMember(member *kube.MemberCluster, heartbeat events.Heartbeat) string {
	var parts []string
	if agent := member.MemberAgent(); agent != nil {
		for _, name := range []string{"Joined", "Healthy"} {
			if condition := agent.Conditions.Find(name); condition != nil {
				parts = append(parts, name+"="+string(condition.Status))
			}
		}
	}
	parts = append(parts, "heartbeat "+string(heartbeat))
	c := traitsOf(member)
	for _, taint := range c.Taints {
		parts = append(parts, "taint "+describeTaint(taint))
	}
	if p.hasAffinity {
		parts = append(parts, "labels "+fold.Compact(c.Labels))
	}
	var compared []string
	for _, term := range p.terms {
		for _, comparison := range term.properties {
			compared = append(compared, fmt.Sprintf("%s=%q", comparison.property, c.Properties[comparison.property]))
		}
	}
	slices.Sort(compared)
	parts = append(parts, slices.Compact(compared)...)
	if c.ReportsNamespaces {
		parts = append(parts, "namespaces ("+fold.List(slices.Sorted(maps.Keys(c.Namespaces)))+")")
	}
	return "has " + strings.Join(parts, ", ")
}
