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
	// settled has, for each output, the sequence after which its next segment begins. A running pass owns it.
	settled map[*output]uint64
	busy    atomic.Bool
	running sync.WaitGroup
}

// nudge must follow a flush. It starts a pass unless one is running or no segment is due.
func (x *indexer) nudge(ctx context.Context) {
	if x.busy.Load() {
		return
	}
	if due := x.due(); len(due) > 0 {
		x.busy.Store(true)
		x.running.Go(func() {
			defer x.busy.Store(false)
			x.pass(ctx, due)
		})
	}
}

// finish leaves the index up to date.
func (x *indexer) finish(ctx context.Context) {
	x.running.Wait()
	x.pass(ctx, x.due())
}

// due returns the outputs that may have a whole segment to index. Should that fail, each waits for another.
func (x *indexer) due() (due []*output) {
	for _, o := range x.outputs {
		if end := o.End().Sequence; end >= x.settled[o]+x.length {
			x.settled[o], due = end, append(due, o)
		}
	}
	return due
}

func (x *indexer) pass(ctx context.Context, due []*output) {
	for _, o := range due {
		indexed, err := o.Index(ctx, x.length)
		if err == nil {
			x.settled[o] = indexed
		} else if ctx.Err() == nil {
			x.logger.Warn("histories will take longer", "error", err)
		}
	}
}
