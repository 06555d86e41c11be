package resume

import (
	"cmp"
	"context"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// FoldOptions are those of package replay.
type FoldOptions struct {
	FromStart bool
	Progress  func(done, total uint64)
	Warn      func(error)
}

// Fold returns an engine that has folded a log up to and including a fact. It is for answers, and so has the keys that the settings omit too.
func Fold(ctx context.Context, log *eventlog.Log, rules *fold.Rules, scope fold.Scope, through uint64, options FoldOptions) (*fold.Engine, error) {
	from := Options{Rules: rules, Scope: scope, Through: through, FromStart: options.FromStart, Skipped: func(error) {}}
	if options.Warn != nil {
		from.Skipped = options.Warn
	}
	if !options.FromStart {
		from.Usable = func(eventlog.Snapshot, events.Projection) bool { return true }
	}
	starts, err := Engines(ctx, log, from)
	if err != nil {
		return nil, err
	}
	if starts[0].World().Position.Sequence > through {
		pruning, err := log.Beginning(ctx)
		return nil, cmp.Or(err, pruning.Refusal())
	}
	for _, start := range starts {
		start.IncludeOmitted()
	}
	// The hindmost takes in the others as it reaches them.
	engine := starts[len(starts)-1]
	first := engine.World().Position.Sequence
	progress := func(sequence uint64) {
		if options.Progress != nil {
			options.Progress(sequence-first, through-first)
		}
	}
	for _, ahead := range slices.Backward(starts[:len(starts)-1]) {
		if err := Advance(ctx, log, engine, ahead.World().Position.Sequence, progress); err != nil {
			return nil, err
		}
		engine.Merge(ahead)
	}
	if err := Advance(ctx, log, engine, through, progress); err != nil {
		return nil, err
	}
	return engine, nil
}

// Advance folds on, up to and including a fact, and tells progress of each unless that is nil.
func Advance(ctx context.Context, log *eventlog.Log, engine *fold.Engine, through uint64, progress func(sequence uint64)) error {
	facts := Facts(ctx, log, engine, through)
	defer facts.Stop()
	for fact, err := range facts.All {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		engine.Absorb(fact)
		if progress != nil {
			progress(engine.World().Position.Sequence)
		}
	}
	return nil
}
