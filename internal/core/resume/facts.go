package resume

import (
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// readAhead facts may be read and decoded while an engine is at work.
const readAhead = 1024

// Facts reads, checks and decodes in the background those that an engine has yet to fold, up to and including one.
func Facts(ctx context.Context, log *eventlog.Log, engine *fold.Engine, through uint64) *flow.Queue[fold.Fact] {
	r := &reader{log: log, after: engine.World().Position, through: through, parse: engine.Parser()}
	return flow.Ahead(ctx, readAhead, func(ctx context.Context) iter.Seq2[fold.Fact, error] {
		return func(yield func(fold.Fact, error) bool) {
			for fact, err := range r.sealed(ctx) {
				if !yield(fact, err) || err != nil {
					return
				}
				r.after = fact.Position()
			}
			r.rest(ctx)(yield)
		}
	})
}

type reader struct {
	log     *eventlog.Log
	after   events.Position
	through uint64
	parse   func(events.Fact) (fold.Fact, error)
}

// sealed is a short cut through the facts that lie in segments. It yields none if they are not the next.
func (r *reader) sealed(ctx context.Context) iter.Seq2[fold.Fact, error] {
	return flow.Fallible(func(yield func(fold.Fact, error) bool) error {
		pruning, err := r.log.Pruning(ctx)
		if err != nil || pruning.Sealed == nil || r.after.Sequence >= pruning.Through.Sequence {
			return err
		}
		segments, err := r.log.Segments(ctx, pruning)
		if err == nil && r.after.Sequence >= segments.Start.Through.Sequence {
			segment.Convert(ctx, segments, r.after, r.through, r.parse)(yield)
		}
		return err
	})
}

func (r *reader) rest(ctx context.Context) iter.Seq2[fold.Fact, error] {
	read := func(ctx context.Context) iter.Seq2[events.Fact, error] { return r.log.Facts(ctx, r.after, r.through) }
	if r.through == eventlog.Follow {
		return flow.Map(read(ctx), r.parse)
	}
	// Checking and decoding are each a third of the work. A follower would pay for the hand-over in latency.
	return func(yield func(fold.Fact, error) bool) {
		checked := flow.Ahead(ctx, readAhead, read)
		defer checked.Stop()
		flow.Map(checked.All, r.parse)(yield)
	}
}
