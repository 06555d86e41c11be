package whatif

import (
	"maps"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
)

// An object is an arbitrary Kubernetes object, or a mapping inside one.
type object = map[string]any

type merged struct {
	object    []byte
	action    Action
	newStatus bool
}

// merge does the API server's part in an apply. stored is nil for a new object.
func merge(stored, manifest []byte) (merged, error) {
	var before, after object
	if err := json.Unmarshal(manifest, &after); err != nil {
		return merged{}, err
	}
	result := merged{action: Created}
	if stored == nil {
		metadata := mapAt(after, "metadata")
		if metadata["generation"] == nil {
			metadata["generation"] = 1
		}
		after["metadata"] = metadata
	} else {
		if err := json.Unmarshal(stored, &before); err != nil {
			return merged{}, err
		}
		result.action, result.newStatus = update(before, after)
	}
	var err error
	result.object, err = events.Marshal(after)
	return result, err
}

// update completes a manifest with what an existing object keeps.
func update(before, after object) (action Action, newStatus bool) {
	action = Unchanged
	metadata := mapAt(before, "metadata")
	for _, field := range []string{"labels", "annotations"} {
		// Others may have set those that the manifest leaves out. Only null takes one away.
		entries := mapAt(metadata, field)
		maps.Copy(entries, mapAt(mapAt(after, "metadata"), field))
		maps.DeleteFunc(entries, func(_ string, value any) bool { return value == nil })
		if !reflect.DeepEqual(entries, mapAt(metadata, field)) {
			metadata[field], action = entries, Configured
		}
	}
	if after["status"] == nil {
		after["status"] = before["status"]
	} else if !reflect.DeepEqual(after["status"], before["status"]) {
		action, newStatus = Configured, true
	}
	if !reflect.DeepEqual(desired(before), desired(after)) {
		generation, _ := metadata["generation"].(float64)
		metadata["generation"], action = generation+1, Configured
	}
	after["metadata"] = metadata
	return action, newStatus
}

// mapAt returns a copy of a mapping, which is empty if the field is anything else.
func mapAt(o object, field string) object {
	inner, _ := o[field].(object)
	copied := object{}
	maps.Copy(copied, inner)
	return copied
}

// desired returns the part of an object whose change raises the generation.
func desired(o object) any {
	o = maps.Clone(o)
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(o, field)
	}
	return withoutDefaults(o)
}

// defaults are what the hub's schemas fill in, by the field's name. A manifest that leaves one out changes nothing.
var defaults = map[string][]any{
	"comparisonOption":         {"PartialComparison"},
	"heartbeatPeriodSeconds":   {60.0},
	"maxSkew":                  {1.0},
	"mode":                     {"Additive"},
	"operator":                 {"Equal"},
	"placementType":            {"PickAll"},
	"propagationPolicy":        {"Delete"},
	"revisionHistoryLimit":     {10.0},
	"selectionScope":           {"NamespaceWithResources"},
	"statusReportingScope":     {"ClusterScopeOnly"},
	"type":                     {"RollingUpdate", "ClientSideApply", "BuiltIn"},
	"unavailablePeriodSeconds": {60.0},
	"weight":                   {1.0},
	"whenToApply":              {"Always"},
	"whenToTakeOver":           {"Always"},
	"whenUnsatisfiable":        {"DoNotSchedule"},
}

// rolloutDefaults apply inside "rollingUpdate" alone, since a budget has a maxUnavailable too.
var rolloutDefaults = map[string]any{"maxSurge": "25%", "maxUnavailable": "25%"}

// withoutDefaults also drops the mappings that are empty then.
func withoutDefaults(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = withoutDefaults(item)
		}
		return items
	case object:
		kept := object{}
		for field, inner := range value {
			if field == "rollingUpdate" {
				rollout := mapAt(value, field)
				maps.DeleteFunc(rollout, func(name string, limit any) bool { return reflect.DeepEqual(rolloutDefaults[name], limit) })
				inner = rollout
			}
			isDefault := slices.ContainsFunc(defaults[field], func(standard any) bool { return reflect.DeepEqual(standard, inner) })
			inner = withoutDefaults(inner)
			if inner != nil && !isDefault {
				kept[field] = inner
			}
		}
		if len(kept) == 0 {
			return nil
		}
		return kept
	}
	return value
}
