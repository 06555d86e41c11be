package hubs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/subscribe"
)

// checkInterval is how often a hub's coverage is looked at, and a hub that has failed is tried again.
// New hubs are looked for ten times as often.
const checkInterval = 10 * time.Second

// A Follower delivers the decisions of every hub of a store, those that appear later included. Order holds within
// a hub's projection. Its functions are called one at a time, and an error from one ends the run.
type Follower struct {
	Conn  *nats.Conn
	Store *eventlog.Store
	// Options are each hub's subscriber's, but for Hub, Domain, Start and CaughtUp.
	Options subscribe.Options
	// From is nil to start with the present state, and the head to start with new decisions.
	From *replay.Point
	// Reset forgets each hub's durable position first.
	Reset bool

	Deliver func(hub string, delivery subscribe.Delivery) error
	// Report is told each hub's coverage at first, and whenever its state changes.
	Report func(Coverage) error
	// CaughtUp, unless nil, is told when all that a hub had stored has been delivered.
	CaughtUp func(hub string) error

	// interval is checkInterval, but in tests.
	interval time.Duration
	// mu is held during those calls, and for all that a followed hub knows of its coverage.
	mu   sync.Mutex
	hubs map[string]*followed
}

type followed struct {
	*Follower
	name string
	// status is what the last look at the hub found. fault is set while its decisions cannot be followed.
	status   Coverage
	fault    error
	reported Coverage
}

// Run follows the hubs that the store had at first, and any others, until the context ends. Then it returns each one's last coverage.
func (f *Follower) Run(ctx context.Context, names []string) ([]Coverage, error) {
	f.interval, f.hubs = cmp.Or(f.interval, checkInterval), map[string]*followed{}
	group, running := errgroup.WithContext(ctx)
	for late := false; running.Err() == nil; late = true {
		for _, name := range names {
			if f.hubs[name] == nil {
				hub := &followed{Follower: f, name: name}
				f.hubs[name] = hub
				group.Go(func() error { return hub.follow(running, f.start(late)) })
				group.Go(func() error { return hub.check(running) })
			}
		}
		if wait.For(running, f.interval/10) == nil {
			// A store that is away shows in each hub's coverage.
			names, _ = f.Store.KnownHubs(running)
		}
	}
	err := group.Wait()
	var last []Coverage
	for _, name := range slices.Sorted(maps.Keys(f.hubs)) {
		last = append(last, f.hubs[name].reported)
	}
	return last, err
}

// start has a hub that appears late begin with its first decision, since all of them are new.
func (f *Follower) start(late bool) subscribe.Start {
	switch {
	case late && (f.From == nil || f.From.IsHead()):
		return subscribe.Beginning()
	case f.From == nil:
		return subscribe.Present()
	}
	return StartAt(*f.From)
}

// StartAt has a subscriber begin with the decisions at a point, or with new ones for the head.
func StartAt(point replay.Point) subscribe.Start {
	if t, isTime := point.Time(); isTime {
		return subscribe.FromTime(t)
	}
	if sequence, isFact := point.Fact(); isFact {
		return subscribe.FromFact(sequence)
	}
	return subscribe.OnlyNew()
}

// A callerError comes from one of the follower's functions, and so is no fault of a hub.
type callerError struct{ error }

func (h *followed) call(do func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := do(); err != nil {
		return callerError{err}
	}
	return nil
}

// follow goes on from the last delivery after each fault, so that a hub which is mended loses and repeats nothing.
func (h *followed) follow(ctx context.Context, start subscribe.Start) error {
	options, reset := h.Options, h.Reset
	options.Hub, options.Domain, options.Start = h.name, h.Store.Domain(), start
	options.CaughtUp = func(_ context.Context, position subscribe.Position) error {
		options.Start = subscribe.After(position)
		return h.call(h.caughtUp)
	}
	deliver := func(_ context.Context, delivery subscribe.Delivery) error {
		options.Start = subscribe.After(delivery.Position)
		return h.call(func() error { return h.Deliver(h.name, delivery) })
	}
	for ctx.Err() == nil {
		subscriber, err := subscribe.New(h.Conn, options)
		if err != nil {
			return err
		}
		if reset {
			err = subscriber.Forget(ctx)
			reset = err != nil
		}
		if err == nil {
			err = subscriber.Run(ctx, deliver)
		}
		if err := h.fail(ctx, err); err != nil {
			return err
		}
		_ = wait.For(ctx, h.interval) // The loop looks at the context.
	}
	return nil
}

func (h *followed) caughtUp() error {
	h.fault = nil
	if err := h.report(); err != nil || h.CaughtUp == nil {
		return err
	}
	return h.CaughtUp(h.name)
}

// fail reports a hub's own fault, and returns any other.
func (h *followed) fail(ctx context.Context, err error) error {
	caller, isCallers := errors.AsType[callerError](err)
	switch {
	case isCallers:
		return caller.error
	case errors.Is(err, subscribe.ErrSuperseded) || errors.Is(err, subscribe.ErrFilterChanged):
		return fmt.Errorf("hub %q: %w", h.name, err)
	case err == nil || ctx.Err() != nil:
		// What is left at the end is a durable position that could not be saved.
		return ignoreEnd(err)
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.fault = err
	return h.report()
}

func ignoreEnd(err error) error {
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (h *followed) check(ctx context.Context) error {
	projections := (&query.Selection{Filter: h.Options.Filter}).Reads()
	for due := uint64(0); ; {
		status := present(ctx, h.Store, h.name, projections, due)
		if ctx.Err() != nil {
			return nil //nolint:nilerr // That is how a run ends, and it is no fault of the hub.
		}
		h.mu.Lock()
		h.status, due = status, status.Fact
		err := h.report()
		h.mu.Unlock()
		if err != nil || wait.For(ctx, h.interval) != nil {
			return err
		}
	}
}

// report is called with the lock held. A hub that stays Behind is told of once, though its reason counts facts.
func (h *followed) report() error {
	c := h.status
	if h.fault != nil {
		c.Hub, c.State, c.Reason = h.name, Failed, "its decisions cannot be followed: "+h.fault.Error()
		if errors.Is(h.fault, subscribe.ErrPositionGone) {
			c.Reason += ": start again, and reset the position if it is durable"
		}
	}
	if c.State == "" {
		// The first look at the hub is still under way.
		return nil
	}
	known := c.State == h.reported.State && (c.State == Behind || c.Reason == h.reported.Reason)
	h.reported = c
	if known {
		return nil
	}
	return h.Report(c)
}
