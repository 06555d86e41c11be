package explain

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector"
)

// A scope has the kinds of a ClusterResourcePlacement, or of the ResourcePlacements in a namespace.
type scope struct {
	namespace                                                string
	placements, bindings, policySnapshots, resourceSnapshots events.Kind
}

func scopeOf(namespace string) scope {
	if namespace == "" {
		return scope{
			"", events.KindClusterResourcePlacement, events.KindClusterResourceBinding,
			events.KindClusterPolicySnapshot, events.KindClusterResourceSnapshot,
		}
	}
	return scope{namespace, events.KindResourcePlacement, events.KindResourceBinding, events.KindPolicySnapshot, events.KindResourceSnapshot}
}

func (s scope) placement(name string) events.Ref {
	return events.Ref{Kind: s.placements, Namespace: s.namespace, Name: name}
}

func (s scope) binding(name string) events.Ref {
	return events.Ref{Kind: s.bindings, Namespace: s.namespace, Name: name}
}

func parentOf(view kube.Object) string { return view.Meta().Metadata.Labels.Get(kube.LabelParent) }

// children returns a placement's objects of a kind.
func (a *account) children(kind events.Kind, placement string) []*projector.Object {
	return slices.DeleteFunc(a.fold.ObjectsOf(kind), func(object *projector.Object) bool {
		return object.Namespace != a.Namespace || object.View == nil || parentOf(object.View) != placement
	})
}

var phaseRules = map[events.Phase]string{
	events.PhaseDeleting:     "A placement that has a deletion timestamp is Deleting, whatever its clusters report.",
	events.PhaseFaulty:       "A placement is Faulty when several of its snapshots claim to be the latest, since the rules then have no answer.",
	events.PhaseScheduling:   "A placement is Scheduling until the scheduler has answered its latest policy snapshot, at the placement's generation.",
	events.PhaseUnscheduled:  "A placement is Unscheduled when the scheduler has answered and selected no cluster.",
	events.PhaseFailing:      "A placement is Failing when a stage after the start of the rollout is False on any selected cluster.",
	events.PhaseProgressing:  "A placement is Progressing while no selected cluster fails, and some have not passed every stage with the latest resources.",
	events.PhaseAvailable:    "A placement is Available when every selected cluster has passed every stage with the latest resources.",
	events.PhaseDiffReported: "A placement that only reports differences is DiffReported when every selected cluster has reported them.",
}

const (
	scheduleRule = "A placement has an entry for each cluster that the scheduler selected in its answer to the latest policy snapshot, " +
		"and none while that answer is awaited."
	entryRule = "A cluster's entry follows its binding through the stages of the rollout, and stops at the first that is not True at the " +
		"binding's generation. False after the start is Failing. Anything else short of the last stage is Progressing."
)

func (a *account) placement() {
	ref := scopeOf(a.Namespace).placement(a.Name)
	a.Rule = scheduleRule
	exists := a.ownerExists(ref)
	switch value := a.value.(type) {
	case *events.Placement:
		a.Rule = phaseRules[value.Phase]
		a.rollUp(value)
	case *events.PlacementCluster:
		a.Rule = entryRule
		a.entry(value)
	case *events.Schedule:
		a.say("%s The scheduler chose: %s.", value.Detail(), list(value.Clusters))
	default:
		if a.Entity == events.EntityPlacement {
			a.Rule = "A placement has a state for as long as its object exists."
		} else if exists && a.state.Get(a.keyOf(events.EntitySchedule, "")) == nil {
			a.say("At that fact the placement had no answer from the scheduler to its current policy.")
		} else if exists {
			a.say("At that fact the scheduler's answer did not include %s.", a.Cluster)
		}
	}
	cite(a, ref, readPlacement)
	if exists {
		a.citeSnapshots()
	}
	if a.Entity != events.EntitySchedule {
		a.findRemovals()
	}
}

func (a *account) rollUp(placement *events.Placement) {
	a.say("%s", placement.Fault)
	byPhase := a.tally(events.EntityPlacementCluster, "")
	if n := len(placement.Conditions); n > 0 {
		last := placement.Conditions[n-1]
		a.say("The status ends with %s=%s (%s). %s", last.Type, last.Status, last.Reason, last.Message)
	}
	if schedule, _ := a.state.Get(a.keyOf(events.EntitySchedule, "")).(*events.Schedule); schedule != nil && schedule.Shortfall > 0 {
		a.say("The scheduler is %s short of what the policy asks for.", count(schedule.Shortfall, "cluster"))
	}
	behind := first(slices.Concat(byPhase[string(events.PhaseFailing)], byPhase[string(events.PhaseProgressing)]))
	for _, cluster := range behind {
		a.say("On %s: %s", cluster, a.entryOn(cluster).Detail())
	}
	if len(behind) == 0 {
		// The last to finish are those that settled the state.
		behind = byPhase[string(placement.Phase)]
		slices.SortStableFunc(behind, func(x, y string) int {
			return lastCondition(a.entryOn(y)).LastTransitionTime.Compare(lastCondition(a.entryOn(x)).LastTransitionTime)
		})
	}
	a.citeBindings(a.Name, first(behind))
}

