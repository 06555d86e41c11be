package placement_test

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
)

// newTwin works out every placement's status from scratch, as the hub does, by scanning all objects.
func newTwin() func(*rapid.T, *foldtest.Hub, events.State) {
	since, scheduled := map[string]time.Time{}, map[string][]events.PlacementClusterResult{}
	return func(t *rapid.T, hub *foldtest.Hub, state events.State) {
		placements := foldtest.Views[kube.Placement](hub, events.KindClusterResourcePlacement, events.KindResourcePlacement)
		var want []events.PlacementResult
		stillScheduled := map[string][]events.PlacementClusterResult{}
		for _, ref := range slices.SortedFunc(maps.Keys(placements), events.Ref.Compare) {
			id := ref.String() + "/" + placements[ref].Metadata.UID
			n := naive{hub: hub, ref: ref, placement: placements[ref], lastEntries: scheduled[id]}
			want = append(want, n.status())
			stillScheduled[id] = want[len(want)-1].PlacementStatuses
		}
		// A condition's time is when its placement, cluster, type and status were first seen together, without a break.
		stillSince := map[string]time.Time{}
		eachCondition(want, func(id string, c *events.Condition) {
			c.LastTransitionTime = cmp.Or(since[id], hub.Position.Time)
			stillSince[id] = c.LastTransitionTime
		})
		since, scheduled = stillSince, stillScheduled
		for i, p := range want {
			// The clusters of the last answer keep their keys while the scheduler is awaited, but the hub shows none.
			if len(p.Conditions) > 0 && p.Conditions[0].Status == events.Unknown {
				want[i].PlacementStatuses = nil
			}
		}
		foldtest.Same(t, "placements", withoutWords(state.Result().Placements), want)
		checkHeartbeats(t, hub, state)
	}
}

// checkHeartbeats fails unless exactly the silent clusters are warned of, and marked on every entry.
func checkHeartbeats(t *rapid.T, hub *foldtest.Hub, state events.State) {
	silent := map[string]bool{}
	for ref, member := range foldtest.Views[kube.MemberCluster](hub, events.KindMemberCluster) {
		if hub.Objects[ref].Heartbeat == events.HeartbeatLapsed && !member.Deleting() {
			silent[ref.Name] = true
		}
	}
	warned := map[string]bool{}
	for key, value := range state {
		if entry, ok := value.(*events.PlacementCluster); ok && entry.Unreachable != silent[key.Cluster] {
			t.Fatalf("%s has unreachable=%t", key, entry.Unreachable)
		}
		if key.Item == string(events.WarningHeartbeatLapsed) {
			warned[key.Name] = true
		}
	}
	foldtest.Same(t, "lapsed heartbeats", warned, silent)
}

func eachCondition(placements []events.PlacementResult, visit func(id string, c *events.Condition)) {
	for _, p := range placements {
		each := func(cluster string, conditions []events.Condition) {
			for i, c := range conditions {
				visit(p.Namespace+"/"+p.Name+"/"+p.UID+"/"+cluster+"/"+c.Type+"/"+string(c.Status), &conditions[i])
			}
		}
		each("", p.Conditions)
		for _, entry := range p.PlacementStatuses {
			each(entry.ClusterName, entry.Conditions)
		}
	}
}

// withoutWords leaves what the hub's own status has too. The scenarios cover the rest.
func withoutWords(placements []events.PlacementResult) []events.PlacementResult {
	for i := range placements {
		p := &placements[i]
		p.Placement = events.Placement{UID: p.UID, ObservedResourceIndex: p.ObservedResourceIndex, Conditions: slices.Clone(p.Conditions)}
		for j := range p.PlacementStatuses {
			entry := &p.PlacementStatuses[j]
			entry.Phase, entry.Binding, entry.Conditions = "", "", slices.Clone(entry.Conditions)
			entry.Onset, entry.Unreachable = events.Onset{}, false
		}
	}
	eachCondition(placements, func(_ string, c *events.Condition) { c.Message = "" })
	return placements
}

// reasons has each stage's reasons for Unknown, False and True.
var reasons = map[string][3]string{
	"RolloutStarted":   {"RolloutStartedUnknown", "RolloutNotStartedYet", "RolloutStarted"},
	"Overridden":       {"OverriddenPending", "OverriddenFailed", "NoOverrideSpecified"},
	"WorkSynchronized": {"WorkSynchronizedUnknown", "WorkNotSynchronizedYet", "WorkSynchronized"},
	"Applied":          {"ApplyPending", "ApplyFailed", "ApplySucceeded"},
	"Available":        {"ResourceAvailableUnknown", "ResourceNotAvailableYet", "ResourceAvailable"},
	"DiffReported":     {"DiffReportingPending", "DiffReportingIncompleteOrFailed", "DiffReportingCompleted"},
}

