package notify

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A kind is what a rule can be about. It has the word that "get" has for it.
type kind struct {
	plural string
	// entity has a key for each object, and perCluster, if set, one for each of the object's clusters.
	entity, perCluster events.Entity
	states             []string
}

func words[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

const stateUnknown = string(events.PhaseUnknown)

var (
	phases = words(events.PhaseScheduling, events.PhaseUnscheduled, events.PhaseProgressing, events.PhaseFailing, events.PhaseAvailable,
		events.PhaseDiffReported, events.PhaseDeleting, events.PhaseFaulty, events.PhaseInvalid, events.PhaseUnknown)

	kinds = []*kind{
		{"placements", events.EntityPlacement, events.EntityPlacementCluster, phases},
		{"works", events.EntityWork, events.EntityWorkCluster, phases},
		{"policies", events.EntityPolicy, events.EntityPolicyCluster, append(words(events.Compliant, events.NonCompliant, events.Pending), "Excluded", stateUnknown)},
		{"evictions", events.EntityEviction, "", append(words(events.Allowed, events.Blocked, events.Invalid, events.Undetermined), stateUnknown)},
		{"runs", events.EntityRun, "", words(events.RunPending, events.RunInitialized, events.RunProgressing, events.RunWaiting, events.RunStuck,
			events.RunStopping, events.RunStopped, events.RunSucceeded, events.RunFailed, events.RunDeleting, events.RunUnknown)},
		{"approvals", events.EntityApproval, "", words(events.ApprovalPending, events.Approved, events.ApprovalObsolete)},
		{"warnings", events.EntityWarning, "", words(events.WarningTypes()...)},
	}
)

// about returns what a key's name is that of, such as a policy or a cluster.
func about(change events.Change) events.Entity {
	if warning, is := change.Value.(*events.Warning); is {
		return warning.About
	}
	if i := slices.IndexFunc(kinds, func(k *kind) bool { return k.perCluster == change.Entity }); i >= 0 {
		return kinds[i].entity
	}
	return change.Entity
}

// unseen reports whether a state is Unknown for lack of a report or of a kind, which is no recovery. That of a
// policy which is disabled, or on no cluster, is known to be none.
func unseen(change events.Change) bool {
	policy, is := change.Value.(*events.Policy)
	return change.State == stateUnknown && (!is || policy.Unseen != "")
}
