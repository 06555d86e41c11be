package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/query"
)

// passSeal has the database go on after a seal, which changes no answer, if it holds all that was sealed.
// A refold counts its rows from its base, and so cannot.
func (w *writer) passSeal(ctx context.Context, log *eventlog.Log, seal eventlog.Pruning) error {
	lacks := func(sealed events.PrunedStream) bool {
		last := w.held.Streams[sealed.Projection].Last
		return last.Epoch != sealed.Epoch || last.Sequence < sealed.Sequence
	}
	switch held := &w.held; {
	case seal.Sealed == nil || held.Pruned >= seal.Fact || held.Pruned < seal.Sealed.Pruned:
	case held.Facts.Sequence < seal.Through.Sequence || slices.ContainsFunc(seal.Streams, lacks):
	case w.refold.engine != nil || w.refold.held.Facts.Sequence > 0 || w.refold.held.Rows > 0:
	default:
		base, err := log.PackedBase(ctx, seal)
		if err != nil {
			return err
		}
		held.Pruned, held.Confirmed, held.HasSealed = seal.Fact, base.Confirmed, true
	}
	return nil
}

// renew replaces a database that has sealed events by one without them. On a large fleet that
// takes minutes, during which the old one answers.
func (x *Index) renew(ctx context.Context) {
	next, err := x.newBuild()
	if err == nil {
		err = x.fill(ctx, next)
	}
	switch {
	case err == nil:
		defer x.swap(next).discard()
		// The questions that have begun may end.
		_ = wait.For(ctx, followInterval)
	case ctx.Err() != nil:
		next.discard()
	default:
		// The disk may have no room for two, and seals that keep overtaking this must not let the old one grow.
		x.options.Logger.Info("the index is rebuilt, since no new one could be built beside it", "cause", err)
		next.discard()
		x.swap(nil).discard()
	}
}

func (x *Index) swap(next *writer) (last *writer) {
	x.turn.Lock()
	defer x.turn.Unlock()
	last, x.writer = x.writer, next
	return last
}

// fill goes over the streams twice, so that it leaves the next update little of what they have gained meanwhile.
func (x *Index) fill(ctx context.Context, w *writer) error {
	log, err := x.hub.Log(ctx)
	if err != nil {
		return err
	}
	for range 2 {
		survey, err := query.TakeSurvey(ctx, log, x.options.Note)
		if err != nil {
			return err
		}
		if cause, err := w.mismatch(ctx, log, &survey); cause != "" || err != nil {
			return cmp.Or(err, ErrUnusable)
		}
		if err := w.feed(ctx, log, &survey, nil); err != nil {
			return err
		}
	}
	return nil
}
