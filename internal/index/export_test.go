package index

import (
	"context"
	"time"
)

// RefoldInStepsOf lets a short log take as many updates as a long one does.
func (f *Follower) RefoldInStepsOf(facts uint64) { f.refoldLimit = facts }

// WaitFor sets how soon a question looks for another answer, and for how many events it goes on waiting.
func (f *Follower) WaitFor(timeout time.Duration, events uint64) {
	f.timeout, f.worthWaiting = timeout, events
}

// Renew is what a running follower does after a seal.
func (f *Follower) Renew(ctx context.Context) { f.renew(ctx) }
