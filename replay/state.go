package replay

import (
	"cmp"
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/projector"
)

// Options say how a past state is reached. The zero value starts from the nearest snapshot, in silence.
type Options struct {
	// FromStart folds every fact, from the base of a pruned log, trusting no snapshot, and so checks the whole chain.
	FromStart bool
	// Progress, unless nil, is told how many of the facts to fold are done.
	Progress func(done, total uint64)
	// Warn, unless nil, is told of a snapshot that could not be used.
	Warn func(error)
}

// FoldAt returns the state of every projection at a point, under this release's rules. It needs no
// worker to have run.
func FoldAt(ctx context.Context, log *eventlog.Log, at Point, options Options) (*projector.Fold, error) {
	return FoldScopeAt(ctx, log, projector.Scope{}, at, options)
}

// FoldScopeAt is [FoldAt] for only a part of the answers. It checks the same facts.
func FoldScopeAt(ctx context.Context, log *eventlog.Log, scope projector.Scope, at Point, options Options) (*projector.Fold, error) {
	through, err := at.Resolve(ctx, log)
	if err != nil {
		return nil, err
	}
	facts := &factReader{log: log, scope: scope, through: through}
	defer facts.stop()
	fold, err := nearest(ctx, facts, options)
	if err != nil {
		return nil, err
	}
	if err := facts.foldInto(ctx, fold, options.Progress); err != nil {
		return nil, err
	}
	return fold, nil
}

// nearest returns the latest fold that can be had, without folding, at or before the last of some facts.
func nearest(ctx context.Context, facts *factReader, options Options) (*projector.Fold, error) {
	usable := func(snapshot eventlog.Snapshot) bool {
		if snapshot.Rules != projector.Rules() {
			return false
		}
		facts.startAfter(ctx, snapshot.Position, aheadOfRestore)
		return true
	}
	if options.FromStart {
		usable = nil
	}
	var fold *projector.Fold
	restore := func(lines eventlog.Lines) (err error) {
		if fold = facts.scope.New(); lines != nil {
			fold, err = facts.scope.Restore(lines)
		}
		return err
	}
	skipped := func(err error) {
		if options.Warn != nil {
			options.Warn(err)
		}
	}
	if err := facts.log.Start(ctx, facts.through, usable, restore, skipped); err != nil {
		return nil, err
	}
	if fold.Position().Sequence > facts.through {
		pruning, err := facts.log.Pruning(ctx)
		return nil, cmp.Or(err, pruning.Refusal())
	}
	return fold, nil
}

// Advance folds on from where a fold stands, up to and including a fact. After an error the fold is
// still whole, as of the last fact that it took.
func Advance(ctx context.Context, log *eventlog.Log, fold *projector.Fold, through uint64) error {
	facts := &factReader{log: log, scope: fold.Scope(), through: through}
	defer facts.stop()
	return facts.foldInto(ctx, fold, nil)
}
