package web

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

const (
	maxMoments = 8
	// maxAdvance is how many facts a kept fold takes in before a snapshot is likely to be nearer.
	maxAdvance = 20_000
	// liveFoldTime lets a live fold be finished for the next request, if the first gives up on it.
	liveFoldTime = 10 * time.Minute
)

// folds spares requests from folding what an earlier one has.
type folds struct {
	logger *slog.Logger
	// live, unless nil, is the worker of the hub liveHub in this process.
	live    *workers.Live
	liveHub string
	slots   *cache[slotKey, *slot]
	moments *cache[events.Hash, projector.View]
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

func newFolds(options Options) *folds {
	return &folds{
		logger: options.Logger, live: options.Live, liveHub: options.Hub,
		slots: newCache[slotKey, *slot](2*keptHubs, keptFor), moments: newCache[events.Hash, projector.View](maxMoments, keptFor),
	}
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

func (f *folds) at(ctx context.Context, log *eventlog.Log, at replay.Point) (projector.View, error) {
	position, err := locate(ctx, log, at)
	if err != nil {
		return projector.View{}, err
	}
	// A hash stands for the whole log up to its fact, so a log that was replaced finds nothing of the old one's.
	if view, kept := f.moments.find(position.Hash); kept {
		return view, nil
	}
	view, err := f.fold(ctx, log, position, at.IsHead())
	if err == nil {
		f.moments.put(view.Position().Hash, view)
	}
	return view, err
}

// fold returns the state at a position or, if that is the head, at a later head.
func (f *folds) fold(ctx context.Context, log *eventlog.Log, position events.Position, isHead bool) (_ projector.View, err error) {
	key := slotKey{log.Hub().Name(), isHead}
	if f.live != nil && key == (slotKey{f.liveHub, true}) {
		if view, ok := f.live.View(ctx, position.Sequence); ok && view.Position().Log == position.Log {
			f.slots.drop(key)
			return view, nil
		}
	}
	s := f.slots.keep(key, newSlot)
	if err := s.turn.Acquire(ctx, 1); err != nil {
		return projector.View{}, err
	}
	defer s.turn.Release(1)
	if isHead {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), liveFoldTime)
		defer cancel()
		// A request that had its turn first may have taken the fold further.
		if position, err = log.Head(ctx); err != nil {
			return projector.View{}, err
		}
	}
	if err := s.reach(ctx, log, position, f.logger); err != nil {
		return projector.View{}, err
	}
	return s.fold.View(), nil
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
