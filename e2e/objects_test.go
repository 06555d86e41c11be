//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// These manifests are valid under the real CRDs as well as the test hub's own.

const placementAPI = "apiVersion: placement.kubernetes-fleet.io/v1beta1"

func cluster(number int) string { return fmt.Sprintf("member-%d", number) }

func conditions(types ...string) string {
	var list []string
	for _, conditionType := range types {
		list = append(list, fmt.Sprintf(
			`{type: %s, status: "True", reason: Done, message: "", observedGeneration: 1, lastTransitionTime: "2026-01-01T00:00:00Z"}`, conditionType))
	}
	return "[" + strings.Join(list, ", ") + "]"
}

func placement(name string, clusters int) string {
	return fmt.Sprintf(`
%s
kind: ClusterResourcePlacement
metadata: {name: %s}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Namespace, name: %[2]s}]
  policy: {placementType: PickN, numberOfClusters: %d}`, placementAPI, name, clusters)
}

func policySnapshot(placement string, clusters int) string {
	var targets []string
	for i := range clusters {
		targets = append(targets, fmt.Sprintf("{clusterName: %s, selected: true, reason: picked}", cluster(i)))
	}
	return fmt.Sprintf(`
%s
kind: ClusterSchedulingPolicySnapshot
metadata:
  name: %s-0
  labels: {kubernetes-fleet.io/parent-CRP: %[2]s, kubernetes-fleet.io/is-latest-snapshot: "true", kubernetes-fleet.io/policy-index: "0"}
spec: {policyHash: aGFzaA==}
status: {observedCRPGeneration: 1, conditions: %s, targetClusters: [%s]}`,
		placementAPI, placement, conditions("Scheduled"), strings.Join(targets, ", "))
}

func resourceSnapshot(placement, resources string) string {
	return fmt.Sprintf(`
%s
kind: ClusterResourceSnapshot
metadata:
  name: %s-0-snapshot
  labels: {kubernetes-fleet.io/parent-CRP: %[2]s, kubernetes-fleet.io/is-latest-snapshot: "true", kubernetes-fleet.io/resource-index: "0"}
spec: {selectedResources: [%s]}`, placementAPI, placement, resources)
}

func bindingName(placement string, number int) string { return placement + "-" + cluster(number) }

// binding is available. With a finalizer it lingers once it is deleted, as it does on a real hub.
func binding(placement string, number int, finalizers ...string) string {
	return fmt.Sprintf(`
%s
kind: ClusterResourceBinding
metadata: {name: %s, labels: {kubernetes-fleet.io/parent-CRP: %s}, finalizers: [%s]}
spec:
  state: Bound
  targetCluster: %s
  resourceSnapshotName: %[3]s-0-snapshot
  schedulingPolicySnapshotName: %[3]s-0
  clusterDecision: {clusterName: %[5]s, selected: true, reason: picked}
status: {conditions: %s}`, placementAPI, bindingName(placement, number), placement, strings.Join(finalizers, ", "), cluster(number),
		conditions("RolloutStarted", "Overridden", "WorkSynchronized", "Applied", "Available"))
}

// rollout is a placement that is available on all its clusters.
func rollout(name string, clusters int, finalizers ...string) []string {
	manifests := []string{placement(name, clusters), policySnapshot(name, clusters), resourceSnapshot(name, "")}
	for i := range clusters {
		manifests = append(manifests, binding(name, i, finalizers...))
	}
	return manifests
}

func budget(placement string, minAvailable int) string {
	return fmt.Sprintf("{%s, kind: ClusterResourcePlacementDisruptionBudget, metadata: {name: %s}, spec: {minAvailable: %d}}",
		placementAPI, placement, minAvailable)
}

// eviction has the name of the binding that it is aimed at.
func eviction(placement string, number int) string {
	return namedEviction(bindingName(placement, number), placement, number)
}

func namedEviction(name, placement string, number int) string {
	return fmt.Sprintf("{%s, kind: ClusterResourcePlacementEviction, metadata: {name: %s}, spec: {placementName: %q, clusterName: %s}}",
		placementAPI, name, placement, cluster(number))
}

func policySet(name string) string {
	return "{apiVersion: policy.open-cluster-management.io/v1beta1, kind: PolicySet, metadata: {name: " + name + ", namespace: default}, spec: {policies: []}}"
}

func policy(name, templates string) string {
	return fmt.Sprintf(`
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: %s, namespace: default}
spec: {disabled: false, policy-templates: [%s]}`, name, templates)
}

func placementKey(name string) events.Key {
	return events.Key{Entity: events.EntityPlacement, Name: name}
}

func evictionKey(name string) events.Key {
	return events.Key{Entity: events.EntityEviction, Name: name}
}

func policyKey(name string) events.Key {
	return events.Key{Entity: events.EntityPolicy, Namespace: "default", Name: name}
}

func freshnessKey(projection events.Projection) events.Key {
	return events.Key{Entity: events.EntityFreshness, Name: string(projection)}
}
