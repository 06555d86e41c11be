// Package wait is a sleep that a context can end.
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
