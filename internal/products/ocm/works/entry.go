package works

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// A stage is a condition that a ManifestWork must pass.
type stage struct {
	name string
	// good is the status that passes. An optional stage passes too if the work has no such condition.
	good     events.ConditionStatus
	optional bool
	// fails is set if the opposite status is an error, and not merely "not yet".
	fails               bool
	passed, bad, silent string
}

// A work has Degraded and Progressing only if its own rules define them.
var stages = []stage{
	{"Applied", events.True, false, true, "The manifests are applied", "Applying the manifests failed", "Waiting for the manifests to be applied"},
	{"Degraded", events.False, true, true, "No resource is degraded", "Some resources are degraded", "Waiting to learn whether resources are degraded"},
	{"Progressing", events.False, true, false, "The resources have settled", "The resources are still progressing", "Waiting to learn whether resources have settled"},
	{"Available", events.True, false, false, "The resources are available", "The resources are not available yet", "Waiting for the availability check"},
}

// namedResources bounds those in an entry.
const namedResources = 10

// entryOf returns a ManifestWork's status without its onset, and how many stages it has passed.
func entryOf(object *fold.Object) (_ *events.PlacementCluster, passed int) {
	work := workIn(object)
	entry := &events.PlacementCluster{Phase: events.PhaseProgressing, Binding: object.Name}
	if work.Deleting() {
		entry.Phase = events.PhaseDeleting
		entry.Conditions = []events.Condition{{Type: "Deleting", Status: events.True, Reason: "Deleting", Message: "The ManifestWork is being deleted."}}
		return entry, 0
	}
	for i, s := range stages {
		report := work.Status.Conditions.Find(s.name)
		switch {
		case report == nil && s.optional:
		case report == nil || report.ObservedGeneration != work.Metadata.Generation || report.Status != events.True && report.Status != events.False:
			entry.Conditions = append(entry.Conditions, events.Condition{Type: s.name, Status: events.Unknown, Reason: "NotReported", Message: s.silent + "."})
			return entry, i
		case report.Status == s.good:
			entry.Conditions = append(entry.Conditions, events.Condition{Type: s.name, Status: s.good, Reason: report.Reason, Message: s.passed + "."})
		default:
			s.stop(entry, work, report)
			return entry, i
		}
	}
	entry.Phase = events.PhaseAvailable
	return entry, len(stages)
}

// stop ends an entry at a stage that has not passed, with the resources that hold it up.
func (s *stage) stop(entry *events.PlacementCluster, work *ocm.Work, report *ocm.Report) {
	if s.fails {
		entry.Phase = events.PhaseFailing
	}
	for _, manifest := range work.Status.Resources.Manifests {
		if own := manifest.Conditions.Find(s.name); own != nil && own.Status == report.Status && len(entry.FailedPlacements) < namedResources {
			entry.FailedPlacements = append(entry.FailedPlacements, events.FailedPlacement{
				ResourceID: manifest.Resource, Condition: events.Condition{Type: own.Type, Status: own.Status, Reason: own.Reason, Message: fold.Excerpt(own.Message)},
			})
		}
	}
	message := s.bad + "."
	if len(entry.FailedPlacements) > 0 {
		first := entry.FailedPlacements[0]
		resource := "a manifest that cannot be read"
		if first.Kind != "" {
			resource = first.Kind + " " + events.QualifiedName(first.Namespace, first.Name)
		}
		message = s.bad + ": " + resource + ": " + cmp.Or(first.Condition.Message, first.Condition.Reason)
	}
	entry.Conditions = append(entry.Conditions, events.Condition{Type: s.name, Status: report.Status, Reason: report.Reason, Message: message})
}

// byTrouble orders the phases of a cluster's ManifestWorks. One that is being deleted counts only if it is alone.
var byTrouble = []events.Phase{events.PhaseDeleting, events.PhaseAvailable, events.PhaseProgressing, events.PhaseFailing}

// worstOf returns the first ManifestWork that has the worst phase, with what [entryOf] says of it.
func worstOf(works []*fold.Object) (worst *fold.Object, entry *events.PlacementCluster, passed int) {
	for _, object := range works {
		if other, n := entryOf(object); entry == nil || slices.Index(byTrouble, other.Phase) > slices.Index(byTrouble, entry.Phase) {
			worst, entry, passed = object, other, n
		}
	}
	return worst, entry, passed
}

func unfinished(entry *events.PlacementCluster) bool {
	return entry != nil && (entry.Phase == events.PhaseProgressing || entry.Phase == events.PhaseFailing)
}
