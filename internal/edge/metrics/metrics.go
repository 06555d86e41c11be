// Package metrics exposes hubs' decisions to Prometheus. It is a subscriber like any other, so every
// process that reaches the store can serve the same values. docs/metrics.md lists them.
package metrics

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"net/http"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/replay"
)

const (
	// pollInterval is how often new hubs are looked for, and how long a failed subscriber rests.
	pollInterval = time.Second
	// scrapeTimeout is well below Prometheus's own, so that a store that is away shows as such.
	scrapeTimeout = 3 * time.Second
	maxScrapes    = 8
)

// An Exporter follows some hubs and answers scrapes about them.
type Exporter struct {
	conn   *nats.Conn
	store  *eventlog.Store
	only   string
	logger *slog.Logger

	mu      sync.Mutex
	tallies map[string]*tally
}

// New returns an exporter for the hub named only, or for all the store's if that is empty.
func New(conn *nats.Conn, store *eventlog.Store, only string, logger *slog.Logger) *Exporter {
	return &Exporter{conn: conn, store: store, only: only, logger: logger, tallies: map[string]*tally{}}
}

// Handler answers scrapes, with the Go runtime's and the process's metrics too.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// Run follows the hubs, those that come later too, until the context ends.
func (e *Exporter) Run(ctx context.Context) {
	var followers sync.WaitGroup
	defer followers.Wait()
	for more := true; more; more = wait.For(ctx, pollInterval) == nil {
		// A store that is away shows in each scrape, and is asked again.
		hubs, _ := e.store.Hubs(ctx)
		e.mu.Lock()
		for _, hub := range hubs {
			if e.tallies[hub] == nil && (e.only == "" || e.only == hub) {
				t := newTally(hub)
				e.tallies[hub] = t
				followers.Go(func() { t.follow(ctx, e.conn, e.store.Domain(), e.logger) })
			}
		}
		e.mu.Unlock()
	}
}

// Describe implements [prometheus.Collector].
func (*Exporter) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc
	}
}

// Collect implements [prometheus.Collector].
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	e.mu.Lock()
	tallies := maps.Clone(e.tallies)
	e.mu.Unlock()

	_, err := e.store.Hubs(ctx)
	up := err == nil
	out <- prometheus.MustNewConstMetric(storeUp.desc, storeUp.valueType, oneIf(up))
	for hub, t := range tallies {
		t.collect(out)
		if !up {
			continue
		}
		if err := e.collectLog(ctx, hub, out); err != nil && !errors.Is(err, eventlog.ErrNoLog) {
			e.logger.Warn("a scrape lacks the hub's lag", "hub", hub, "error", err)
		}
	}
}

func (e *Exporter) collectLog(ctx context.Context, name string, out chan<- prometheus.Metric) error {
	hub, err := e.store.Hub(name)
	if err != nil {
		return err
	}
	log, err := hub.Log(ctx)
	if err != nil {
		return err
	}
	head, err := log.Head(ctx)
	if err != nil {
		return err
	}
	behind, err := replay.Lag(ctx, log)
	if err != nil {
		return err
	}
	out <- series{family: facts}.metric(name, float64(head.Sequence))
	out <- series{family: lastFactAge}.metric(name, time.Since(head.Time).Seconds())
	out <- series{family: lag}.metric(name, float64(behind))
	return errors.Join(collectSealing(ctx, log, out), collectReceivers(ctx, hub, out))
}

func collectSealing(ctx context.Context, log *eventlog.Log, out chan<- prometheus.Metric) error {
	var through float64
	pruning, err := log.Pruning(ctx)
	if err != nil {
		return err
	}
	if pruning.Sealed != nil {
		through = float64(pruning.Through.Sequence)
	}
	fault, err := log.Hub().SealingFault(ctx)
	if err != nil {
		return err
	}
	out <- series{family: sealedFacts}.metric(log.Hub().Name(), through)
	out <- series{family: sealingFault}.metric(log.Hub().Name(), oneIf(fault != nil))
	return nil
}