const anyPolicy = "*"

type naive struct {
	hub       *foldtest.Hub
	ref       events.Ref
	placement *kube.Placement
	// lastEntries are those that the placement had after the fact before.
	lastEntries []events.PlacementClusterResult
}

func (n naive) condition(conditionType string, status events.ConditionStatus, reason string) events.Condition {
	return events.Condition{Type: conditionType, Status: status, Reason: reason, ObservedGeneration: n.placement.Metadata.Generation}
}

func (n naive) modern() bool   { return n.hub.Settings.Rules == events.KubeFleet03 }
func (n naive) external() bool { return n.modern() && n.placement.Spec.Strategy.Type == "External" }

func (n naive) stages() []string {
	if n.placement.Spec.Strategy.ApplyStrategy.Type == "ReportDiff" {
		return []string{"RolloutStarted", "Overridden", "WorkSynchronized", "DiffReported"}
	}
	return []string{"RolloutStarted", "Overridden", "WorkSynchronized", "Applied", "Available"}
}

// owned returns the placement's objects of either of two kinds, by name.
func (n naive) owned(kinds ...events.Kind) map[string]kube.Object {
	owned := map[string]kube.Object{}
	for ref, o := range n.hub.Objects {
		if o.View != nil && slices.Contains(kinds, ref.Kind) && ref.Namespace == n.ref.Namespace && o.View.Meta().Metadata.Labels.Get(kube.LabelParent) == n.ref.Name {
			owned[ref.Name] = o.View
		}
	}
	return owned
}

func latest(snapshots map[string]kube.Object, indexLabel string) (name string, ambiguous bool) {
	var labelled []string
	highest := -1
	for candidate, snapshot := range snapshots {
		metadata := snapshot.Meta().Metadata
		if metadata.Annotations.Get(kube.AnnotationSubindex) != "" {
			continue
		}
		if metadata.Labels.Get(kube.LabelLatestSnapshot) == "true" {
			labelled = append(labelled, candidate)
		}
		if index, _ := strconv.Atoi(metadata.Labels.Get(indexLabel)); index > highest {
			name, highest = candidate, index
		}
	}
	if len(labelled) > 0 {
		name = labelled[0]
	}
	return name, len(labelled) > 1
}

func (n naive) resourceIndex(name string) string {
	if snapshot := n.owned(events.KindClusterResourceSnapshot, events.KindResourceSnapshot)[name]; snapshot != nil {
		return snapshot.Meta().Metadata.Labels.Get(kube.LabelResourceIndex)
	}
	return ""
}

func (n naive) status() events.PlacementResult {
	result := events.PlacementResult{NamespacedName: events.NamespacedName{Namespace: n.ref.Namespace, Name: n.ref.Name}}
	result.UID = n.placement.Metadata.UID
	policies := n.owned(events.KindClusterPolicySnapshot, events.KindPolicySnapshot)
	policyName, twoPolicies := latest(policies, kube.LabelPolicyIndex)
	resourceName, twoResources := latest(n.owned(events.KindClusterResourceSnapshot, events.KindResourceSnapshot), kube.LabelResourceIndex)
	if twoPolicies || twoResources && !n.external() {
		return result
	}
	if !n.external() {
		result.ObservedResourceIndex = n.resourceIndex(resourceName)
	}
	policy, _ := policies[policyName].(*kube.PolicySnapshot)
	if policy == nil || policy.Status.Conditions[0].Status == events.Unknown || policy.Status.Conditions[0].ObservedGeneration < policy.Metadata.Generation ||
		policy.Status.ObservedPlacementGeneration < n.placement.Metadata.Generation {
		result.Conditions = []events.Condition{n.condition(n.ref.Kind.Name()+"Scheduled", events.Unknown, "SchedulePending")}
		for _, entry := range n.lastEntries {
			if entry.ClusterName != "" {
				entry = n.entry(entry.ClusterName, anyPolicy, resourceName)
			}
			if !n.placement.Deleting() {
				result.PlacementStatuses = append(result.PlacementStatuses, entry)
			}
		}
		return result
	}
	result.Conditions = []events.Condition{n.condition(n.ref.Kind.Name()+"Scheduled", policy.Status.Conditions[0].Status, policy.Status.Conditions[0].Reason)}
	for _, decision := range policy.Status.TargetClusters {
		if decision.Selected {
			result.PlacementStatuses = append(result.PlacementStatuses, n.entry(decision.ClusterName, policyName, resourceName))
		}
	}
	selected := len(result.PlacementStatuses)
	if selected > 0 {
		n.rollUp(&result)
	}
	for i := selected; i < n.placement.Spec.Policy.Wanted() && i < len(policy.Status.TargetClusters); i++ {
		missing := events.PlacementCluster{Conditions: []events.Condition{n.condition("Scheduled", events.False, "ScheduleFailed")}}
		result.PlacementStatuses = append(result.PlacementStatuses, events.PlacementClusterResult{PlacementCluster: missing})
	}
	return result
}

