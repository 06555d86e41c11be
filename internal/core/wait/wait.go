// Package wait has the pause before a retry, and the poll for what sends no signal. A context ends both.
package wait

import (
	"context"
	"time"
)

// For returns nil once a time has passed, or the context's cause if that ends first.
func For(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}

// Until calls done now and then at an interval, until it holds or the context ends. It is for what
// cannot be waited on: another process, the disk, a library without a callback.
func Until(ctx context.Context, interval time.Duration, done func() bool) (err error) {
	for err == nil && !done() {
		err = For(ctx, interval)
	}
	return err
}
