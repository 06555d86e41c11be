package query

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/projector"
)

// maxAdvance is how many facts a kept fold takes in before a snapshot is likely to be nearer.
const maxAdvance = 20_000

// A Folder folds a hub's facts up to the points at which the stored decisions have no answer: those
// that no worker has decided on, or that other rules did. It folds for one caller at a time, and
// goes on from its last fold where it can.
type Folder struct {
	resume.FoldOptions
	// Timeout, unless zero, replaces the caller's own, so that a long fold is there for the next caller.
	Timeout time.Duration

	turn sync.Mutex
	kept *fold.Engine
	// expiry drops a fold that has gone unused, since it is as large as the fleet.
	expiry *time.Timer
}

func (f *Folder) with(ctx context.Context, log *eventlog.Log, at events.Position, projections []events.Projection, use func(*projector.Fold)) (err error) {
	f.turn.Lock()
	defer f.turn.Unlock()
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if f.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), f.Timeout)
		defer cancel()
	}
	if !f.advance(ctx, log, at, projections) {
		f.kept = nil
		f.kept, err = resume.Fold(ctx, log, products.Rules, fold.Scope{Projections: projections}, at.Sequence, f.FoldOptions)
	}
	if err != nil {
		return err
	}
	use((*projector.Fold)(f.kept))
	if f.expiry == nil {
		f.expiry = time.AfterFunc(time.Minute, f.drop)
	}
	f.expiry.Reset(time.Minute)
	return nil
}

// object stands in for an index, without which each of a fleet's objects would cost a scan.
func (f *Folder) object(ctx context.Context, past *Past, ref events.Ref, fact uint64) (object *fold.Object, err error) {
	f.turn.Lock()
	var at events.Position
	if f.kept != nil {
		at = f.kept.World().Position
	}
	f.turn.Unlock()
	if at.Sequence != fact || at.Log != past.Head.Log {
		at, err = past.Locate(ctx, Bound{Fact: fact})
	}
	if err == nil {
		err = f.with(ctx, past.Log, at, events.Projections(), func(folded *projector.Fold) { object = (*fold.Object)(folded.Object(ref)) })
	}
	return object, err
}

// advance reports whether the kept fold has reached a fact. It may be of a log that was replaced or pruned since.
func (f *Folder) advance(ctx context.Context, log *eventlog.Log, at events.Position, projections []events.Projection) bool {
	if f.kept == nil || slices.ContainsFunc(projections, func(projection events.Projection) bool { return !f.kept.Runs(projection) }) {
		return false
	}
	from := f.kept.World().Position.Sequence
	return f.kept.World().Position.Hash == at.Hash || from <= at.Sequence && at.Sequence-from <= maxAdvance &&
		resume.Advance(ctx, log, f.kept, at.Sequence, nil) == nil && f.kept.World().Position.Hash == at.Hash
}

func (f *Folder) drop() {
	f.turn.Lock()
	defer f.turn.Unlock()
	f.kept = nil
}
