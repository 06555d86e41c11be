package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// diagnose reads a stage that a binding reports as False. Every healthy rollout passes through such
// stages, so one has failed only if the binding holds evidence of an error. cause is that error, or
// else what the stage waits for.
func diagnose(binding *kube.Binding, reported *kube.BindingCondition, cluster member) (failed bool, cause string) {
	resources := binding.Status.FailedPlacements
	switch reported.Type {
	case conditionOverridden:
		return !lostRace(reported), reported.Message
	case conditionWorkSynchronized:
		if cluster.leaving {
			// The hub has deleted the cluster's namespace, and is about to unschedule the binding.
			return false, "the cluster is leaving the fleet."
		}
		return reported.Reason != workSynchronized.notYet.reason && !lostRace(reported), reported.Message
	case conditionApplied:
		if len(resources) > 0 {
			return true, describeResources(resources)
		}
		return reported.Reason == applied.notYet.reason || blamesWork(reported), reported.Message
	case conditionAvailable:
		// Pods that are starting and pods that are crashing look alike. Only time tells them apart.
		if broken := slices.DeleteFunc(slices.Clone(resources), isStarting); len(broken) > 0 {
			return true, describeResources(broken)
		}
		return false, cmp.Or(describeResources(resources), reported.Message)
	case conditionDiffReported:
		return blamesWork(reported), reported.Message
	}
	return false, reported.Message
}

// lostRace reports whether the hub only ran into a write that was under way, and will try again: a
// Work of an earlier binding, a conflict, or a split snapshot. It gives these the reason of a real error.
func lostRace(reported *kube.BindingCondition) bool {
	return slices.ContainsFunc([]string{"already exists", "has been modified", "still being created"}, func(sign string) bool {
		return strings.Contains(reported.Message, sign)
	})
}

// blamesWork tells a Work that has failed from one that is unfinished. The hub gives both one reason,
// and names no resource for a failed diff, so only its message can.
func blamesWork(reported *kube.BindingCondition) bool {
	return strings.Contains(reported.Message, " has failed ")
}

// isStarting reports whether a resource is listed only because it is not available, and not for an error.
func isStarting(resource events.FailedPlacement) bool {
	return resource.Condition.Type != conditionApplied && resource.Condition.Reason != "Failed"
}

// describeResources quotes what the cluster says of the first resource, an error before any other.
func describeResources(resources []events.FailedPlacement) string {
	if len(resources) == 0 {
		return ""
	}
	first := resources[max(0, slices.IndexFunc(resources, func(r events.FailedPlacement) bool { return !isStarting(r) }))]
	text := first.Kind + " " + events.QualifiedName(first.Namespace, first.Name)
	if len(resources) > 1 {
		text += fmt.Sprintf(" (and %s)", fold.Count(len(resources)-1, "other"))
	}
	if said := cmp.Or(first.Condition.Message, first.Condition.Reason); said != "" {
		text += ": " + said
	}
	return text
}
