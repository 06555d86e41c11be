package web

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/subscribe"
)

// keepAlive is below the idle limit of common proxies.
const keepAlive = 15 * time.Second

func (s *Site) streaming(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if !s.streamed.TryAcquire(1) {
			s.fail(w, r, refuse(http.StatusServiceUnavailable, "the server has its most streams open, %d", s.limits.streams))
			return
		}
		defer s.streamed.Release(1)
		out := &eventStream{w: w, patience: s.limits.time}
		open := s.subscribe
		if route.isForAllHubs() {
			open = s.subscribeToAll
		}
		run, err := open(route, r, out)
		if err != nil {
			s.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		// This keeps nginx from holding events back.
		w.Header().Set("X-Accel-Buffering", "no")
		if r.Method == http.MethodHead {
			return
		}
		switch err := out.follow(r.Context(), run); {
		case err == nil:
		case out.begun:
			_ = out.write("event: problem\ndata: %s\n", problemOf(err).json()) // The client has gone.
		default:
			s.fail(w, r, err)
		}
	}
}

func (s *Site) subscribe(route route, r *http.Request, out *eventStream) (func(context.Context) error, error) {
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.time)
	defer cancel()
	request, err := s.read(ctx, route, r)
	if err != nil {
		return nil, err
	}
	var position subscribe.Position
	if err := readOpaque("Last-Event-ID", r.Header.Get("Last-Event-ID"), &position); err != nil {
		return nil, err
	}
	options := subscribe.Options{Hub: request.log.Hub().Name(), Filter: request.query.Filter, Start: hubs.StartAt(request.from), CaughtUp: out.caughtUp}
	if len(position.Streams) > 0 {
		options.Start = subscribe.After(position)
	}
	options.Domain = s.Store.Domain()
	subscriber, err := subscribe.New(s.Conn, options)
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "%v", err)
	}
	return func(ctx context.Context) error { return subscriber.Run(ctx, out.deliver) }, nil
}

// An eventStream writes server-sent events. It sends its header with the first, so that a position
// which is refused gets a status of its own.
type eventStream struct {
	// patience is how long a client may leave a write waiting.
	patience time.Duration

	mu    sync.Mutex
	w     http.ResponseWriter
	begun bool
}

func (e *eventStream) follow(ctx context.Context, run func(context.Context) error) error {
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	beating.Go(func() {
		defer stop()
		for wait.For(ctx, keepAlive) == nil {
			if e.write(":\n\n") != nil {
				return
			}
		}
	})
	return run(ctx)
}

func (e *eventStream) deliver(_ context.Context, delivery subscribe.Delivery) error {
	item, err := newDecision(delivery.Decision, delivery.Change)
	if err != nil {
		return err
	}
	return e.send("decision", opaque(delivery.Position), item)
}

// caughtUp gives the client an id to resume from, even if no decision comes before it is cut off.
func (e *eventStream) caughtUp(_ context.Context, position subscribe.Position) error {
	return e.send("caught-up", opaque(position), struct{}{})
}

// send writes an event, with an id unless that is empty. JSON escapes line breaks, so a hub's text cannot start a field.
func (e *eventStream) send(event, id string, value any) error {
	data, err := events.Marshal(value)
	if err != nil {
		return err
	}
	if id == "" {
		return e.write("event: %s\ndata: %s\n\n", event, data)
	}
	return e.write("event: %s\nid: %s\ndata: %s\n\n", event, id, data)
}

func (e *eventStream) write(format string, args ...any) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.begun = true
	controller := http.NewResponseController(e.w)
	if err := controller.SetWriteDeadline(time.Now().Add(e.patience)); err != nil {
		return err
	}
	if _, err := fmt.Fprintf(e.w, format, args...); err != nil {
		return err
	}
	return controller.Flush()
}