func (a *account) entryOn(cluster string) *events.PlacementCluster {
	entry, _ := a.state.Get(a.keyOf(events.EntityPlacementCluster, cluster)).(*events.PlacementCluster)
	return entry
}

func lastCondition(entry *events.PlacementCluster) events.Condition {
	return entry.Conditions[len(entry.Conditions)-1]
}

func (a *account) entry(entry *events.PlacementCluster) {
	var passed []string
	for _, condition := range entry.Conditions {
		if condition.Status == events.True {
			passed = append(passed, condition.Type)
		}
	}
	a.say("It has passed %s.", list(passed))
	if last := lastCondition(entry); last.Status != events.True {
		a.say("It stops at %s, which is %s (%s). %s", last.Type, last.Status, last.Reason, last.Message)
	}
	for _, failed := range first(entry.FailedPlacements) {
		a.say("%s %s failed: %s", failed.Kind, events.QualifiedName(failed.Namespace, failed.Name), cmp.Or(failed.Condition.Message, failed.Condition.Reason))
	}
	a.citeBindings(a.Name, []string{a.Cluster})
}

func (a *account) citeBindings(placement string, clusters []string) {
	bindings := a.children(scopeOf(a.Namespace).bindings, placement)
	for _, cluster := range clusters {
		for _, object := range bindings {
			if object.View.(*kube.Binding).Spec.TargetCluster == cluster {
				cite(a, object.Ref, readBinding)
			}
		}
	}
}

// citeSnapshots cites those that are labelled as the latest, or else all that the rule chose among.
func (a *account) citeSnapshots() {
	latest := func(kind events.Kind) []*projector.Object {
		all := a.children(kind, a.Name)
		labelled := slices.DeleteFunc(slices.Clone(all), func(object *projector.Object) bool { return !isLatest(object.View) })
		if len(labelled) > 0 {
			return first(labelled)
		}
		if len(all) == 0 {
			a.say("The placement has no %s.", kind.Name())
		}
		return first(all)
	}
	for _, snapshot := range latest(scopeOf(a.Namespace).policySnapshots) {
		cite(a, snapshot.Ref, readPolicySnapshot)
	}
	for _, snapshot := range latest(scopeOf(a.Namespace).resourceSnapshots) {
		cite(a, snapshot.Ref, func(view *kube.Common, _ events.Heartbeat) string {
			return "has resource index " + view.Metadata.Labels.Get(kube.LabelResourceIndex) + latestLabel(view)
		})
	}
}

func isLatest(view kube.Object) bool {
	return view.Meta().Metadata.Labels.Get(kube.LabelLatestSnapshot) == "true"
}

func latestLabel(view kube.Object) string {
	if isLatest(view) {
		return " and is labelled as the latest"
	}
	return " and is not labelled as the latest"
}

func readPolicyType(placement *kube.Placement, _ events.Heartbeat) string {
	policy := &placement.Spec.Policy
	if policy.Type() == kube.PickAll {
		return "has a PickAll policy"
	}
	return fmt.Sprintf("has a %s policy for %s", policy.Type(), count(policy.Wanted(), "cluster"))
}

func readPlacement(placement *kube.Placement, _ events.Heartbeat) string {
	return fmt.Sprintf("%s, at generation %d", readPolicyType(placement, ""), placement.Metadata.Generation)
}

// answerOf returns the clusters that a snapshot selects, and whether the scheduler has answered it.
func answerOf(snapshot *kube.PolicySnapshot) (selected []string, answered bool) {
	for _, decision := range snapshot.Status.TargetClusters {
		if decision.Selected {
			selected = append(selected, decision.ClusterName)
		}
	}
	scheduled := snapshot.Status.Conditions.Find("Scheduled")
	return selected, scheduled != nil && scheduled.Status != events.Unknown && scheduled.ObservedGeneration >= snapshot.Metadata.Generation
}

func readPolicySnapshot(snapshot *kube.PolicySnapshot, _ events.Heartbeat) string {
	selected, answered := answerOf(snapshot)
	if !answered {
		return "awaits the scheduler" + latestLabel(snapshot)
	}
	return fmt.Sprintf("selects %s (%s) for generation %d%s",
		count(len(selected), "cluster"), list(selected), snapshot.Status.ObservedPlacementGeneration, latestLabel(snapshot))
}

func readBinding(binding *kube.Binding, _ events.Heartbeat) string {
	var passed, others []string
	for _, condition := range binding.Status.Conditions {
		switch {
		case condition.ObservedGeneration != binding.Metadata.Generation:
		case condition.Status == events.True:
			passed = append(passed, condition.Type)
		default:
			others = append(others, condition.Type+"="+string(condition.Status))
		}
	}
	if len(passed) > 0 {
		others = append(others, passed[len(passed)-1]+"=True")
	}
	return fmt.Sprintf("is %s on %s with %s, and reports %s", cmp.Or(binding.Spec.State, "in no state"), binding.Spec.TargetCluster,
		cmp.Or(binding.Spec.ResourceSnapshotName, "no resources"), cmp.Or(strings.Join(others, ", "), "nothing current"))
}
