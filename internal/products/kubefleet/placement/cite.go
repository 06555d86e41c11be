package placement

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// citePlan cites what [placement.makePlan] read.
func (e explainer) citePlan() {
	fold.Cite(e.Account, e.ref(), func(view *kube.Placement, _ events.Heartbeat) string {
		return fmt.Sprintf("%s, at generation %d", kubefleet.DescribePolicy(view), view.Metadata.Generation)
	})
	if e.owner.object != nil {
		e.citeSnapshots()
	}
}

func (e explainer) citeSnapshots() {
	p := e.owner
	citeLatest(e, p.scope().PolicySnapshots, p.policySnapshots, p.plan.policySnapshot, func(view *kube.PolicySnapshot) string {
		if !kubefleet.Answered(view) {
			return "awaits the scheduler"
		}
		selected := kubefleet.Selected(view)
		return fmt.Sprintf("selects %s (%s) for generation %d", fold.Count(len(selected), "cluster"), fold.List(selected), view.Status.ObservedPlacementGeneration)
	})
	citeLatest(e, p.scope().ResourceSnapshots, p.resourceSnapshots, p.plan.resourceSnapshot, func(view *kube.ResourceSnapshot) string {
		return fmt.Sprintf("holds %s at resource index %s", fold.Count(len(view.Spec.SelectedResources), "resource"), view.Metadata.Labels.Get(kube.LabelResourceIndex))
	})
}

// citeLatest cites the snapshot that the plan chose, and its rivals: those that are labelled as it is.
func citeLatest[S kube.Object](e explainer, kind events.Kind, snapshots map[string]S, chosen string, read func(S) string) {
	if chosen == "" {
		e.Say("The log holds no %s of the placement.", kind.Name())
		return
	}
	rivals := slices.DeleteFunc(slices.Sorted(maps.Keys(snapshots)), func(name string) bool {
		return name == chosen || kubefleet.IsLatest(snapshots[name]) != kubefleet.IsLatest(snapshots[chosen])
	})
	for _, name := range fold.First(append([]string{chosen}, rivals...)) {
		fold.Cite(e.Account, events.Ref{Kind: kind, Namespace: e.Namespace, Name: name}, func(view S, _ events.Heartbeat) string {
			if kubefleet.IsLatest(view) {
				return read(view) + " and is labelled as the latest"
			}
			return read(view) + " and is not labelled as the latest"
		})
	}
}

func (e explainer) citeSilentMembers() {
	var silent []string
	for key, entry := range e.Siblings(events.EntityPlacementCluster) {
		if entry.(*events.PlacementCluster).Unreachable {
			silent = append(silent, key.Cluster)
		}
	}
	for _, cluster := range fold.First(silent) {
		e.citeSilentMember(cluster)
	}
}

func (e explainer) citeSilentMember(cluster string) {
	e.Say("Cluster %s's heartbeat has lapsed, so nothing reaches it and nothing new is known of it.", cluster)
	e.citeHeartbeat(cluster)
}

func (e explainer) citeHeartbeat(cluster string) {
	fold.Cite(e.Account, kubefleet.Member(cluster), func(_ *kube.MemberCluster, heartbeat events.Heartbeat) string {
		return "has its heartbeat " + string(heartbeat)
	})
}

func (e explainer) citeHubStatus() {
	fold.Cite(e.Account, e.ref(), func(view *kube.Placement, _ events.Heartbeat) string {
		var conditions []string
		for _, condition := range view.Status.Conditions {
			conditions = append(conditions, condition.Type+"="+string(condition.Status))
		}
		return fmt.Sprintf("has the hub's status %s at resource index %q", fold.List(conditions), view.Status.ObservedResourceIndex)
	})
}
