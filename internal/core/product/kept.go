package product

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/keep"
)

// The parts that Kubernetes' own types give to many kinds.
var (
	// A controller that rebuilds a Condition dates it anew, so the time alone is no change.
	Condition  = keep.Values("type", "status", "reason", "message", "observedGeneration").And(keep.Fields{"lastTransitionTime": keep.NoiseValue})
	Conditions = keep.List(Condition)

	Requirements  = keep.List(keep.Fields{"key": keep.Value, "operator": keep.Value, "values": keep.ValueList})
	LabelSelector = keep.Fields{"matchLabels": keep.ValueMap, "matchExpressions": Requirements}

	// EmbeddedObject names an object that another wraps.
	EmbeddedObject = keep.Values("apiVersion", "kind").And(keep.Fields{"metadata": keep.OmitEmpty(keep.Values("name", "namespace"))})
)

// ConditionsTiming is [Conditions] for a kind whose rules ask how long one of them has not been True.
func ConditionsTiming(conditionType string) keep.Shape {
	timed := func(c map[string]any) bool { return c["type"] == conditionType && c["status"] != string(events.True) }
	return keep.List(keep.If(conditionType+" is not True", timed, Condition.And(keep.Values("lastTransitionTime")), Condition))
}

// Object is what is kept of every product's kinds, with the annotations that are kept of one.
func Object(annotations ...string) keep.Fields {
	return keep.Values("apiVersion", "kind").And(keep.Fields{
		"metadata": keep.Values(
			"name", "generateName", "namespace", "uid", "generation",
			"creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
		).And(keep.Fields{
			"resourceVersion": keep.NoiseValue,
			"labels":          keep.ValueMap,
			"annotations":     keep.OmitEmpty(keep.Values(annotations...)),
			"finalizers":      keep.ValueList,
			"ownerReferences": keep.List(keep.Values("apiVersion", "kind", "name", "uid", "controller", "blockOwnerDeletion")),
		}),
	})
}
