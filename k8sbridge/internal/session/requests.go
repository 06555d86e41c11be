package session

import (
	"context"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// running is a session, and the context that ends with it.
type running struct {
	session *session
	ctx     context.Context
}

// Store returns nil once the log holds some requests. It fails on a standby. It is safe for concurrent use.
func (r *Runner) Store(ctx context.Context, requests []events.Request) error {
	current := r.current.Load()
	if current == nil {
		return errNotRunning
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(current.ctx, cancel)()
	for some := range slices.Chunk(requests, maxUnflushed) {
		if err := current.session.call(ctx, func(at time.Time) { current.session.takeRequests(at, some) }); err != nil {
			return err
		}
	}
	return nil
}

// takeRequests may pass over one that is not yet stored, since a session that cannot store it ends.
func (s *session) takeRequests(at time.Time, requests []events.Request) {
	for _, request := range requests {
		if s.requests.Add(request) {
			s.recorder.Append(at, request)
		}
	}
}
