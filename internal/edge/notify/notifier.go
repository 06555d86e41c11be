package notify

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
)

// A Notifier serves a configuration's receivers.
type Notifier struct{ couriers []*courier }

// New reads the receivers' secrets.
func New(config *Config) (*Notifier, error) {
	n := &Notifier{}
	for _, r := range config.Receivers {
		carrier, err := config.courier(r)
		if err != nil {
			return nil, err
		}
		n.couriers = append(n.couriers, carrier)
	}
	return n, nil
}

// Options say whose decisions to tell of.
type Options struct {
	Conn  *nats.Conn
	Store *eventlog.Store
	// Hub, unless empty, is the only one.
	Hub    string
	Logger *slog.Logger
}

// Run follows the hubs, those that come later too, until the context ends. It logs a fault and tries again.
func (n *Notifier) Run(ctx context.Context, options Options) {
	var running sync.WaitGroup
	defer running.Wait()
	served := map[string]bool{}
	for more := true; more; more = wait.For(ctx, pollInterval) == nil {
		names, _ := options.Store.Hubs(ctx) // A store that is away is asked again.
		for _, name := range names {
			hub, err := options.Store.Hub(name)
			if err != nil || served[name] || options.Hub != "" && options.Hub != name {
				continue
			}
			served[name] = true
			for _, carrier := range n.couriers {
				logger := options.Logger.With("hub", name, "receiver", carrier.Name)
				running.Go(func() { persist(ctx, logger, func() error { return serve(ctx, options, hub, carrier, logger) }) })
			}
		}
		if served[options.Hub] {
			return
		}
	}
}

// serve runs a receiver's lanes for as long as it holds their lease. It stands by while another process does.
func serve(ctx context.Context, options Options, hub *eventlog.Hub, carrier *courier, logger *slog.Logger) error {
	// A projection that has lost its last rule may still have episodes to resolve.
	projections, err := journalled(ctx, hub, carrier.Name)
	for _, projection := range events.Projections() {
		if len(carrier.rulesFor(hub.Name(), projection)) > 0 && !slices.Contains(projections, projection) {
			projections = append(projections, projection)
		}
	}
	if err != nil {
		return err
	}
	if len(projections) == 0 {
		logger.Info("no rule of the receiver is for this hub")
		return nil
	}
	lease, err := hub.AwaitLease(ctx, eventlog.NotifierRole(carrier.Name), "notifier", func(*eventlog.HeldError) error { return nil })
	if err != nil {
		return err
	}
	defer lease.Release()
	logger.Info("notifying")
	ctx = lease.Context()
	var lanes sync.WaitGroup
	for _, projection := range projections {
		logger := logger.With("projection", projection)
		lanes.Go(func() {
			persist(ctx, logger, func() error {
				l := &lane{conn: options.Conn, domain: options.Store.Domain(), hub: hub, projection: projection, courier: carrier, logger: logger}
				err := l.run(ctx, carrier.rulesFor(hub.Name(), projection))
				if ctx.Err() == nil {
					_ = hub.NoteNotifying(ctx, carrier.Name, projection, err) // The store may be what has failed.
				}
				return err
			})
		})
	}
	lanes.Wait()
	return context.Cause(ctx)
}

// persist repeats a job until it succeeds or the context ends.
func persist(ctx context.Context, logger *slog.Logger, job func() error) {
	for pauses := newBackOff(); ; {
		began := time.Now()
		err := job()
		if err == nil || ctx.Err() != nil {
			return
		}
		if time.Since(began) > pauses.MaxInterval {
			pauses.Reset()
		}
		if !errors.Is(err, eventlog.ErrNoLog) {
			logger.Error("the notifier is starting again from its stored position", "error", err)
		}
		if wait.For(ctx, min(pauses.NextBackOff(), eventlog.LeaseTTL)) != nil {
			return
		}
	}
}

func journalled(ctx context.Context, hub *eventlog.Hub, receiver string) ([]events.Projection, error) {
	all, err := hub.Receivers(ctx)
	for _, status := range all {
		if status.Name == receiver {
			return status.Projections, nil
		}
	}
	return nil, err
}

// Forget removes all that is stored of a receiver for one hub, and reports whether there was anything.
func Forget(ctx context.Context, hub *eventlog.Hub, receiver string) (bool, error) {
	projections, err := journalled(ctx, hub, receiver)
	if len(projections) == 0 {
		return false, err
	}
	lease, err := hub.TakeLease(ctx, eventlog.NotifierRole(receiver), "notify forget")
	if held, is := errors.AsType[*eventlog.HeldError](err); is {
		err = fmt.Errorf("receiver %q is in use (%s): stop that process, or start it without the receiver", receiver, held.Holder)
	}
	if err != nil {
		return false, err
	}
	defer lease.Release()
	for _, projection := range projections {
		journal, err := hub.Journal(ctx, receiver, projection)
		if err == nil {
			err = cmp.Or(journal.Clear(ctx), hub.NoteNotifying(ctx, receiver, projection, nil))
		}
		if err != nil {
			return false, err
		}
	}
	return true, nil
}
