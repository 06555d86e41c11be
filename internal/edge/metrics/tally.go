package metrics

import (
	"context"
	"log/slog"
	"maps"
	"sync"

	"github.com/nats-io/nats.go"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/subscribe"
)

// rollUps leaves out the keys that grow with the number of clusters.
var rollUps = subscribe.Filter{Projections: events.Projections(), Entities: []events.Entity{
	events.EntityPlacement, events.EntityPolicy, events.EntityEviction, events.EntityWarning, events.EntityMalformed, events.EntityFreshness,
}}

// A tally is what one hub's decisions add up to.
type tally struct {
	hub string

	mu    sync.Mutex
	state events.State
	// whole is set once state holds the present. Until then gauges are left out, since a zero would read as an answer.
	whole    bool
	counters map[series]int
}

func newTally(hub string) *tally {
	return &tally{hub: hub, counters: zeroes(raised, verdicts, disagreements)}
}

// follow starts again from the present state after any failure.
func (t *tally) follow(ctx context.Context, conn *nats.Conn, domain string, logger *slog.Logger) {
	var logged string
	for more := true; more; more = wait.For(ctx, pollInterval) == nil {
		t.reset()
		subscriber, err := subscribe.New(conn, subscribe.Options{Hub: t.hub, Domain: domain, Filter: rollUps, CaughtUp: t.caughtUp})
		if err == nil {
			err = subscriber.Run(ctx, t.take)
		}
		if err != nil && err.Error() != logged {
			logged = err.Error()
			logger.Warn("the metrics start again from the present state", "hub", t.hub, "error", err)
		}
	}
}

func (t *tally) reset() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.state, t.whole = events.State{}, false
}

func (t *tally) caughtUp(context.Context, subscribe.Position) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.whole = true
	return nil
}

func (t *tally) take(_ context.Context, delivery subscribe.Delivery) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !delivery.Present && !delivery.Decision.Correction {
		t.count(delivery.Change)
	}
	t.state.Apply(delivery.Change)
	return nil
}

func (t *tally) count(change events.Change) {
	switch value := change.Value.(type) {
	case *events.Warning:
		if change.Event == events.KeyAdded {
			t.counters[raised.with(value.State())]++
		}
	case *events.Eviction:
		// A key also changes when the hub's answer is added to a verdict that stands.
		before, _ := t.state[change.Key].(*events.Eviction)
		isNew := before == nil || before.DecidedFact != value.DecidedFact
		if isNew {
			t.counters[verdicts.withVerdict(events.Verdict(value.State()), value.Reason)]++
		}
		if contradicted(value) && (isNew || !contradicted(before)) {
			t.counters[series{family: disagreements}]++
		}
	}
}

func contradicted(e *events.Eviction) bool {
	return e.Hub != nil && e.Hub.Agrees != nil && !*e.Hub.Agrees
}

func (t *tally) collect(out chan<- prometheus.Metric) {
	t.mu.Lock()
	values := maps.Clone(t.counters)
	if t.whole {
		maps.Copy(values, gauges(t.state))
	}
	t.mu.Unlock()
	for s, value := range values {
		out <- s.metric(t.hub, float64(value))
	}
}

func gauges(state events.State) map[series]int {
	counts := zeroes(placements, policies, warnings, evictions, malformed, stale)
	for key, value := range state {
		switch value := value.(type) {
		case *events.Placement:
			counts[placements.with(value.State())]++
		case *events.Policy:
			counts[policies.with(value.State())]++
		case *events.Warning:
			counts[warnings.with(value.State())]++
		case *events.Eviction:
			counts[evictions.withVerdict(events.Verdict(value.State()), value.Reason)]++
		case *events.Malformed:
			counts[series{family: malformed}]++
		case *events.Freshness:
			if value.Stale {
				counts[stale.with(key.Name)] = 1
			}
		}
	}
	return counts
}
