package eventlog

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
)

// readAheadDepth lets reading go on while its consumer waits for a write.
const readAheadDepth = 1024

// Parsed is what [ReadAhead] made of one fact, or the error that ended it.
type Parsed[T any] struct {
	Value T
	Err   error
}

// ReadAhead reads as [Log.Facts] does, and parses, on a goroutine of its own. The channel closes
// after the last fact, after an error, or when the context ends. stop ends the goroutine and waits for it.
func ReadAhead[T any](
	ctx context.Context, log *Log, after events.Position, through uint64, parse func(events.Fact) (T, error),
) (facts <-chan Parsed[T], stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	parsed := make(chan Parsed[T], readAheadDepth)
	go func() {
		defer close(parsed)
		for fact, err := range log.Facts(ctx, after, through) {
			next := Parsed[T]{Err: err}
			if err == nil {
				next.Value, next.Err = parse(fact)
			}
			select {
			case parsed <- next:
			case <-ctx.Done():
			}
			if next.Err != nil || ctx.Err() != nil {
				return
			}
		}
	}()
	return parsed, func() {
		cancel()
		for range parsed { //nolint:revive // Draining is how it waits.
		}
	}
}
