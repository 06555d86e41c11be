// Package flow works on sequences that end at their first error.
package flow

import (
	"context"
	"iter"
)

// An Item is a value of a sequence, or the error that ended it.
type Item[T any] struct {
	Value T
	Err   error
}

// A Queue holds what a sequence has yielded and nobody has taken yet.
type Queue[T any] struct {
	items  chan Item[T]
	cancel context.CancelFunc
	// cutShort is why items were dropped. It may be read once items is closed.
	cutShort error
}

// Ahead runs a sequence on a goroutine of its own, up to depth items before their use. It must end when
// its context does. The caller must call [Queue.Stop].
func Ahead[T any](ctx context.Context, depth int, sequence func(context.Context) iter.Seq2[T, error]) *Queue[T] {
	ctx, cancel := context.WithCancel(ctx)
	q := &Queue[T]{items: make(chan Item[T], depth), cancel: cancel}
	go func() {
		defer close(q.items)
		defer cancel()
		for value, err := range sequence(ctx) {
			select {
			case q.items <- Item[T]{value, err}:
			case <-ctx.Done():
			}
			q.cutShort = context.Cause(ctx)
			if err != nil || q.cutShort != nil {
				return
			}
		}
	}()
	return q
}

// Items closes after the last item, after an error, or when the context ends.
func (q *Queue[T]) Items() <-chan Item[T] { return q.items }

// All yields the items. If the context cut the sequence short, its cause comes last.
func (q *Queue[T]) All(yield func(T, error) bool) {
	for item := range q.items {
		if !yield(item.Value, item.Err) || item.Err != nil {
			return
		}
	}
	if q.cutShort != nil {
		var none T
		yield(none, q.cutShort)
	}
}

// Stop ends the sequence and waits for it.
func (q *Queue[T]) Stop() {
	q.cancel()
	for range q.items { //nolint:revive // Draining is how it waits.
	}
}

// Map converts the values of a sequence. It ends at the first error of either.
func Map[S, T any](sequence iter.Seq2[S, error], convert func(S) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for source, err := range sequence {
			var value T
			if err == nil {
				value, err = convert(source)
			}
			if !yield(value, err) || err != nil {
				return
			}
		}
	}
}

// Fallible makes a sequence of a function that may return the error which ends it, rather than yield that.
// Once yield has reported false, the function must return nil.
func Fallible[T any](run func(yield func(T, error) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		if err := run(yield); err != nil {
			var none T
			yield(none, err)
		}
	}
}