func (n naive) entry(cluster, policyName, resourceName string) events.PlacementClusterResult {
	entry := events.PlacementClusterResult{ClusterName: cluster}
	entry.Conditions = []events.Condition{n.condition("Scheduled", events.True, "Scheduled")}
	bindings := n.owned(events.KindClusterResourceBinding, events.KindResourceBinding)
	start := n.condition("RolloutStarted", events.Unknown, "RolloutStartedUnknown")
	for _, name := range slices.Sorted(maps.Keys(bindings)) {
		b := bindings[name].(*kube.Binding)
		if b.Deleting() || b.Spec.TargetCluster != cluster || policyName != anyPolicy && b.Spec.PolicySnapshotName != policyName {
			continue
		}
		if n.external() {
			resourceName = b.Spec.ResourceSnapshotName
		}
		if n.modern() {
			entry.ObservedResourceIndex = n.resourceIndex(resourceName)
		}
		if n.external() || b.Spec.ResourceSnapshotName == resourceName && resourceName != "" {
			n.walk(&entry.PlacementCluster, b)
			return entry
		}
		if c := b.Current("RolloutStarted"); c != nil && c.Status == events.False {
			start = n.condition("RolloutStarted", events.False, "RolloutNotStartedYet")
		}
		break
	}
	entry.Conditions = append(entry.Conditions, start)
	return entry
}

func (n naive) walk(entry *events.PlacementCluster, b *kube.Binding) {
	for _, stage := range n.stages() {
		c := b.Current(stage)
		if c == nil || c.Status == events.Unknown {
			entry.Conditions = append(entry.Conditions, n.condition(stage, events.Unknown, reasons[stage][0]))
			return
		}
		entry.Conditions = append(entry.Conditions, n.condition(stage, c.Status, c.Reason))
		switch stage + string(c.Status) {
		case "RolloutStartedTrue":
			entry.ApplicableClusterResourceOverrides = b.Spec.ClusterResourceOverrideSnapshots
		case "AppliedTrue", "AvailableTrue":
			entry.DriftedPlacements = b.Status.DriftedPlacements
		case "AppliedFalse", "AvailableFalse":
			entry.DriftedPlacements, entry.FailedPlacements, entry.DiffedPlacements = b.Status.DriftedPlacements, b.Status.FailedPlacements, b.Status.DiffedPlacements
		case "DiffReportedTrue":
			entry.DiffedPlacements = b.Status.DiffedPlacements
		}
		if c.Status == events.False {
			return
		}
	}
}

func (n naive) rollUp(result *events.PlacementResult) {
	entries := result.PlacementStatuses
	anyAt := func(stage string, status events.ConditionStatus) bool {
		return slices.ContainsFunc(entries, func(e events.PlacementClusterResult) bool {
			c := kube.Conditions(e.Conditions).Find(stage)
			return c != nil && c.Status == status
		})
	}
	write := func(stage string, status events.ConditionStatus, reason string) {
		result.Conditions = append(result.Conditions, n.condition(n.ref.Kind.Name()+stage, status, reason))
	}
	if n.external() {
		if !slices.ContainsFunc(entries, func(e events.PlacementClusterResult) bool {
			return e.ObservedResourceIndex != entries[0].ObservedResourceIndex
		}) {
			result.ObservedResourceIndex = entries[0].ObservedResourceIndex
		}
		if result.ObservedResourceIndex == "" || anyAt("RolloutStarted", events.Unknown) {
			write("RolloutStarted", events.Unknown, "RolloutControlledByExternalController")
			return
		}
	}
	for _, stage := range n.stages() {
		for i, status := range []events.ConditionStatus{events.Unknown, events.False} {
			if anyAt(stage, status) {
				write(stage, status, reasons[stage][i])
				return
			}
		}
		reason := reasons[stage][2]
		if stage == "Overridden" && slices.ContainsFunc(entries, func(e events.PlacementClusterResult) bool { return len(e.ApplicableClusterResourceOverrides) > 0 }) {
			reason = "OverriddenSucceeded"
		}
		write(stage, events.True, reason)
	}
}
