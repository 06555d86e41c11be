package events

import (
	"slices"
	"strings"
)

// The kinds that each rule set skips unless [Settings.AllowedKinds] is set. The version "*" is any.
var (
	alwaysSkipped = []string{
		"v1/Node,Pod", "cluster.kubernetes-fleet.io", "coordination.k8s.io", "events.k8s.io", "metrics.k8s.io",
		"networking.fleet.azure.com/*/ServiceImport,TrafficManagerBackend,TrafficManagerProfile",
	}
	skippedByFleet014    = []string{"fleet.azure.com", "placement.kubernetes-fleet.io", "multicluster.x-k8s.io/v1alpha1/Work"}
	skippedByKubeFleet03 = []string{
		"placement.kubernetes-fleet.io/*/ClusterResourcePlacement,ResourcePlacement,ClusterResourcePlacementStatus",
		"placement.kubernetes-fleet.io/*/ClusterResourceBinding,ResourceBinding,Work",
		"placement.kubernetes-fleet.io/*/ClusterResourceSnapshot,ResourceSnapshot",
		"placement.kubernetes-fleet.io/*/ClusterSchedulingPolicySnapshot,SchedulingPolicySnapshot",
		"placement.kubernetes-fleet.io/*/ClusterResourceOverride,ResourceOverride",
		"placement.kubernetes-fleet.io/*/ClusterResourceOverrideSnapshot,ResourceOverrideSnapshot",
		"placement.kubernetes-fleet.io/*/ClusterResourcePlacementEviction,ClusterResourcePlacementDisruptionBudget",
		"placement.kubernetes-fleet.io/*/ClusterStagedUpdateRun,ClusterStagedUpdateStrategy,ClusterApprovalRequest",
	}
)

// SkipsKind reports whether no object of a kind propagates under these settings. As on a hub,
// AllowedKinds takes the place of the rule set's own list, so it can allow what that one skips.
//
// Deprecated: internal to fleetfold. The resources projection says what a placement selects.
func (s Settings) SkipsKind(group, version, kind string) bool {
	listed := func(patterns []string) bool {
		return slices.ContainsFunc(patterns, func(pattern string) bool { return matchesKind(pattern, group, version, kind) })
	}
	switch {
	case listed(s.SkippedKinds):
		return true
	case len(s.AllowedKinds) > 0:
		return !listed(s.AllowedKinds)
	case s.Rules == Fleet014:
		return listed(alwaysSkipped) || listed(skippedByFleet014)
	}
	return listed(alwaysSkipped) || listed(skippedByKubeFleet03)
}

func matchesKind(pattern, group, version, kind string) bool {
	parts := strings.Split(pattern, "/")
	if parts[0] == "v1" {
		parts = slices.Insert(parts, 0, "")
	}
	return pattern != "" && len(parts) <= 3 && parts[0] == group &&
		(len(parts) < 2 || parts[1] == "*" || parts[1] == version) &&
		(len(parts) < 3 || slices.Contains(strings.Split(parts[2], ","), kind))
}

// ReservesNamespace reports whether a Namespace cannot be placed with its contents.
//
// Deprecated: internal to fleetfold. The resources projection says what a placement selects.
func (s Settings) ReservesNamespace(name string) bool {
	return name == "default" || strings.HasPrefix(name, "kube-") || strings.HasPrefix(name, "fleet-") ||
		slices.Contains(s.SkippedNamespaces, name)
}
