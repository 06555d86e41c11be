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
	name string
	// pending is Unknown and passed is True. False is either notYet or failed, which share the hub's reason.
	pending, notYet, passed outcome
	failed                  string
}

// An outcome is a stage's reason and message.
type outcome struct{ reason, message string }

var (
	rolloutStarted = stage{
		name:    conditionRolloutStarted,
		pending: outcome{"RolloutStartedUnknown", "Waiting for the rollout to start."},
		notYet:  outcome{"RolloutNotStartedYet", "The rollout strategy has not let the rollout start."},
		passed:  outcome{"RolloutStarted", "The rollout has started."},
	}
	overridden = stage{
		name:    conditionOverridden,
		pending: outcome{"OverriddenPending", "Waiting for overrides to be applied."},
		notYet:  outcome{"OverriddenFailed", "Overrides are not applied yet."},
		passed:  outcome{"OverriddenSucceeded", "Overrides, if any, are applied."},
		failed:  "Applying the overrides failed.",
	}
	workSynchronized = stage{
		name:    conditionWorkSynchronized,
		pending: outcome{"WorkSynchronizedUnknown", "Waiting for the Work objects to be synchronized."},
		notYet:  outcome{"WorkNotSynchronizedYet", "The Work objects are not synchronized yet."},
		passed:  outcome{"WorkSynchronized", "The Work objects are synchronized."},
		failed:  "Synchronizing the Work objects failed.",
	}
	applied = stage{
		name:    conditionApplied,
		pending: outcome{"ApplyPending", "Waiting for the resources to be applied."},
		notYet:  outcome{"ApplyFailed", "The resources are not applied yet."},
		passed:  outcome{"ApplySucceeded", "The resources are applied."},
		failed:  "Applying the resources failed.",
	}
	available = stage{
		name:    conditionAvailable,
		pending: outcome{"ResourceAvailableUnknown", "Waiting for the availability check."},
		notYet:  outcome{"ResourceNotAvailableYet", "The resources are not available yet."},
		passed:  outcome{"ResourceAvailable", "The resources are available."},
		failed:  "The availability check failed.",
	}
	diffReported = stage{
		name:    conditionDiffReported,
		pending: outcome{"DiffReportingPending", "Waiting for the diff report."},
		notYet:  outcome{"DiffReportingIncompleteOrFailed", "The diff is not reported yet."},
		passed:  outcome{"DiffReportingCompleted", "The diff is reported."},
		failed:  "Reporting the diff failed.",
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
		result = s.notYet
	}
	return events.Condition{Type: s.name, Status: status, Reason: result.reason, Message: endWith(result.message, ending)}
}

// failure writes the stage as False because of an error.
func (s *stage) failure(ending string) events.Condition {
	return events.Condition{Type: s.name, Status: events.False, Reason: s.notYet.reason, Message: endWith(s.failed, ending)}
}

func endWith(message, ending string) string {
	// Most entries keep the full stop, and so share one string.
	if ending == "." {
		return message
	}
	return strings.TrimSuffix(message, ".") + ending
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
