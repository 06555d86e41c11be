// Package workers runs the projections against a hub's log, and stores each decision exactly once.
//
// A worker keeps no cursor of its own. It reads the last decision of each stream, folds again from
// a snapshot, and drops what it derives up to that decision. An error starts that over, for the
// projection that it is about or for all.
package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
)

// ErrNewerRules means that a later release has decided in one of the hub's streams.
var ErrNewerRules = errors.New("a newer release has decided on this hub, so this one may not: upgrade this worker")

// ErrDiverged means that stored decisions do not follow from the stored facts.
var ErrDiverged = errors.New("the stored decisions do not follow from the facts, as when only one of the two was restored from a backup: " +
	"restore the facts, or delete the decision stream to have it rebuilt")

const (
	defaultSnapshotEvery = 25_000
	poll                 = 250 * time.Millisecond
	maxBackoff           = 5 * time.Second
)

// Options tune a worker. The zero value is ready to use.
type Options struct {
	// SnapshotEvery is the least number of facts between two snapshots that are kept. A large hub
	// gets one for every fifth as many facts as it has objects, so that snapshots never outweigh the log.
	SnapshotEvery uint64
	// Isolate has the other projections go on when one has a fault of its own, such as a stream that is full
	// or does not follow from the facts. [Run] and [RunPool] then try it again now and then, and [CatchUp]
	// returns the fault in the end. The hub's [eventlog.ProgressNote] names it.
	Isolate bool
	// Progress, unless nil, is told of each fact that the foremost projections fold.
	Progress func(sequence uint64)
	// Live, unless nil, shows the state of [Run]. A pool has no one state, and takes none.
	Live   *Live
	Logger *slog.Logger

	// rules is replaced by tests, to stand for another release.
	rules *fold.Rules
}

func (o Options) withDefaults() Options {
	o.SnapshotEvery = cmp.Or(o.SnapshotEvery, defaultSnapshotEvery)
	o.Logger = cmp.Or(o.Logger, slog.New(slog.DiscardHandler))
	o.rules = cmp.Or(o.rules, products.Rules)
	if o.Progress == nil {
		o.Progress = func(uint64) {}
	}
	return o
}

// Run decides for one hub until the context ends, and then returns nil. It waits for the hub's log
// to exist, stands by while another worker has the hub, and outlasts faults of the store. It returns
// those that no retry can mend.
func Run(ctx context.Context, hub *eventlog.Hub, options Options) error {
	options = options.withDefaults()
	defer options.Live.setAway(true)
	log := options.Logger.With("hub", hub.Name())
	for backoff := poll; ; backoff = min(2*backoff, maxBackoff) {
		announced := false
		lease, err := hub.AwaitLease(ctx, eventlog.RoleWorker, "worker", func(held *eventlog.HeldError) error {
			if !announced {
				log.Info("standing by: another worker has the hub", "holder", held.Holder.String())
			}
			announced = true
			options.Live.setAway(true)
			return nil
		})
		began := time.Now()
		if err == nil {
			err = work(lease, hub, eventlog.Follow, options)
		}
		switch {
		case ctx.Err() != nil:
			return nil
		case permanent(err):
			return err
		case time.Since(began) > maxBackoff:
			backoff = poll
		}
		log.Warn("the worker starts again", "error", err)
		if wait.For(ctx, backoff) != nil {
			return nil
		}
	}
}

// CatchUp returns when the decisions of all facts up to a sequence are stored. It does the work
// itself unless a worker has the hub.
func CatchUp(ctx context.Context, hub *eventlog.Hub, through uint64, options Options) error {
	errDone := errors.New("another worker got there")
	options = options.withDefaults()
	for {
		lease, err := hub.AwaitLease(ctx, eventlog.RoleWorker, "catching up", func(*eventlog.HeldError) error {
			note, err := hub.ProgressNote(ctx)
			if err == nil && note.Sequence >= through {
				return errDone
			}
			for _, projection := range events.Projections() {
				if reached := note.Projections[projection]; reached.Fault != "" && reached.Through.Sequence < through {
					return fmt.Errorf("the worker has stopped the %s projection: %s", projection, reached.Fault)
				}
			}
			return err
		})
		if errors.Is(err, errDone) {
			return nil
		}
		if err == nil {
			err = work(lease, hub, through, options)
		}
		if ctx.Err() != nil || !errors.Is(err, eventlog.ErrConflict) && !errors.Is(err, eventlog.ErrLeaseLost) {
			return err
		}
	}
}

// work runs one session under a lease, and releases it.
func work(lease *eventlog.Lease, hub *eventlog.Hub, through uint64, options Options) error {
	defer lease.Release()
	options.Live.setAway(false)
	defer options.Live.setAway(true)
	options.Logger.Info("the worker has the hub", "hub", hub.Name())
	ctx := lease.Context()
	log, err := hub.Log(ctx)
	options.Live.setAway(err != nil)
	for errors.Is(err, eventlog.ErrNoLog) && through == eventlog.Follow && wait.For(ctx, poll/5) == nil {
		log, err = hub.Log(ctx)
	}
	if err == nil {
		options.Live.setAway(false)
		err = runSession(ctx, log, through, options)
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func permanent(err error) bool {
	_, brokenChain := errors.AsType[*events.ChainError](err)
	_, brokenStream := errors.AsType[*eventlog.DecisionError](err)
	return brokenChain || brokenStream || errors.Is(err, errDefect) || errors.Is(err, ErrNewerRules) || errors.Is(err, ErrDiverged) ||
		errors.Is(err, events.ErrNewerFormat) || errors.Is(err, eventlog.ErrForeignDecisions) || errors.Is(err, eventlog.ErrBaseLost) ||
		errors.Is(err, eventlog.ErrCapRequired)
}
