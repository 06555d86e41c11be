package clusters_test

import (
	"regexp"
	"slices"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
)

// An answer is a cluster selection without its sentences.
type answer struct {
	Error    events.SelectionError
	Clusters []string
	Excluded map[string]events.ExclusionReason
}

// checkAgainstTwin works every selection out from scratch, and notes the outcomes that it reached.
func checkAgainstTwin(t *rapid.T, hub *foldtest.Hub, state events.State, reached map[string]bool) {
	got, want := map[string]answer{}, map[string]answer{}
	id := func(namespace, name string, legacy bool) string {
		return events.QualifiedName(namespace, name) + map[bool]string{true: " (legacy)"}[legacy]
	}
	keys := 0
	for _, result := range state.Result().ClusterSelections {
		a := answer{result.Error, result.Clusters, map[string]events.ExclusionReason{}}
		for _, excluded := range result.Excluded {
			a.Excluded[excluded.Cluster], reached[string(excluded.Reason)] = excluded.Reason, true
		}
		got[id(result.Namespace, result.Name, result.Legacy)], reached[string(a.Error)] = a, true
		keys += len(a.Excluded) + len(slices.Compact(slices.Clone(a.Clusters)))
	}
	for ref, placement := range foldtest.Views[kube.Placement](hub, events.KindClusterResourcePlacement, events.KindResourcePlacement) {
		want[id(ref.Namespace, ref.Name, false)] = naiveCurrent(hub, ref.Namespace, placement.Spec.Policy)
	}
	for ref, placement := range foldtest.Views[kube.Placement](hub, events.KindLegacyPlacement) {
		want[id("", ref.Name, true)] = naiveLegacy(hub, placement.Spec.Policy)
	}
	foldtest.Same(t, "cluster selections", got, want)
	for key := range state {
		if key.Entity == events.EntityCandidate {
			keys--
		}
	}
	foldtest.Same(t, "candidates without a selection", -keys, 0)
}

func collect(names []string, reasons map[string]events.ExclusionReason) answer {
	a := answer{Excluded: map[string]events.ExclusionReason{}}
	for _, name := range slices.Sorted(slices.Values(names)) {
		if reason, exists := reasons[name]; !exists {
			a.Excluded[name] = events.ExcludedNotFound
		} else if reason != "" {
			a.Excluded[name] = reason
		} else {
			a.Clusters = append(a.Clusters, name)
		}
	}
	return a
}

func agentCondition(member *kube.MemberCluster, conditionType string) events.Condition {
	if agent := member.MemberAgent(); agent != nil && agent.Conditions.Find(conditionType) != nil {
		return *agent.Conditions.Find(conditionType)
	}
	return events.Condition{}
}

func naiveLegacy(hub *foldtest.Hub, policy kube.SchedulingPolicy) answer {
	affinity, named := policy.Affinity.ClusterAffinity, len(policy.ClusterNames) > 0
	matches := func(labels kube.Labels) (some, valid bool) {
		if named || affinity == nil {
			return true, true
		}
		valid = true
		for _, term := range affinity.LegacyTerms {
			match, ok := foldtest.MatchLabels(term.LabelSelector, labels)
			some, valid = some || match, valid && ok
		}
		return some, valid
	}
	if _, valid := matches(nil); !valid {
		return answer{Error: events.InvalidLabelSelector}
	}
	var names []string
	reasons := map[string]events.ExclusionReason{}
	for ref, member := range foldtest.Views[kube.MemberCluster](hub, events.KindLegacyMemberCluster) {
		names, reasons[ref.Name] = append(names, ref.Name), ""
		if match, _ := matches(member.Metadata.Labels); !match {
			reasons[ref.Name] = events.ExcludedAffinity
		}
		if joined := agentCondition(member, "Joined").Status; joined == "" || joined == events.False {
			reasons[ref.Name] = events.ExcludedNotJoined
		}
	}
	if named {
		names = policy.ClusterNames
	}
	return collect(names, reasons)
}

