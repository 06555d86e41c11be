package k8sbridge

import (
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// sanitise returns the manifest that a hub would send to its members for an object: the object
// less what only has a meaning on the hub. The two share the parts that are the same.
func sanitise(object map[string]any, rules events.RuleSet) map[string]any {
	manifest := maps.Clone(object)
	delete(manifest, "status")

	metadata := detach(manifest, "metadata")
	deleteKeys(metadata, "uid", "resourceVersion", "generation", "selfLink", "creationTimestamp", "deletionTimestamp",
		"managedFields", "ownerReferences")
	annotations := detach(metadata, "annotations")
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	if rules != events.Fleet014 {
		delete(annotations, "deployment.kubernetes.io/revision")
	}
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}

	switch {
	case manifest["apiVersion"] == "v1" && manifest["kind"] == "Service":
		dropAssignedAddresses(detach(manifest, "spec"))
	case manifest["apiVersion"] == "batch/v1" && manifest["kind"] == "Job":
		dropGeneratedSelector(detach(manifest, "spec"))
	}
	return manifest
}

// dropAssignedAddresses leaves a Service's addresses and node ports for each member to assign.
func dropAssignedAddresses(spec map[string]any) {
	delete(spec, "healthCheckNodePort")
	if address, ok := spec["clusterIP"].(string); ok && address != "None" {
		deleteKeys(spec, "clusterIP", "clusterIPs")
	}
	ports, ok := spec["ports"].([]any)
	if !ok {
		return
	}
	ports = slices.Clone(ports)
	spec["ports"] = ports
	for i := range ports {
		if port, ok := ports[i].(map[string]any); ok {
			port = maps.Clone(port)
			delete(port, "nodePort")
			ports[i] = port
		}
	}
}

// dropGeneratedSelector removes the labels that tie a Job's pods to its UID on the hub.
func dropGeneratedSelector(spec map[string]any) {
	if spec["manualSelector"] == true {
		return
	}
	generated := []string{"controller-uid", "batch.kubernetes.io/controller-uid"}
	deleteKeys(detach(spec, "selector", "matchLabels"), generated...)
	podMetadata := detach(spec, "template", "metadata")
	delete(podMetadata, "creationTimestamp")
	deleteKeys(detach(podMetadata, "labels"), generated...)
}

// detach replaces each mapping along a path by a copy, and returns the last, which can then be
// changed. It returns nil if the path leads to no mapping.
func detach(parent map[string]any, path ...string) map[string]any {
	for _, key := range path {
		child, ok := parent[key].(map[string]any)
		if !ok {
			return nil
		}
		child = maps.Clone(child)
		parent[key], parent = child, child
	}
	return parent
}

func deleteKeys(mapping map[string]any, keys ...string) {
	for _, key := range keys {
		delete(mapping, key)
	}
}
