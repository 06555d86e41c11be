package web

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	maxMoments = 8
	// maxAdvance is how many facts a kept fold takes in before a snapshot is likely to be nearer.
	maxAdvance = 20_000
	// liveFoldTime lets a live fold be finished for the next request, if the first gives up on it.
	liveFoldTime = 10 * time.Minute
)

// A moment is a hub's state after one fact. Nothing modifies it.
type moment struct {
	position events.Position
	state    events.State
	keys     func() []events.Key
}

// folds spares requests from folding what an earlier one has.
type folds struct {
	logger  *slog.Logger
	slots   *cache[slotKey, *slot]
	moments *cache[events.Hash, *moment]
}

type slotKey struct {
	hub  string
	live bool
}

// A slot lends a fold to one request at a time.
type slot struct {
	turn *semaphore.Weighted
	fold *projector.Fold
}

func newSlot() *slot { return &slot{turn: semaphore.NewWeighted(1)} }

func newFolds(logger *slog.Logger) *folds {
	return &folds{logger: logger, slots: newCache[slotKey, *slot](2*keptHubs, keptFor), moments: newCache[events.Hash, *moment](maxMoments, keptFor)}
}

// locate returns the position of the last fact at a point, which is zero before the first.
func locate(ctx context.Context, log *eventlog.Log, at replay.Point) (events.Position, error) {
	if at.IsHead() {
		return log.Head(ctx)
	}
	sequence, err := at.Resolve(ctx, log)
	if sequence == 0 || err != nil {
		return events.Position{}, err
	}
	// The last pruned fact is gone, but its position is known.
	if pruning, err := log.Pruning(ctx); err != nil || pruning.Through.Sequence == sequence {
		return pruning.Through, err
	}
	fact, err := log.Fact(ctx, sequence)
	return fact.Position, err
}

func (f *folds) at(ctx context.Context, log *eventlog.Log, at replay.Point) (*moment, error) {
	position, err := locate(ctx, log, at)
	if err != nil {
		return nil, err
	}
	// A hash stands for the whole log up to its fact, so a log that was replaced finds nothing of the old one's.
	return f.moments.get(position.Hash, func() (*moment, error) {
		s := f.slots.keep(slotKey{log.Hub().Name(), at.IsHead()}, newSlot)
		if err := s.turn.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer s.turn.Release(1)
		if at.IsHead() {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), liveFoldTime)
			defer cancel()
			// A request that had its turn first may have taken the fold further.
			if position, err = log.Head(ctx); err != nil {
				return nil, err
			}
		}
		if err := s.reach(ctx, log, position, f.logger); err != nil {
			return nil, err
		}
		state := s.fold.State()
		return &moment{position, state, sync.OnceValue(state.Keys)}, nil
	})
}

func (s *slot) reach(ctx context.Context, log *eventlog.Log, target events.Position, logger *slog.Logger) error {
	if s.fold != nil {
		if from := s.fold.Position().Sequence; from <= target.Sequence && target.Sequence-from <= maxAdvance {
			err := replay.Advance(ctx, log, s.fold, target.Sequence)
			// Any other outcome may mean that the fold is of a log that has been replaced or pruned.
			if err == nil && s.fold.Position().Hash == target.Hash || ctx.Err() != nil || errors.Is(err, eventlog.ErrUnavailable) {
				return err
			}
		}
	}
	warn := func(err error) { logger.Warn("folding from an earlier point", "hub", log.Hub().Name(), "cause", err) }
	fold, err := replay.FoldAt(ctx, log, replay.AtFact(target.Sequence), replay.Options{Warn: warn})
	if err == nil {
		s.fold = fold
	}
	return err
}
