package explain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

const (
	candidateRule = "A placement can newly pick a cluster that has joined, sends heartbeats, is healthy and is not leaving. " +
		"Unless the policy names it, its taints must be tolerated and it must match a required affinity term, if there are any."
	legacyRule = "A placement of the legacy API picks the clusters that have joined: those that it names, " +
		"or else those that match one of its terms, or all if it has no affinity."
	resourceRule = "A placement selects what its selectors match, with the contents of the namespaces among them, " +
		"less what never propagates. The first selector in error fails the whole selection."
)

func (a *account) clusterSelection() {
	owner, clusterKind := scopeOf(a.Namespace).placement(a.Name), events.KindMemberCluster
	a.Rule = candidateRule
	if a.Item == events.ItemLegacy {
		owner.Kind, clusterKind, a.Rule = events.KindLegacyPlacement, events.KindLegacyMemberCluster, legacyRule
	}
	exists := a.ownerExists(owner)
	cite(a, owner, func(view *kube.Placement, _ events.Heartbeat) string {
		return "has the policy " + compact(view.Spec.Policy)
	})
	key := a.Key
	key.Entity, key.Cluster = events.EntityClusterSelection, ""
	if selection, _ := a.state.Get(key).(*events.ClusterSelection); selection != nil && selection.Error != "" {
		a.say("The selection fails with %s, so it picks nothing. %s", selection.Error, selection.Message)
	}
	clusters := []string{a.Cluster}
	if a.Entity == events.EntityClusterSelection {
		byState := a.tally(events.EntityCandidate, a.Item)
		clusters = first(slices.Concat(byState["Excluded"], byState["Pickable"]))
	}
	for _, cluster := range clusters {
		key.Entity, key.Cluster = events.EntityCandidate, cluster
		switch candidate, _ := a.state.Get(key).(*events.Candidate); {
		case candidate == nil && exists:
			a.say("At that fact %s was no candidate: only the hub's clusters are, or those that the policy names.", cluster)
		case candidate != nil && candidate.Reason != "":
			a.say("Cluster %s is excluded (%s). %s", cluster, candidate.Reason, candidate.Message)
		case candidate != nil && a.Cluster != "":
			a.say("Cluster %s passes every check. Whether a PickN policy then picks it is up to the hub's scheduler.", cluster)
		}
		cite(a, events.Ref{Kind: clusterKind, Name: cluster}, memberReader(viewOf[kube.Placement](a.fold, owner)))
	}
}

// memberReader says what a placement's policy reads of a cluster.
func memberReader(placement *kube.Placement) func(*kube.MemberCluster, events.Heartbeat) string {
	var affinity *kube.ClusterAffinity
	if placement != nil {
		affinity = placement.Spec.Policy.Affinity.ClusterAffinity
	}
	return func(member *kube.MemberCluster, heartbeat events.Heartbeat) string {
		var parts []string
		if agent := member.MemberAgent(); agent != nil {
			for _, name := range []string{"Joined", "Healthy"} {
				if condition := agent.Conditions.Find(name); condition != nil {
					parts = append(parts, name+"="+string(condition.Status))
				}
			}
		}
		parts = append(parts, "heartbeat "+string(heartbeat))
		for _, taint := range member.Spec.Taints {
			parts = append(parts, "taint "+strings.TrimSuffix(taint.Key+"="+taint.Value, "="))
		}
		if affinity != nil {
			parts = append(parts, "labels "+compact(member.Metadata.Labels))
			parts = append(parts, readProperties(member, affinity.Required.Terms)...)
		}
		if member.Status.Conditions.Find("NamespaceCollectionSucceeded") != nil {
			parts = append(parts, "namespaces ("+list(slices.Sorted(maps.Keys(member.Status.Namespaces)))+")")
		}
		return "has " + strings.Join(parts, ", ")
	}
}

func readProperties(member *kube.MemberCluster, terms []kube.ClusterSelectorTerm) []string {
	values := map[string]string{}
	for name, property := range member.Status.Properties {
		values[name] = property.Value
	}
	usage := member.Status.ResourceUsage
	for prefix, amounts := range map[string]map[string]kube.Scalar{"total": usage.Capacity, "allocatable": usage.Allocatable, "available": usage.Available} {
		for resource, amount := range amounts {
			values["resources.kubernetes-fleet.io/"+prefix+"-"+resource] = amount.Text
		}
	}
	var read []string
	for _, term := range terms {
		for _, requirement := range term.PropertySelector.MatchExpressions {
			read = append(read, fmt.Sprintf("%s=%q", requirement.Name, values[requirement.Name]))
		}
	}
	slices.Sort(read)
	return slices.Compact(read)
}

// compact writes part of a view as JSON on one line.
func compact(part any) string {
	data, _ := events.Marshal(part) // It was decoded from JSON.
	return string(data)
}

func (a *account) resourceSelection() {
	a.Rule = resourceRule
	owner := scopeOf(a.Namespace).placement(a.Name)
	a.ownerExists(owner)
	cite(a, owner, func(view *kube.Placement, _ events.Heartbeat) string {
		return "has the selectors " + compact(view.Spec.ResourceSelectors)
	})
	selection, _ := a.state.Get(a.keyOf(events.EntityResourceSelection, "")).(*events.ResourceSelection)
	switch {
	case !a.fold.Settings().RecordResources:
		a.say("At that fact resources were not being recorded.")
	case selection != nil && selection.Error != "":
		a.say("The selection fails with %s, so it selects nothing. %s", selection.Error, selection.Message)
	}
	var resources []*events.SelectedResource
	if resource, ok := a.last.(*events.SelectedResource); ok {
		resources = append(resources, resource)
	} else if selection != nil && selection.Error == "" {
		for _, value := range a.parts(events.EntitySelectedResource) {
			if resource, ok := value.(*events.SelectedResource); ok {
				resources = append(resources, resource)
			}
		}
		a.say("It selects %s, with %s among them.", count(len(resources), "resource"), count(selection.Envelopes, "envelope"))
	}
	for _, resource := range first(resources) {
		ref := events.Ref{Kind: events.KindOf(resource.Group, resource.Kind), Namespace: resource.Namespace, Name: resource.Name}
		cite(a, ref, readLabels)
	}
}

func readLabels(view kube.Object, _ events.Heartbeat) string {
	if labels := view.Meta().Metadata.Labels; len(labels) > 0 {
		return "has the labels " + compact(labels)
	}
	return "exists, without labels"
}
