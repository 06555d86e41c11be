package segment

import (
	"context"
	"iter"
	"runtime"
	"sync"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// maxConversions are enough to keep one reader of their values busy.
const maxConversions = 4

// Convert yields what a function makes of each sealed fact after a position, up to and including one. It checks the chain.
// It works on several blocks at once, and reuses their memory, so convert must not keep a fact's Data.
func Convert[T any](ctx context.Context, r *Reader, after events.Position, through uint64, convert func(events.Fact) (T, error)) iter.Seq2[T, error] {
	return flow.Fallible(func(yield func(T, error) bool) error {
		var working sync.WaitGroup
		defer working.Wait()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		started := flow.Ahead(ctx, min(runtime.GOMAXPROCS(0), maxConversions), func(finding context.Context) iter.Seq2[*conversion[T], error] {
			position := after
			return flow.Map(r.factBlocks(finding, Selection{After: after.Sequence, Through: through}), func(block placedBlock) (*conversion[T], error) {
				c := &conversion[T]{position: position, through: through, convert: convert, done: make(chan struct{})}
				position = block.Through
				working.Go(func() {
					defer close(c.done)
					c.err = c.run(ctx, r, block)
				})
				return c, nil
			})
		})
		defer started.Stop()
		for c, err := range started.All {
			if err != nil {
				return err
			}
			<-c.done
			for _, value := range c.values {
				if !yield(value, nil) {
					return nil
				}
			}
			if c.err != nil {
				return c.err
			}
		}
		return nil
	})
}

// A conversion is that of one block. Its values and its error may be read once it is done.
type conversion[T any] struct {
	// position is that of the last fact converted.
	position events.Position
	through  uint64
	convert  func(events.Fact) (T, error)
	done     chan struct{}
	values   []T
	err      error
}

// A workspace is the memory of a block and its facts.
type workspace struct {
	data  []byte
	facts []events.Fact
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

func (c *conversion[T]) run(ctx context.Context, r *Reader, block placedBlock) (err error) {
	w := workspaces.Get().(*workspace)
	defer workspaces.Put(w)
	if w.data, err = r.part(ctx, block.entry, block.Extent, w.data[:0]); err != nil {
		return err
	}
	if w.facts, err = decodeFacts(w.facts[:0], w.data, block.factBlock); err != nil {
		return r.damaged(block.entry, err)
	}
	c.values = make([]T, 0, len(w.facts))
	for _, fact := range w.facts {
		if fact.Sequence <= c.position.Sequence || fact.Sequence > c.through {
			continue
		}
		if err := c.position.Check(fact); err != nil {
			return err
		}
		value, err := c.convert(fact)
		if err != nil {
			return err
		}
		c.values, c.position = append(c.values, value), fact.Position
	}
	return nil
}
