package placement

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// The condition types of bindings and of per-cluster entries.
const (
	conditionScheduled        = "Scheduled"
	conditionRolloutStarted   = "RolloutStarted"
	conditionOverridden       = "Overridden"
	conditionWorkSynchronized = "WorkSynchronized"
	conditionApplied          = "Applied"
	conditionAvailable        = "Available"
	conditionDiffReported     = "DiffReported"
)

// A stage is a step that a placement's resources pass on each cluster.
type stage struct {
	name                    string
	pending, failed, passed outcome
}

// An outcome is a stage's reason and message.
type outcome struct{ reason, message string }

var (
	rolloutStarted = stage{
		conditionRolloutStarted,
		outcome{"RolloutStartedUnknown", "No word yet on the start of the rollout."},
		outcome{"RolloutNotStartedYet", "The rollout is held back."},
		outcome{"RolloutStarted", "The rollout has begun."},
	}
	overridden = stage{
		conditionOverridden,
		outcome{"OverriddenPending", "No word yet on overrides."},
		outcome{"OverriddenFailed", "Overrides could not be worked in."},
		outcome{"OverriddenSucceeded", "Overrides, if any, are worked in."},
	}
	workSynchronized = stage{
		conditionWorkSynchronized,
		outcome{"WorkSynchronizedUnknown", "No word yet on handing the resources over."},
		outcome{"WorkNotSynchronizedYet", "The resources are not handed over."},
		outcome{"WorkSynchronized", "The resources are handed over."},
	}
	applied = stage{
		conditionApplied,
		outcome{"ApplyPending", "No word yet on applying the resources."},
		outcome{"ApplyFailed", "Applying the resources failed."},
		outcome{"ApplySucceeded", "The resources are in place."},
	}
	available = stage{
		conditionAvailable,
		outcome{"ResourceAvailableUnknown", "No word yet on whether the resources are up."},
		outcome{"ResourceNotAvailableYet", "The resources are not up."},
		outcome{"ResourceAvailable", "The resources are up."},
	}
	diffReported = stage{
		conditionDiffReported,
		outcome{"DiffReportingPending", "No word yet on differences."},
		outcome{"DiffReportingIncompleteOrFailed", "Differences could not be worked out."},
		outcome{"DiffReportingCompleted", "Differences, if any, are listed."},
	}

	applyStages = []stage{rolloutStarted, overridden, workSynchronized, applied, available}
	diffStages  = []stage{rolloutStarted, overridden, workSynchronized, diffReported}
)

const maxStages = 5

// condition writes the stage with a status. ending, such as " on 2 of 6 clusters.", replaces the message's full stop.
func (s *stage) condition(status events.ConditionStatus, ending string) events.Condition {
	result := s.pending
	switch status {
	case events.True:
		result = s.passed
	case events.False:
		result = s.failed
	}
	// Most entries keep the full stop, and so share one string.
	if ending != "." {
		result.message = strings.TrimSuffix(result.message, ".") + ending
	}
	return events.Condition{Type: s.name, Status: status, Reason: result.reason, Message: result.message}
}

var (
	selectedCondition = events.Condition{
		Type: conditionScheduled, Status: events.True, Reason: "Scheduled", Message: "The scheduler chose this cluster.",
	}
	shortfallCondition = events.Condition{
		Type: conditionScheduled, Status: events.False, Reason: "ScheduleFailed",
		Message: "The policy asks for one more cluster than the scheduler could find.",
	}
)
