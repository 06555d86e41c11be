package index

import (
	"context"
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/query"
)

const (
	// followInterval is long, since a question brings the index up to date itself, and a large batch costs less for each event.
	followInterval = 5 * time.Second
	// updateTimeout is how long a question waits for an update before it takes what there is.
	updateTimeout = 2 * time.Second
	// worthWaiting events are about what a kill takes from the index. They are indexed in a fraction of the time that a scan of a large fleet takes.
	worthWaiting = 150_000
	// refoldStep is few enough facts for a question to wait for.
	refoldStep = 1000
)

// A Follower keeps an index up to date for a process that keeps running. It is safe for concurrent use.
type Follower struct {
	*Index
	// asked holds a wish for an update.
	asked chan struct{}
	// left counts the events that the present update is known to lack. It is at its highest unless the follower runs.
	left atomic.Uint64
	// These are the constants, but in tests.
	timeout      time.Duration
	worthWaiting uint64

	mu sync.Mutex
	// next is the update that has yet to begin.
	next *update
	// last has the queries of the latest update, unless it failed.
	last query.Queries
}

type update struct {
	done    chan struct{}
	queries query.Queries
	err     error
}

// NewFollower returns one that answers from the streams until it runs.
func NewFollower(x *Index) *Follower {
	x.refoldLimit, x.passesSeals = refoldStep, true
	f := &Follower{Index: x, asked: make(chan struct{}, 1), next: &update{done: make(chan struct{})}, timeout: updateTimeout, worthWaiting: worthWaiting}
	f.left.Store(math.MaxUint64)
	progress := x.options.Progress
	x.options.Progress = func(done, total uint64) {
		f.left.Store(total - done)
		if progress != nil {
			progress(done, total)
		}
	}
	return f
}

// Run updates the index until the context ends. All who ask during one update share the next.
func (f *Follower) Run(ctx context.Context) {
	defer f.left.Store(math.MaxUint64)
	var renewal errgroup.Group
	renewal.SetLimit(1)
	defer renewal.Wait() //nolint:errcheck // A renewal deals with its own failure.
	for failure := ""; ctx.Err() == nil; {
		f.left.Store(0)
		f.mu.Lock()
		u := f.next
		f.next = &update{done: make(chan struct{})}
		f.mu.Unlock()

		u.queries, u.err = f.Update(ctx)
		if u.err != nil && ctx.Err() == nil && !errors.Is(u.err, eventlog.ErrNoLog) && u.err.Error() != failure {
			failure = u.err.Error()
			f.options.Logger.Warn("the index cannot be brought up to date", "error", u.err)
		}
		f.mu.Lock()
		f.last = u.queries
		f.mu.Unlock()
		close(u.done)

		pause := followInterval
		v, _ := u.queries.(*view)
		if v != nil && v.unfinished {
			pause = 0
		}
		if v != nil && v.reach.HasSealed {
			renewal.TryGo(func() error { f.renew(ctx); return nil })
		}
		select {
		case <-f.asked:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Queries returns those of an update that begins after the call. If that takes long they are the
// last update's, which end earlier. If there is none, and much is left to index, they scan the streams.
func (f *Follower) Queries(ctx context.Context) (query.Queries, error) {
	f.mu.Lock()
	u := f.next
	f.mu.Unlock()
	select {
	case f.asked <- struct{}{}:
	default:
	}
	if queries, err := f.await(ctx, u); !errors.Is(err, ErrUnusable) {
		return queries, err
	}
	log, err := f.hub.Log(ctx)
	if err != nil {
		return nil, err
	}
	return query.Scan(ctx, log)
}

// await returns [ErrUnusable] if a scan would answer sooner.
func (f *Follower) await(ctx context.Context, u *update) (query.Queries, error) {
	for {
		select {
		case <-u.done:
			return u.queries, u.err
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(f.timeout):
		}
		f.mu.Lock()
		last, _ := f.last.(*view)
		f.mu.Unlock()
		switch {
		case last != nil && !last.db.broken.Load():
			return last, nil
		case f.left.Load() > f.worthWaiting:
			return nil, ErrUnusable
		}
	}
}
