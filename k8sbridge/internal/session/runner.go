// Package session records a live hub. It is the shell that does the I/O for the watchers and the enforcer:
// one goroutine owns the recorder, and the others talk to the hub and hand it tasks.
package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
)

// A Runner runs one session after another. Its fields are those of k8sbridge.Config, with their defaults.
type Runner struct {
	API           *apiserver.Client
	Simulation    func(since time.Time) (watch func(now time.Time) []byte)
	Settings      events.Settings
	UsageInterval time.Duration
	Enforce       bool
	Log           *slog.Logger
	Pace          pace.Intervals
	// unready points to the reason for which the bridge is not ready, or to nil.
	unready atomic.Pointer[error]
	// current is nil unless a session is running.
	current atomic.Pointer[running]
	// yielded passes from each enforcer to the next. Only Run's goroutine touches it.
	yielded bool
}

var (
	errNotRunning = errors.New("the bridge is not running")
	errListing    = errors.New("the bridge has not finished listing the hub")
)

// Ready says why the bridge is neither a standby nor recording every kind, or returns nil.
func (r *Runner) Ready() error { return *cmp.Or(r.unready.Load(), &errNotRunning) }

func (r *Runner) setUnready(reason error) { r.unready.Store(&reason) }

// Run records the hub until ctx ends, or until a fault that cannot pass.
func (r *Runner) Run(ctx context.Context, hub *eventlog.Hub) error {
	defer r.setUnready(errNotRunning)
	log := r.Log.With("hub", hub.Name())
	factTime := newSystemClock()
	retry := pace.Backoff{Least: r.Pace.Retry, Most: 30 * r.Pace.Retry}
	for {
		began := time.Now()
		err := r.lead(ctx, hub, factTime, log)
		if ctx.Err() != nil {
			return nil
		}
		if cannotPass(err) {
			return err
		}
		if time.Since(began) > retry.Most {
			retry.Reset()
		}
		r.setUnready(err)
		delay := retry.Next()
		log.Warn("recording stopped; the bridge will list the hub again and record the gap", "cause", err, "retryIn", delay)
		if wait.For(ctx, delay) != nil {
			return nil
		}
	}
}

// lead waits for the lease and runs one session under it.
func (r *Runner) lead(ctx context.Context, hub *eventlog.Hub, factTime *clock, log *slog.Logger) error {
	var announced bool
	lease, err := hub.AwaitLease(ctx, eventlog.RoleBridge, "bridge", func(held *eventlog.HeldError) error {
		if !announced {
			log.Info("standing by", "holder", held.Holder.String())
			r.setUnready(nil)
		}
		announced = true
		return nil
	})
	if err != nil {
		return err
	}
	defer lease.Release()
	r.setUnready(errListing)

	s, err := r.openSession(lease.Context(), hub, factTime, log)
	if err == nil {
		err = s.run(lease.Context())
	}
	if s != nil && s.enforcer != nil {
		r.yielded = s.enforcer.Yielded
	}
	if cause := context.Cause(lease.Context()); errors.Is(cause, eventlog.ErrLeaseLost) {
		return cause
	}
	if s != nil && ctx.Err() != nil && (errors.Is(err, ctx.Err()) || errors.Is(err, context.Cause(ctx))) {
		s.close(ctx)
	}
	return err
}

func cannotPass(err error) bool {
	_, damaged := errors.AsType[*events.ChainError](err)
	return damaged || errors.Is(err, events.ErrNewerFormat) || errors.Is(err, eventlog.ErrForeignDecisions) ||
		errors.Is(err, eventlog.ErrFactsLost) || errors.Is(err, eventlog.ErrBaseLost) || errors.Is(err, eventlog.ErrCapRequired) || errors.Is(err, errRealHistory)
}
