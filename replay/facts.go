package replay

import (
	"cmp"
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/flow"
	"github.com/fleetfold/fleetfold/projector"
)

// How many decoded facts may wait for a fold that is at work, and for one that is being restored.
const (
	aheadOfFold    = 1 << 10
	aheadOfRestore = 1 << 15
)

// A factReader reads, checks and decodes facts in the background, up to and including one.
type factReader struct {
	log     *eventlog.Log
	scope   projector.Scope
	through uint64

	// queue, unless nil, has the facts that follow after.
	queue *flow.Queue[projector.Input]
	after events.Position
}

// startAfter drops what has been read so far.
func (r *factReader) startAfter(ctx context.Context, after events.Position, depth uint64) {
	r.stop()
	depth = min(depth, r.through-min(after.Sequence, r.through))
	r.after, r.queue = after, flow.Ahead(ctx, int(depth), func(ctx context.Context) iter.Seq2[projector.Input, error] { //nolint:gosec // It is small.
		return flow.Map(r.log.Facts(ctx, after, r.through), r.scope.Parse)
	})
}

func (r *factReader) stop() {
	if r.queue != nil {
		r.queue.Stop()
	}
}

// foldInto takes the facts that follow the fold's position, wherever the reader was started.
func (r *factReader) foldInto(ctx context.Context, fold *projector.Fold, progress func(done, total uint64)) error {
	start := fold.Position()
	if r.queue == nil || r.after.Hash != start.Hash {
		r.startAfter(ctx, start, aheadOfFold)
	}
	for input, err := range r.queue.All {
		if err := cmp.Or(err, context.Cause(ctx)); err != nil {
			return err
		}
		if fold.Apply(input); progress != nil {
			progress(fold.Position().Sequence-start.Sequence, r.through-start.Sequence)
		}
	}
	return nil
}
