// Package damage finds out how much of a hub's store is whole, and removes what can be made again.
package damage

import (
	"context"
	"errors"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// CheckHead returns a [*events.ChainError] if a worker has seen facts beyond the log's end. That also
// covers a store with no record of its heads, such as an external server.
func CheckHead(ctx context.Context, log *eventlog.Log) error {
	// The note is read first, so that it cannot be ahead by right.
	note, _ := log.Hub().ProgressNote(ctx) // It is only a cache.
	seen := note.Position
	for _, progress := range note.Projections {
		if progress.Through.Sequence > seen.Sequence {
			seen = progress.Through
		}
	}
	return checkReaches(ctx, log, seen)
}

// checkReaches fails if a log ends before a fact that was seen in it.
func checkReaches(ctx context.Context, log *eventlog.Log, seen events.Position) error {
	head, err := log.Head(ctx)
	if err == nil && seen.Log == head.Log && seen.Sequence > head.Sequence {
		return streams.Lost(streams.Name(log.Hub().Name(), streams.Facts), head.Sequence, seen.Sequence)
	}
	return err
}

// End returns the sequence of the log's last fact or, if that cannot be read, of one that is missing. A read
// up to there names the first fault.
func End(ctx context.Context, log *eventlog.Log) (uint64, error) {
	head, err := log.Head(ctx)
	if broken, is := errors.AsType[*events.ChainError](err); is {
		return broken.Sequence, nil
	}
	return head.Sequence, err
}

// Facts says how much of a log is whole.
type Facts struct {
	// Sound is the last fact at which the log could end. It is the zero value if there is none.
	Sound events.Position
	// Fault is nil if the log is whole.
	Fault *events.ChainError
	// CutOff is set if the stream itself is sound, and the fault is only that it once went further.
	CutOff bool
}

// CheckFacts reads a hub's base and chain. It tells progress of each fact.
func CheckFacts(ctx context.Context, hub *eventlog.Hub, progress func(done, total uint64)) (facts Facts, err error) {
	log, err := hub.Log(ctx)
	if _, broken := errors.AsType[*events.ChainError](err); err == nil || broken {
		facts.Sound, err = readChain(ctx, log, progress)
	}
	if err == nil {
		err = errors.Join(CheckHead(ctx, log), checkCited(ctx, log))
		facts.CutOff = err != nil
	}
	if fault, broken := errors.AsType[*events.ChainError](err); broken {
		facts.Fault, err = fault, nil
	}
	return facts, err
}

func readChain(ctx context.Context, log *eventlog.Log, progress func(done, total uint64)) (sound events.Position, _ error) {
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return sound, err
	}
	if _, err := log.PackedBase(ctx, pruning); err != nil {
		return sound, err
	}
	end, err := End(ctx, log)
	if err != nil {
		return sound, err
	}
	for fact, err := range log.Facts(ctx, pruning.Through, end) {
		if err != nil {
			return sound, err
		}
		// A pruned log cannot end before the fact that names its base.
		if fact.Sequence >= pruning.Fact {
			sound = fact.Position
		}
		progress(fact.Sequence, end)
	}
	return sound, nil
}

// checkCited is [CheckHead] by the decisions. It passes over a stream whose end cannot be read.
func checkCited(ctx context.Context, log *eventlog.Log) error {
	var cited events.Position
	for _, projection := range events.Projections() {
		if tail, err := Tail(ctx, log.Hub(), projection); err == nil && tail.Fact > cited.Sequence {
			cited = events.Position{Log: tail.Log, Sequence: tail.Fact}
		}
	}
	return checkReaches(ctx, log, cited)
}