func naiveCurrent(hub *foldtest.Hub, namespace string, policy kube.SchedulingPolicy) answer {
	members := foldtest.Views[kube.MemberCluster](hub, events.KindMemberCluster)
	reasons := map[string]events.ExclusionReason{}
	for ref, member := range members {
		reasons[ref.Name] = naiveEligibility(member, hub.Objects[ref].Heartbeat, hub.Position.Time)
	}
	if policy.PlacementType == kube.PickFixed {
		return collect(policy.ClusterNames, reasons)
	}
	affinity := policy.Affinity.ClusterAffinity
	if affinity == nil {
		affinity = new(kube.ClusterAffinity)
	}
	var names []string
	failed := answer{Excluded: map[string]events.ExclusionReason{}}
	for ref, member := range members {
		outcome := naiveAffinity(affinity.Required.Terms, member)
		if reasons[ref.Name] == "" {
			reasons[ref.Name] = naiveFilters(policy.Tolerations, outcome, namespace, member)
		}
		if reasons[ref.Name] == "" && policy.PlacementType == kube.PickN && len(affinity.Preferred) > 0 {
			if _, valid := foldtest.MatchLabels(affinity.Preferred[0].Preference.LabelSelector, nil); !valid {
				outcome = badLabels
			}
		}
		if outcome == badValue {
			failed.Excluded[ref.Name] = events.ExcludedInvalidProperty
		}
		if outcome == badLabels {
			failed.Error = events.InvalidLabelSelector
		} else if outcome >= badExpression && failed.Error == "" {
			failed.Error = events.InvalidPropertySelector
		}
		names = append(names, ref.Name)
	}
	if failed.Error != "" {
		return failed
	}
	return collect(names, reasons)
}

func naiveEligibility(member *kube.MemberCluster, heartbeat events.Heartbeat, now time.Time) events.ExclusionReason {
	switch health := agentCondition(member, "Healthy"); {
	case member.Metadata.DeletionTimestamp != "":
		return events.ExcludedLeaving
	case agentCondition(member, "Joined").Status != events.True:
		return events.ExcludedNotJoined
	case heartbeat != events.HeartbeatAlive:
		return events.ExcludedHeartbeatLapsed
	case health.Status != events.True && now.Sub(health.LastTransitionTime) > 5*time.Minute:
		return events.ExcludedUnhealthy
	}
	return ""
}

func naiveFilters(tolerations []kube.Toleration, affinity outcome, namespace string, member *kube.MemberCluster) events.ExclusionReason {
	for _, taint := range member.Spec.Taints {
		accepted := []kube.Toleration{
			{Operator: "Exists"},
			{Operator: "Exists", Key: taint.Key},
			{Key: taint.Key, Value: taint.Value},
			{Operator: "Equal", Key: taint.Key, Value: taint.Value},
		}
		if !slices.ContainsFunc(tolerations, func(t kube.Toleration) bool {
			if t.Operator == "Exists" {
				t.Value = ""
			}
			if t.Effect == taint.Effect {
				t.Effect = ""
			}
			return slices.Contains(accepted, t)
		}) {
			return events.ExcludedTaint
		}
	}
	if affinity != match {
		return events.ExcludedAffinity
	}
	if _, has := member.Status.Namespaces[namespace]; namespace != "" && !has && member.Status.Conditions[0].Type == "NamespaceCollectionSucceeded" {
		return events.ExcludedNamespaceMissing
	}
	return ""
}

type outcome int

const (
	match outcome = iota
	mismatch
	badLabels
	badExpression
	badValue
)

func naiveAffinity(terms []kube.ClusterSelectorTerm, member *kube.MemberCluster) outcome {
	result := match
	for _, term := range terms {
		matched, valid := foldtest.MatchLabels(term.LabelSelector, member.Metadata.Labels)
		if !valid {
			return badLabels
		}
		result = map[bool]outcome{true: match, false: mismatch}[matched]
		for _, requirement := range term.PropertySelector.MatchExpressions {
			if result == match {
				result = naiveComparison(requirement, member)
			}
		}
		if result != mismatch {
			break
		}
	}
	return result
}

var usageName = regexp.MustCompile(`^resources\.kubernetes-fleet\.io/(?:(total|allocatable|available)-([^-]+)$)?`)

func naiveComparison(requirement kube.PropertyRequirement, member *kube.MemberCluster) outcome {
	property, reported := member.Status.Properties[requirement.Name]
	text := property.Value
	if parts := usageName.FindStringSubmatch(requirement.Name); parts != nil {
		if parts[1] == "" {
			return badExpression
		}
		used := member.Status.ResourceUsage
		amount, ok := map[string]map[string]kube.Scalar{"total": used.Capacity, "allocatable": used.Allocatable, "available": used.Available}[parts[1]][parts[2]]
		text, reported = amount.Text, ok
	}
	have, readable := amounts[text]
	switch {
	case !reported:
		return mismatch
	case !readable:
		return badValue
	case len(requirement.Values) != 1:
		return badExpression
	}
	want, readable := amounts[requirement.Values[0]]
	holds, known := map[string]bool{
		"Eq": have == want, "Ne": have != want, "Gt": have > want, "Ge": have >= want, "Lt": have < want, "Le": have <= want,
	}[requirement.Operator]
	if !readable || !known {
		return badExpression
	}
	return map[bool]outcome{true: match, false: mismatch}[holds]
}
