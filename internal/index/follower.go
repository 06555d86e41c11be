package index

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/query"
)

const (
	// followInterval is long, since a question brings the index up to date itself, and a large batch costs less for each event.
	followInterval = 5 * time.Second
	// updateTimeout is how long a question waits for an update before it takes what there is.
	updateTimeout = 2 * time.Second
	// refoldStep is few enough facts for a question to wait for.
	refoldStep = 1000
)

// A Follower keeps an index up to date for a process that keeps running. It is safe for concurrent use.
type Follower struct {
	*Index
	// asked holds a wish for an update.
	asked chan struct{}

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
	x.refoldLimit = refoldStep
	return &Follower{Index: x, asked: make(chan struct{}, 1), next: &update{done: make(chan struct{})}}
}

// Run updates the index until the context ends. All who ask during one update share the next.
func (f *Follower) Run(ctx context.Context) {
	for failure := ""; ctx.Err() == nil; {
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
		if v, ok := u.queries.(*view); ok && v.unfinished {
			pause = 0
		}
		select {
		case <-f.asked:
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

// Queries returns those of an update that begins after the call. If that takes long they are the
// last update's, which end earlier. While the index is being built they scan the streams.
func (f *Follower) Queries(ctx context.Context) (query.Queries, error) {
	f.mu.Lock()
	u := f.next
	f.mu.Unlock()
	select {
	case f.asked <- struct{}{}:
	default:
	}
	select {
	case <-u.done:
		if !errors.Is(u.err, ErrUnusable) {
			return u.queries, u.err
		}
	case <-time.After(updateTimeout):
		f.mu.Lock()
		last, _ := f.last.(*view)
		f.mu.Unlock()
		if last != nil && !last.db.broken.Load() {
			return last, nil
		}
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	log, err := f.hub.Log(ctx)
	if err != nil {
		return nil, err
	}
	return query.Scan(ctx, log)
}
