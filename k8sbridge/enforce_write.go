package k8sbridge

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// These are the only writes that fleetfold ever makes to a hub.

// signature begins every message that the bridge writes, which tells its answers from another controller's.
const signature = "fleetfold: "

// The reasons that KubeFleet's clients know.
const (
	reasonValid       = "ClusterResourcePlacementEvictionValid"
	reasonInvalid     = "ClusterResourcePlacementEvictionInvalid"
	reasonExecuted    = "ClusterResourcePlacementEvictionExecuted"
	reasonNotExecuted = "ClusterResourcePlacementEvictionNotExecuted"
)

// A writeMode is the DryRun option of a write.
type writeMode []string

var forReal, dryRun = writeMode(nil), writeMode{metav1.DryRunAll}

// deleteBinding deletes one exact version of a binding.
func (a *apiServer) deleteBinding(ctx context.Context, e endpoint, target events.BindingRef, mode writeMode) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return a.dynamic.Resource(e.GroupVersionResource).Delete(ctx, target.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: new(types.UID(target.UID)), ResourceVersion: &target.ResourceVersion},
		DryRun:        mode,
	})
}

// answer writes the conditions of one exact version of a request.
func (a *apiServer) answer(ctx context.Context, e endpoint, r request, verdict events.Verdict, message string, mode writeMode) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	patch, err := events.Marshal(object{
		"metadata": object{"resourceVersion": r.resourceVersion},
		"status":   object{"conditions": conditionsFor(verdict, message, r.generation, time.Now())},
	})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: "fleetfold", DryRun: mode}
	_, err = a.dynamic.Resource(e.GroupVersionResource).Patch(ctx, r.name, types.MergePatchType, patch, options, "status")
	return err
}

func conditionsFor(verdict events.Verdict, message string, generation int64, now time.Time) []metav1.Condition {
	condition := func(conditionType string, status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{
			Type: conditionType, Status: status, Reason: reason, Message: signature + message,
			ObservedGeneration: generation, LastTransitionTime: metav1.NewTime(now),
		}
	}
	valid := condition(kube.ConditionValid, metav1.ConditionTrue, reasonValid, "The request names one binding of a placement that can lose a cluster.")
	switch verdict {
	case events.Allowed:
		return []metav1.Condition{valid, condition(kube.ConditionExecuted, metav1.ConditionTrue, reasonExecuted, message)}
	case events.Blocked:
		return []metav1.Condition{valid, condition(kube.ConditionExecuted, metav1.ConditionFalse, reasonNotExecuted, message)}
	default:
		return []metav1.Condition{condition(kube.ConditionValid, metav1.ConditionFalse, reasonInvalid, message)}
	}
}
