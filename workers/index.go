package workers

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
)

// An indexer keeps the index of a session's streams up to date, in the background. The index is
// only a cache, so its failures are logged and stop nothing.
type indexer struct {
	outputs []*output
	length  uint64
	logger  *slog.Logger
	// tried is how many decisions the streams had when they were last indexed.
	tried   uint64
	busy    atomic.Bool
	running sync.WaitGroup
}

// nudge must follow a flush. It starts a pass unless one is running or there is little to do.
func (x *indexer) nudge(ctx context.Context) {
	var stored uint64
	for _, o := range x.outputs {
		stored += o.End().Sequence
	}
	if stored < x.tried+max(x.length/8, 1) || x.busy.Swap(true) {
		return
	}
	x.tried = stored
	x.running.Go(func() {
		defer x.busy.Store(false)
		x.pass(ctx)
	})
}

// finish leaves the index up to date.
func (x *indexer) finish(ctx context.Context) {
	x.running.Wait()
	x.pass(ctx)
}

func (x *indexer) pass(ctx context.Context) {
	for _, o := range x.outputs {
		if err := o.Index(ctx, x.length); err != nil && ctx.Err() == nil {
			x.logger.Warn("histories will take longer", "error", err)
		}
	}
}
