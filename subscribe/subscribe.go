// Package subscribe delivers a hub's decisions to a service: typed, in order within each projection,
// and from a position that can outlast the process. It needs a NATS connection and no access to the hub.
//
// docs/subscribing.md is the guide.
package subscribe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

var (
	// ErrPositionGone means that what follows the position can no longer be delivered. The service
	// discards what it has derived, and starts again from [Present].
	ErrPositionGone = errors.New("the subscriber's position is gone")
	// ErrFilterChanged means that the position was reached with another filter, and so may be past
	// decisions that this one selects. The service starts again, or goes back to that filter.
	ErrFilterChanged = errors.New("the subscriber's position was reached with another filter")
	// ErrSuperseded means that another process now runs under the durable name.
	ErrSuperseded = eventlog.ErrSuperseded
	// ErrDenied means that the NATS user lacks a permission. The error names the subject.
	ErrDenied = eventlog.ErrDenied
)

// Options say what to deliver. The zero value is the default hub's present state and all that follows.
type Options struct {
	// Hub defaults to [events.DefaultHub].
	Hub    string
	Filter Filter
	// Start applies unless a position is saved under the durable name.
	Start Start
	// Durable is a name under which the position is saved on the server, shortly after the handler
	// returns and when [Subscriber.Run] does. After a crash, the last deliveries come again.
	Durable string
	// Replicas is the number of copies of the bucket of durable positions, if it has to be created.
	Replicas int
	// Domain names the JetStream domain of the streams, if that is not the connected server's own.
	Domain string
	// CaughtUp is called once in each run, when all that the streams held at its start has been
	// handled. It is called from the handler's goroutine, and its error ends the run.
	CaughtUp func(context.Context, Position) error
	// Logger is told when the subscriber has to wait. The default is silence.
	Logger *slog.Logger
}

// A Delivery is one decision.
type Delivery struct {
	// Decision is the event as it is stored, with its cause and its id.
	Decision events.Decision
	// Change is its content.
	Change events.Change
	// Present marks a key of the present state, which was decided before the subscriber started.
	Present bool
	// Position includes this delivery. A service that stores it in the same transaction as the
	// delivery's effects, and starts [After] it, has each effect exactly once.
	Position Position
}

// A Handler deals with one delivery. An error ends the run, and the delivery counts as not handled.
type Handler func(context.Context, Delivery) error

// A Subscriber follows one hub's decisions.
type Subscriber struct {
	hub     *eventlog.Hub
	options Options
	sources []source
}

// New checks the options and returns a subscriber. The caller keeps and closes the connection, and
// should make it with nats.MaxReconnects(-1) so that it outlasts any outage.
func New(conn *nats.Conn, options Options) (*Subscriber, error) {
	options.Logger = cmp.Or(options.Logger, slog.New(slog.DiscardHandler))
	store, err := eventlog.Open(conn, eventlog.Options{Replicas: options.Replicas, Domain: options.Domain})
	if err != nil {
		return nil, err
	}
	hub, err := store.Hub(cmp.Or(options.Hub, events.DefaultHub))
	if err != nil {
		return nil, err
	}
	sources, err := sourcesOf(options.Filter)
	if err != nil {
		return nil, err
	}
	return &Subscriber{hub: hub, options: options, sources: sources}, nil
}

// Run calls handle with each decision, from the calling goroutine, until the context ends; then it
// returns nil. It waits for streams that do not exist yet and for a server that is away, and passes
// over the entities of later releases.
func (s *Subscriber) Run(ctx context.Context, handle Handler) error {
	r := &run{Subscriber: s, handle: handle}
	err := r.begin(ctx)
	if err == nil {
		err = r.follow(ctx)
	}
	if ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		err = nil
	}
	if errors.Is(err, ErrSuperseded) {
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), finalSaveTimeout)
	defer cancel()
	if saveErr := r.save(ctx); saveErr != nil {
		return errors.Join(err, saveErr)
	}
	return err
}

// Forget removes the position that is saved under the durable name, so that the next run begins at
// the options' Start. It is the way on from [ErrPositionGone] and [ErrFilterChanged].
func (s *Subscriber) Forget(ctx context.Context) error {
	if s.options.Durable == "" {
		return nil
	}
	return s.hub.ForgetDurable(ctx, s.options.Durable)
}
