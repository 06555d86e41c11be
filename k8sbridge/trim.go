package k8sbridge

import (
	"maps"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// An object is an arbitrary Kubernetes object, or a mapping inside one.
type object = map[string]any

// trim returns what the log may hold of an object, and may take the original apart. Where a field
// that can hold a payload has an unexpected shape, it is dropped whole.
func trim(kind events.Kind, o object, keepSecretValues bool) object {
	if findHubKind(kind) == nil {
		return trimResource(kind, o)
	}
	metadata := mapAt(o, "metadata")
	delete(metadata, "managedFields")
	dropCopies(metadata)

	spec, status := mapAt(o, "spec"), mapAt(o, "status")
	switch kind {
	case events.KindClusterResourcePlacement, events.KindResourcePlacement, events.KindLegacyPlacement:
		for _, perCluster := range []string{"placementStatuses", "targetClusters", "failedResourcePlacements"} {
			delete(status, perCluster)
		}
	case events.KindClusterResourceSnapshot, events.KindResourceSnapshot:
		o["spec"] = object{"selectedResources": mapEach(spec["selectedResources"], identity)}
	case events.KindClusterResourceBinding, events.KindResourceBinding:
		if !keepSecretValues {
			dropSecretValues(status["driftedPlacements"], "observedDrifts")
			dropSecretValues(status["diffedPlacements"], "observedDiffs")
		}
	case events.KindPolicy:
		delete(status, "status")
		if templates, ok := spec["policy-templates"]; ok {
			spec["policy-templates"] = mapEach(templates, trimPolicyTemplate)
		}
		for _, detail := range mapsIn(status["details"]) {
			dropCopies(mapAt(detail, "templateMeta"))
		}
	}
	return o
}

// copyAnnotations are those in which a tool keeps a copy or a digest of an object's content.
var copyAnnotations = []string{
	"kubernetes-fleet.io/resource-hash", "kubernetes-fleet.io/spec-hash",
	"kapp.k14s.io/original", "objectset.rio.cattle.io/applied", "kopf.zalando.org/last-handled-configuration",
}

func holdsCopy(annotation string) bool {
	return strings.Contains(annotation, "last-applied") || slices.Contains(copyAnnotations, annotation)
}

func dropCopies(metadata object) {
	annotations := mapAt(metadata, "annotations")
	maps.DeleteFunc(annotations, func(key string, _ any) bool { return holdsCopy(key) })
	if annotations != nil && len(annotations) == 0 {
		delete(metadata, "annotations")
	}
}

// identity reduces an embedded object to what it names.
func identity(o object) object {
	reduced := pickText(o, "apiVersion", "kind")
	if name := pickText(mapAt(o, "metadata"), "name", "namespace"); len(name) > 0 {
		reduced["metadata"] = name
	}
	return reduced
}

func trimPolicyTemplate(template object) object {
	definition := mapAt(template, "objectDefinition")
	spec := pickText(mapAt(definition, "spec"), "severity", "remediationAction")
	if inner, ok := mapAt(definition, "spec")["object-templates"]; ok {
		spec["object-templates"] = mapEach(inner, func(inner object) object {
			reduced := pickText(inner, "complianceType")
			reduced["objectDefinition"] = identity(mapAt(inner, "objectDefinition"))
			return reduced
		})
	}
	named := identity(definition)
	if len(spec) > 0 {
		named["spec"] = spec
	}
	reduced := pick(template, "ignorePending", "extraDependencies")
	reduced["objectDefinition"] = named
	return reduced
}

// dropSecretValues keeps only the path of each difference that could show a Secret: any in a Secret
// or in a kind that wraps other objects, and any in an annotation that copies an object.
func dropSecretValues(resources any, differencesField string) {
	for _, resource := range mapsIn(resources) {
		kind, _ := resource["kind"].(string)
		sensitive := kind == "" || strings.Contains(kind, "Secret") || strings.HasSuffix(kind, "Envelope") ||
			kind == "Policy" || kind == "ConfigurationPolicy" || kind == "ManifestWork"
		for _, difference := range mapsIn(resource[differencesField]) {
			if path, _ := difference["path"].(string); sensitive || mayShowCopy(path) {
				maps.DeleteFunc(difference, func(field string, _ any) bool { return field != "path" })
			}
		}
	}
}

func mayShowCopy(pointer string) bool {
	annotation, inAnnotations := strings.CutPrefix(pointer, "/metadata/annotations/")
	enclosesAnnotations := strings.HasPrefix("/metadata/annotations", pointer)
	return enclosesAnnotations || inAnnotations && holdsCopy(strings.ReplaceAll(annotation, "~1", "/"))
}

// trimResource keeps what resource selection reads.
func trimResource(kind events.Kind, o object) object {
	metadata := mapAt(o, "metadata")
	keptMetadata := pick(metadata, "name", "namespace", "uid", "labels", "deletionTimestamp")
	if envelope := pickText(mapAt(metadata, "annotations"), kube.AnnotationEnvelope); len(envelope) > 0 {
		keptMetadata["annotations"] = envelope
	}
	if owners := mapEach(metadata["ownerReferences"], func(owner object) object { return pickText(owner, "kind") }); len(owners) > 0 {
		keptMetadata["ownerReferences"] = owners
	}
	kept := pickText(o, "apiVersion", "kind")
	kept["metadata"] = keptMetadata
	switch kind {
	case kube.KindSecret:
		maps.Copy(kept, pickText(o, "type"))
	case kube.KindCRD:
		spec := mapAt(o, "spec")
		keptSpec := pickText(spec, "group", "scope")
		keptSpec["names"] = pickText(mapAt(spec, "names"), "kind")
		keptSpec["versions"] = mapEach(spec["versions"], func(version object) object { return pick(version, "name", "served") })
		kept["spec"] = keptSpec
	}
	return kept
}

// mapAt returns nil unless the field is a mapping.
func mapAt(o object, field string) object {
	inner, _ := o[field].(object)
	return inner
}

// textAt returns nothing unless the field is a string.
func textAt(o object, field string) string {
	text, _ := o[field].(string)
	return text
}

// mapsIn returns the mappings in a list, and nothing for any other value.
func mapsIn(list any) []object {
	items, _ := list.([]any)
	found := make([]object, 0, len(items))
	for _, item := range items {
		if o, ok := item.(object); ok {
			found = append(found, o)
		}
	}
	return found
}

func mapEach(list any, reduce func(object) object) []any {
	var reduced []any
	for _, item := range mapsIn(list) {
		reduced = append(reduced, reduce(item))
	}
	return reduced
}

func pick(o object, fields ...string) object {
	picked := object{}
	for _, field := range fields {
		if value := o[field]; value != nil {
			picked[field] = value
		}
	}
	return picked
}

func pickText(o object, fields ...string) object {
	picked := pick(o, fields...)
	maps.DeleteFunc(picked, func(_ string, value any) bool {
		_, isText := value.(string)
		return !isText
	})
	return picked
}
