package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// These are the only writes that fleetfold ever makes to a hub.

var dryRunOption = map[bool][]string{true: {metav1.DryRunAll}}

// Delete deletes one exact version of a binding.
func (a *Client) Delete(ctx context.Context, e Endpoint, target events.BindingRef, dryRun bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return a.dynamic.Resource(e.GroupVersionResource).Delete(ctx, target.Name, metav1.DeleteOptions{
		Preconditions: &metav1.Preconditions{UID: new(types.UID(target.UID)), ResourceVersion: &target.ResourceVersion},
		DryRun:        dryRunOption[dryRun],
	})
}

// Answer dates some conditions, and writes them to one exact version of a request.
func (a *Client) Answer(ctx context.Context, e Endpoint, name, resourceVersion string, conditions []metav1.Condition, dryRun bool) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	for i := range conditions {
		conditions[i].LastTransitionTime = metav1.Now()
	}
	patch, err := events.Marshal(untyped.Object{"metadata": untyped.Object{"resourceVersion": resourceVersion}, "status": untyped.Object{"conditions": conditions}})
	if err != nil {
		return err
	}
	options := metav1.PatchOptions{FieldManager: "fleetfold", DryRun: dryRunOption[dryRun]}
	_, err = a.dynamic.Resource(e.GroupVersionResource).Patch(ctx, name, types.MergePatchType, patch, options, "status")
	return err
}
