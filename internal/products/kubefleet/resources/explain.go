package resources

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

const rule = "A placement selects what its selectors match, with the contents of the namespaces among them, " +
	"less what never propagates. The first selector in error fails the whole selection."

func explain(a *fold.Account) {
	a.Rule = rule
	owner := kubefleet.ScopeOf(a.Namespace).Placement(a.Name)
	a.Exists(owner)
	fold.Cite(a, owner, func(view *kube.Placement, _ events.Heartbeat) string {
		return "has the selectors " + fold.Compact(view.Spec.ResourceSelectors)
	})
	selection, _ := a.Sibling(events.EntityResourceSelection, "").(*events.ResourceSelection)
	switch {
	case !a.World().Settings.RecordResources:
		a.Say("At that fact resources were not being recorded.")
	case selection != nil && selection.Unseen != "":
		a.Say("%s", selection.Detail())
	case selection != nil && selection.Error != "":
		a.Say("The selection fails with %s, so it selects nothing. %s", selection.Error, selection.Message)
	}
	var resources []*events.SelectedResource
	if resource, ok := a.Last.(*events.SelectedResource); ok {
		resources = append(resources, resource)
	} else if selection != nil && selection.Error == "" {
		for _, value := range a.Siblings(events.EntitySelectedResource) {
			if resource, ok := value.(*events.SelectedResource); ok {
				resources = append(resources, resource)
			}
		}
		a.Say("It selects %s, with %s among them.", fold.Count(len(resources), "resource"), fold.Count(selection.Envelopes, "envelope"))
	}
	for _, resource := range fold.First(resources) {
		ref := events.Ref{Kind: events.KindOf(resource.Group, resource.Kind), Namespace: resource.Namespace, Name: resource.Name}
		fold.Cite(a, ref, readLabels)
	}
}

func readLabels(view kube.Object, _ events.Heartbeat) string {
	if labels := view.Meta().Metadata.Labels; len(labels) > 0 {
		return "has the labels " + fold.Compact(labels)
	}
	return "exists, without labels"
}
