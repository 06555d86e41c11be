package index

import (
	"cmp"
	"context"
	"log/slog"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A refold writes what this release's rules make of the facts that earlier ones decided on. A state is
// always under today's rules, while a history is what was decided at the time.
type refold struct {
	*writer
	// engine is nil unless a refold is under way. Each begins at the log's start, and passes over the rows that are held.
	engine *fold.Engine
	rows   uint64
	// failed is set by a projection's panic, which ends the refold for good.
	failed bool
}

// refoldTarget returns the last fact that needs a refold, or 0.
func refoldTarget(reach *query.Reach) uint64 {
	outdated := reach.Outdated()
	if outdated < reach.Pruning.Through.Sequence || outdated == query.End && reach.Working {
		// Such a worker is folding the same facts, to find its corrections.
		return 0
	}
	return min(outdated, reach.Head.Sequence)
}

// advance folds some facts more, or with a limit of 0 all that are left.
func (r *refold) advance(ctx context.Context, log *eventlog.Log, reach *query.Reach, limit uint64, options Options) (err error) {
	target := refoldTarget(reach)
	if pending := r.pending(reach); pending > 0 {
		limit = min(cmp.Or(limit, pending), pending)
		r.expect(limit, options.Progress)
		if r.engine == nil {
			err = r.begin(ctx, log, target, options.Logger)
		}
		if err == nil {
			err = r.fold(ctx, log, min(target, r.engine.World().Position.Sequence+limit))
		}
		// A fact may give no rows, and has to be noted all the same.
		r.set(r.table(tableContents), r.encode(&r.held))
		err = cmp.Or(r.commit(), err)
	}
	// The engine is as large as the fleet. It is kept for as long as the target moves with the head.
	if err != nil || r.pending(reach) == 0 && target != reach.Head.Sequence {
		r.engine = nil
	}
	return err
}

// pending counts the facts that are left to fold.
func (r *refold) pending(reach *query.Reach) uint64 {
	target := refoldTarget(reach)
	switch {
	case r.failed || target <= r.held.Facts.Sequence:
		return 0
	case r.engine != nil:
		return target - r.engine.World().Position.Sequence
	}
	return max(target-reach.Pruning.Through.Sequence, 1)
}

// begin starts from a pruned log's base, whose keys it takes for added there.
func (r *refold) begin(ctx context.Context, log *eventlog.Log, target uint64, logger *slog.Logger) error {
	logger.Info("indexing what this release's rules make of the facts that earlier ones decided on", "through", target)
	rules := *products.Rules
	rules.Recovered = func(projection events.Projection, cause any) {
		r.failed = true
		logger.Warn("a projection has failed, so later states under earlier rules are not indexed", "projection", projection, "cause", cause)
	}
	engines, err := resume.Engines(ctx, log, resume.Options{Rules: &rules, Through: target, Skipped: func(error) {}})
	if err != nil {
		return err
	}
	r.engine, r.rows = engines[0], 0
	var outputs []fold.Output
	for _, projection := range events.Projections() {
		output := fold.Output{Projection: projection}
		for key, value := range r.engine.State(projection).All() {
			output.Changes = append(output.Changes, events.NewChange(key, nil, value))
		}
		outputs = append(outputs, output)
	}
	return r.add(ctx, outputs)
}

func (r *refold) fold(ctx context.Context, log *eventlog.Log, through uint64) error {
	facts := resume.Facts(ctx, log, r.engine, through)
	defer facts.Stop()
	for fact, err := range facts.All {
		if err == nil {
			err = r.add(ctx, r.engine.Apply(fact))
		}
		if err != nil || r.failed {
			return err
		}
		r.step()
	}
	return nil
}

// add takes in all that the engine's last fact has changed.
func (r *refold) add(ctx context.Context, outputs []fold.Output) error {
	at := r.engine.World().Position
	if r.failed {
		return nil
	}
	for _, output := range outputs {
		for _, change := range output.Changes {
			r.rows++
			if r.rows <= r.held.Rows {
				continue
			}
			row, err := query.RowOf(events.Origin{Projection: output.Projection, Fact: at.Sequence, Time: at.Time}, r.rows, change)
			if err == nil {
				_, err = r.addState(ctx, &row)
			}
			if err != nil {
				return err
			}
			r.held.Rows = r.rows
			if err := r.commitIfFull(); err != nil {
				return err
			}
		}
	}
	if at.Sequence > r.held.Facts.Sequence {
		r.held.Facts = at
	}
	return nil
}
