package prune

import (
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/eventlog"
)

// A Start is where a decision stream begins. In one that is whole it has no sequence and no state.
type Start struct {
	// Sequence is the decision after which none is missing.
	Sequence uint64
	// State is the last decision on each subject up to there, in the stream's order.
	State iter.Seq2[eventlog.StoredDecision, error]
}

// StartOf gives the same answer whether or not the purge is done. Filters narrow the state.
func StartOf(ctx context.Context, stream *eventlog.Decisions, pruning eventlog.Pruning, filters ...string) (start Start, err error) {
	start.Sequence, err = stream.Floor(ctx, pruning)
	start.State = stream.ReadKept(ctx, pruning, start.Sequence, filters...)
	return start, err
}

// CheckAfter returns an [*eventlog.PrunedError] if decisions after a sequence may have been purged.
func CheckAfter(ctx context.Context, hub *eventlog.Hub, stream *eventlog.Decisions, sequence uint64) error {
	pruning, err := hub.Pruning(ctx)
	if err != nil {
		return err
	}
	floor, err := stream.Floor(ctx, pruning)
	if sequence < floor {
		return pruning.Refusal()
	}
	return err
}
