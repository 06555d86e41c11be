package load

import (
	"fmt"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// A bindingStep is one write of the hub to a binding.
type bindingStep int

const (
	available bindingStep = iota
	// respecified has a new spec, and the conditions of the one before.
	respecified
	rolloutStarted
	applyInProgress
	notApplied
	podsNotReady
)

// failEvery is how many rollouts there are to one whose first apply is refused.
const failEvery = 10

var (
	rolloutSteps = []bindingStep{available, respecified, rolloutStarted, applyInProgress, notApplied, podsNotReady}
	crashSteps   = []bindingStep{available, podsNotReady}
)

func (f *Fleet) bindingSteps() []bindingStep {
	if f.StatusOnly {
		return crashSteps
	}
	return rolloutSteps
}

var bindingFields = managed("spec", "applyStrategy clusterDecision resourceSnapshotName schedulingPolicySnapshotName state targetCluster") +
	"," + managedConditions("Applied Available Overridden RolloutStarted WorkSynchronized")

func (f *Fleet) binding(i int) Object {
	owner, cluster, s := PlacementName(i/f.Spread), f.target(i/f.Spread, i%f.Spread), f.bindings.states[i]
	ref := events.Ref{Kind: events.KindClusterResourceBinding, Name: fmt.Sprintf("%s-%s-%08x", owner, cluster, noise(owner+cluster)>>32)}
	rollouts := 0
	if !f.StatusOnly {
		rollouts = (s.flips + len(rolloutSteps) - 1) / len(rolloutSteps)
	}
	status := bindingStatus{
		owner: owner, step: f.bindingSteps()[s.step], generation: 1 + rollouts, refused: (i+rollouts)%failEvery == 0,
		began: f.created(ref), since: f.created(ref).Add(9 * time.Second),
	}
	if s.flips > 0 {
		status.since = s.flipped[0]
	}
	// Another apply strategy starts a rollout, and needs no new snapshot.
	takeOver := [...]string{"Always", "IfNoDiff"}[rollouts%2]
	object := f.finish(draft{
		Ref: ref, version: "v1beta1", specChanges: rollouts, fields: bindingFields,
		finalizers: `"kubernetes-fleet.io/scheduler-crb-cleanup","kubernetes-fleet.io/work-cleanup"`,
		labels:     fmt.Sprintf(`"%s":"%s"`, kube.LabelParent, owner),
		body: fmt.Sprintf(`"spec":{"applyStrategy":{"comparisonOption":"PartialComparison","type":"ClientSideApply","whenToApply":"Always","whenToTakeOver":"%[1]s"},`+
			`"clusterDecision":%[2]s,"resourceSnapshotName":"%[3]s-0-snapshot","schedulingPolicySnapshotName":"%[3]s-0","state":"Bound","targetCluster":"%[4]s"},`+
			`"status":{%[5]s}`, takeOver, clusterDecision(cluster), owner, cluster, status.members()),
	})
	object.Cluster, object.Owner, object.Healthy = cluster, owner, s.healthy()
	return object
}

type bindingStatus struct {
	owner      string
	step       bindingStep
	generation int
	refused    bool
	// began dates RolloutStarted. The hub dates the other conditions anew with each write, which was at since.
	began, since time.Time
}

func (b bindingStatus) members() string {
	started, rest := b.generation, b.generation
	switch b.step {
	case respecified:
		started, rest = started-1, rest-1
	case rolloutStarted:
		rest--
	}
	conditions := []string{
		conditionAt(started, "RolloutStarted", events.True, "RolloutStarted", "It is this cluster's turn, so the newest resources are on their way to it", b.began),
	}
	add := func(conditionType string, status events.ConditionStatus, reason, message string) {
		conditions = append(conditions, conditionAt(rest, conditionType, status, reason, message, b.since))
	}
	add("Overridden", events.True, "NoOverrideSpecified", "None of the resources has an override for this cluster here")
	add("WorkSynchronized", events.True, "AllWorkSynced", "The cluster's works hold the newest resources")
	const applied = "The cluster has applied each of its works"
	failures := ""
	switch b.step {
	case applyInProgress:
		add("Applied", events.False, "ApplyInProgress", "The cluster has just been given its works")
	case notApplied:
		add("Applied", events.False, "NotAllWorkHaveBeenApplied", "The cluster does not report "+b.owner+"-work as applied")
		if b.refused {
			failures = b.failedPlacements("Applied", "ManifestApplyFailed", "The namespace's quota has no room for the deployment")
		}
	case podsNotReady:
		add("Applied", events.True, "AllWorkHaveBeenApplied", applied)
		add("Available", events.False, "NotAllWorkAreAvailable", "The cluster does not report "+b.owner+"-work as ready")
		failures = b.failedPlacements("Available", "ManifestNotAvailableYet", "Fewer pods are ready than the deployment asks for")
	default:
		add("Applied", events.True, "AllWorkHaveBeenApplied", applied)
		add("Available", events.True, "AllWorkAreAvailable", "The cluster reports each of its works as ready")
	}
	return `"conditions":[` + strings.Join(conditions, ",") + "]" + failures
}

func (b bindingStatus) failedPlacements(conditionType, reason, message string) string {
	return fmt.Sprintf(`,"failedPlacements":[{"condition":%s,"group":"apps","kind":"Deployment","name":"%s","namespace":"%[2]s","version":"v1"}]`,
		condition(conditionType, events.False, reason, message, b.since), b.owner)
}
