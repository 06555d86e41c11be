package replay

import (
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/products"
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
// worker to have run, and has the candidates even of a hub that stores none.
func FoldAt(ctx context.Context, log *eventlog.Log, at Point, options Options) (*projector.Fold, error) {
	return FoldScopeAt(ctx, log, projector.Scope{}, at, options)
}

// FoldScopeAt is [FoldAt] for only a part of the answers. It checks the same facts.
func FoldScopeAt(ctx context.Context, log *eventlog.Log, scope projector.Scope, at Point, options Options) (*projector.Fold, error) {
	through, err := at.Resolve(ctx, log)
	if err != nil {
		return nil, err
	}
	engine, err := resume.Fold(ctx, log, products.Rules, fold.Scope{Projections: scope.Projections}, through, resume.FoldOptions(options))
	return (*projector.Fold)(engine), err
}

// Advance folds on from where a fold stands, up to and including a fact. After an error the fold is
// still whole, as of the last fact that it took.
func Advance(ctx context.Context, log *eventlog.Log, f *projector.Fold, through uint64) error {
	return resume.Advance(ctx, log, (*fold.Engine)(f), through, nil)
}
