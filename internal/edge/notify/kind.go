package notify

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A kind is what a rule can be about. It has the word that "get" has for it.
type kind struct {
	plural string
	// entity has a key for each object.
	entity events.Entity
	states []string
}

func words[T ~string](values ...T) (all []string) {
	for _, value := range values {
		all = append(all, string(value))
	}
	return all
}

const stateUnknown = string(events.PhaseUnknown)

var (
	phases = words(query.Phases()...)
	kinds  = []*kind{
		{"placements", events.EntityPlacement, phases},
		{"works", events.EntityWork, phases},
		{"policies", events.EntityPolicy, append(words(events.Compliant, events.NonCompliant, events.Pending), "Excluded", stateUnknown)},
		{"evictions", events.EntityEviction, append(words(events.Allowed, events.Blocked, events.Invalid, events.Undetermined), stateUnknown)},
		{"runs", events.EntityRun, words(events.RunPending, events.RunInitialized, events.RunProgressing, events.RunWaiting, events.RunStuck,
			events.RunStopping, events.RunStopped, events.RunSucceeded, events.RunFailed, events.RunDeleting, events.RunUnknown)},
		{"approvals", events.EntityApproval, words(events.ApprovalPending, events.Approved, events.ApprovalObsolete)},
		{"warnings", events.EntityWarning, words(events.WarningTypes()...)},
	}
)

// about returns what a key's name is that of, such as a policy or a cluster.
func about(change events.Change) events.Entity {
	if warning, is := change.Value.(*events.Warning); is {
		return warning.About
	}
	return query.FamilyOf(change.Entity).RollUp
}

// unseen reports whether a state is Unknown for lack of a report or of a kind, which is no recovery. That of a
// policy which is disabled, or on no cluster, is known to be none.
func unseen(change events.Change) bool {
	policy, is := change.Value.(*events.Policy)
	return change.State == stateUnknown && (!is || policy.Unseen != "")
}
