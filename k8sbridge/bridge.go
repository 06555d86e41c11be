// Package k8sbridge turns a Kubernetes hub, or files taken from one, into facts. It is the only
// package that speaks Kubernetes.
//
// [New] makes a [Bridge], which watches a live hub and can carry out evictions. [ReadFiles] gives an
// [Input], which can be imported into a log or evaluated in memory. Whatever the source, each object is
// first trimmed, so that no payload goes further, and adds a fact only if something that is kept has changed.
package k8sbridge

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/session"
)

// DefaultUsageInterval is how often a cluster's resource usage is recorded if nothing else changes.
const DefaultUsageInterval = record.DefaultUsageInterval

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

// A Simulation stands in for a hub that has existed since some time. It returns a watch: a function
// whose first call lists the hub's objects, and whose later ones give what has changed, as watch
// events, one a line. Its objects have version 5 UUIDs, which no API server gives out.
type Simulation func(since time.Time) (watch func(now time.Time) []byte)

// A Bridge records a live hub's changes as facts.
type Bridge struct{ runner session.Runner }

// New loads the hub's address and credentials, without contacting it. It silences klog, through
// which client-go would repeat on standard error what the bridge reports itself.
func New(config Config) (*Bridge, error) {
	log := cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	api, err := &apiserver.Client{Host: "simulated"}, error(nil)
	if config.Simulation == nil {
		api, err = apiserver.Connect(config.Kubeconfig, config.Context, log)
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
	return &Bridge{session.Runner{
		API: api, Simulation: config.Simulation, Settings: config.Settings, Enforce: config.Enforce,
		UsageInterval: cmp.Or(config.UsageInterval, DefaultUsageInterval), Log: log, Pace: pace.New(),
	}}, nil
}

// Ready returns nil while the bridge is a standby, or is recording with no kind left to list.
// Otherwise it says why not. It is safe to call while [Bridge.Run] runs.
func (b *Bridge) Ready() error { return b.runner.Ready() }

// Run records the hub until ctx ends, and then returns nil. It stands by while another process
// holds the hub's [eventlog.RoleBridge] lease, and outlasts faults of the hub and of the store. It
// returns only those that cannot pass: a log that is newer, damaged or not that of the hub's decisions.
func (b *Bridge) Run(ctx context.Context, hub *eventlog.Hub) error { return b.runner.Run(ctx, hub) }
