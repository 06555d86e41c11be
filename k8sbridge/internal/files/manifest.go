package files

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// sanitise returns the manifest that a hub would send to its members for an object: the object
// less what only has a meaning on the hub.
func sanitise(object untyped.Object, rules events.RuleSet) untyped.Object {
	manifest := runtime.DeepCopyJSON(object)
	metadata, spec := untyped.Map(manifest, "metadata"), untyped.Map(manifest, "spec")
	annotations := untyped.Map(metadata, "annotations")
	delete(manifest, "status")
	for _, field := range strings.Fields("uid resourceVersion generation selfLink creationTimestamp deletionTimestamp managedFields ownerReferences") {
		delete(metadata, field)
	}
	delete(annotations, "kubectl.kubernetes.io/last-applied-configuration")
	if rules != events.Fleet014 {
		delete(annotations, "deployment.kubernetes.io/revision")
	}
	if len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	switch {
	case manifest["apiVersion"] == "v1" && manifest["kind"] == "Service":
		// Each member assigns the addresses and node ports.
		delete(spec, "healthCheckNodePort")
		if address, ok := spec["clusterIP"].(string); ok && address != "None" {
			delete(spec, "clusterIP")
			delete(spec, "clusterIPs")
		}
		for _, port := range untyped.Maps(spec["ports"]) {
			delete(port, "nodePort")
		}
	case manifest["apiVersion"] == "batch/v1" && manifest["kind"] == "Job" && spec["manualSelector"] != true:
		// These labels tie its pods to its UID on the hub.
		for _, label := range []string{"controller-uid", "batch.kubernetes.io/controller-uid"} {
			unstructured.RemoveNestedField(spec, "selector", "matchLabels", label)
			unstructured.RemoveNestedField(spec, "template", "metadata", "labels", label)
		}
		unstructured.RemoveNestedField(spec, "template", "metadata", "creationTimestamp")
	}
	return manifest
}
