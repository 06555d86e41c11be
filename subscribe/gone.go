package subscribe

import (
	"context"
	"errors"
	"fmt"

	"github.com/fleetfold/fleetfold/eventlog"
)

// checkCursor returns [ErrPositionGone] unless the stream holds, or will again hold, everything
// after the cursor. Every read is preceded by it, so each way of losing a position belongs here,
// but for pruning, which can also overtake a read. A stream that is absent has a zero tail.
func (r *reader) checkCursor(ctx context.Context, decisions *eventlog.Decisions, tail eventlog.StoredDecision) error {
	switch cursor := r.cursor; {
	case cursor.Sequence == 0:
		return nil
	case tail.Sequence > 0 && tail.Log != cursor.Log:
		return r.gone("it is in log %s, and the hub now has log %s", cursor.Log, tail.Log)
	case tail.Sequence > 0 && tail.Epoch != cursor.Epoch:
		return r.gone("it is in epoch %s, and the stream was rebuilt as epoch %s", cursor.Epoch, tail.Epoch)
	case tail.Sequence < cursor.Sequence:
		return r.checkRebuilding(ctx, tail)
	default:
		return r.checkSameHistory(ctx, decisions)
	}
}

func (s *Subscriber) goneIfPruned(err error) error {
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
		return fmt.Errorf("%w: hub %q: %w", ErrPositionGone, s.hub.Name(), err)
	}
	return err
}

// checkRebuilding accepts a stream that ends before the cursor if a worker will get there: the log
// still holds the fact that caused the cursor's decision, and the stream is not past that fact.
func (r *reader) checkRebuilding(ctx context.Context, tail eventlog.StoredDecision) error {
	if tail.Fact > r.cursor.Fact || tail.Fact == r.cursor.Fact && tail.Last {
		return r.gone("the stream ends at decision %d", tail.Sequence)
	}
	if r.factsDenied {
		return nil
	}
	log, err := r.hub.Log(ctx)
	if errors.Is(err, eventlog.ErrDenied) {
		// Without the facts, the answer comes when the stream reaches the cursor's fact or passes it.
		r.factsDenied = true
		return nil
	}
	if errors.Is(err, eventlog.ErrNoLog) {
		return r.gone("the hub has no log")
	}
	if err != nil {
		return err
	}
	head, err := log.Head(ctx)
	switch {
	case err != nil:
		return err
	case head.Log != r.cursor.Log:
		return r.gone("it is in log %s, and the hub now has log %s", r.cursor.Log, head.Log)
	case head.Sequence < r.cursor.Fact:
		return r.gone("it follows from fact %d, and the log ends at fact %d", r.cursor.Fact, head.Sequence)
	}
	return nil
}

// checkSameHistory notices a log that was restored from an older backup and has grown again since.
func (r *reader) checkSameHistory(ctx context.Context, decisions *eventlog.Decisions) error {
	stored, err := decisions.At(ctx, r.cursor.Sequence)
	if _, missing := errors.AsType[*eventlog.DecisionError](err); missing {
		// The subscriber has had this decision, and needs only those after it.
		return nil
	}
	if err == nil && (stored.Fact != r.cursor.Fact || !stored.Time.Equal(r.cursor.Time)) {
		return r.gone("another decision now stands there")
	}
	return err
}

func (r *reader) gone(format string, args ...any) error {
	return fmt.Errorf("%w: hub %q, %s decision %d: %s",
		ErrPositionGone, r.hub.Name(), r.projection, r.cursor.Sequence, fmt.Sprintf(format, args...))
}
