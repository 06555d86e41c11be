package k8sbridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
)

// Config says which hub a [Bridge] watches, and how.
type Config struct {
	// Kubeconfig and Context choose the hub. They default as kubectl's do, and in a pod without a
	// kubeconfig to its service account.
	Kubeconfig, Context string
	// Simulation, unless nil, takes the place of that hub. It cannot be enforced on, and has no resources.
	Simulation Simulation
	// Settings are stated in the log. Without Rules, [events.DefaultSettings] supplies the rules and deadlines.
	Settings events.Settings
	// UsageInterval defaults to [DefaultUsageInterval].
	UsageInterval time.Duration
	// Enforce makes the bridge carry out evictions. It needs a worker on the same hub.
	Enforce bool
	// Logger defaults to one that discards.
	Logger *slog.Logger
}

// A Bridge records a live hub's changes as facts.
type Bridge struct {
	config Config
	log    *slog.Logger
	api    *apiServer
	pace   pace
	// unready holds the reason for which the bridge is not ready, or nil.
	unready atomic.Pointer[error]
	// yielded is set once another controller has settled an eviction. Only Run's goroutine touches it.
	yielded bool
}

var (
	errNotRunning = errors.New("the bridge is not running")
	errListing    = errors.New("the bridge has not finished listing the hub")
)

// New loads the hub's address and credentials, without contacting it. It silences klog, through
// which client-go would repeat on standard error what the bridge reports itself.
func New(config Config) (*Bridge, error) {
	api, err := &apiServer{host: simulatedServer}, error(nil)
	if config.Simulation == nil {
		api, err = connect(config.Kubeconfig, config.Context)
	} else if config.Enforce || config.Settings.RecordResources {
		err = errors.New("a simulated hub works with neither --enforce nor --record-resources")
	}
	if err != nil {
		return nil, err
	}
	if defaults := events.DefaultSettings(); config.Settings.Rules == "" {
		config.Settings.Rules = defaults.Rules
		config.Settings.StuckAfterSeconds = cmp.Or(config.Settings.StuckAfterSeconds, defaults.StuckAfterSeconds)
	}
	config.UsageInterval = cmp.Or(config.UsageInterval, DefaultUsageInterval)
	b := &Bridge{config: config, log: cmp.Or(config.Logger, slog.New(slog.DiscardHandler)), api: api, pace: newPace()}
	b.setUnready(errNotRunning)
	return b, nil
}

// Ready returns nil while the bridge is a standby, or is recording with no kind left to list.
// Otherwise it says why not. It is safe to call while [Bridge.Run] runs.
func (b *Bridge) Ready() error { return *b.unready.Load() }

func (b *Bridge) setUnready(reason error) { b.unready.Store(&reason) }

// Run records the hub until ctx ends, and then returns nil. It stands by while another process
// holds the hub's [eventlog.RoleBridge] lease, and outlasts faults of the hub and of the store. It
// returns only those that cannot pass: a log that is newer, damaged or not that of the hub's decisions.
func (b *Bridge) Run(ctx context.Context, hub *eventlog.Hub) error {
	defer b.setUnready(errNotRunning)
	log := b.log.With("hub", hub.Name())
	factTime := newSystemClock()
	retry := backoff{least: b.pace.retry, most: 30 * b.pace.retry}
	for {
		began := time.Now()
		err := b.lead(ctx, hub, factTime, log)
		if ctx.Err() != nil {
			return nil
		}
		if cannotPass(err) {
			return err
		}
		if time.Since(began) > retry.most {
			retry.reset()
		}
		b.setUnready(err)
		delay := retry.next()
		log.Warn("recording stopped; the bridge will list the hub again and record the gap", "cause", err, "retryIn", delay)
		if wait.For(ctx, delay) != nil {
			return nil
		}
	}
}

// lead waits for the lease and runs one session under it.
func (b *Bridge) lead(ctx context.Context, hub *eventlog.Hub, factTime *clock, log *slog.Logger) error {
	var announced bool
	lease, err := hub.AwaitLease(ctx, eventlog.RoleBridge, "bridge", func(held *eventlog.HeldError) error {
		if !announced {
			log.Info("standing by", "holder", held.Holder.String())
			b.setUnready(nil)
		}
		announced = true
		return nil
	})
	if err != nil {
		return err
	}
	defer lease.Release()
	b.setUnready(errListing)

	s, err := b.openSession(lease.Context(), hub, factTime, log)
	if err == nil {
		err = s.run(lease.Context())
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
		errors.Is(err, eventlog.ErrFactsLost) || errors.Is(err, eventlog.ErrBaseLost) || errors.Is(err, errRealHistory)
}
