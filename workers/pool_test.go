package workers

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// A hubCount follows, from a worker's log, how many hubs it has.
type hubCount struct {
	slog.Handler
	mu    *sync.Mutex
	count *int
}

func (hubCount) Enabled(context.Context, slog.Level) bool { return true }
func (h hubCount) WithAttrs([]slog.Attr) slog.Handler     { return h }

func (h hubCount) Handle(_ context.Context, record slog.Record) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	*h.count += map[string]int{"the worker has the hub": 1, "the worker gave the hub up": -1, "the worker starts again": -1}[record.Message]
	return nil
}

func TestFiftyHubsAreSpreadOverThreeWorkers(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	facts = facts[:25]
	store := s.Store
	var hubs []*eventlog.Hub
	for i := range 50 {
		hubs = append(hubs, logtest.Must(store.Hub(fmt.Sprint("hub-", i)))(t))
		copyFacts(t, hubs[i], facts[:20])
	}
	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_facts"))

	var (
		mu     sync.Mutex
		counts [3]int
		stops  [3]func()
	)
	start := func(i int) {
		logger := slog.New(hubCount{slog.DiscardHandler, &mu, &counts[i]})
		stops[i] = background(t, func(ctx context.Context) error { return RunPool(ctx, store, Options{Logger: logger}) })
	}
	awaitShares := func(want ...int) {
		t.Helper()
		logtest.Eventually(t, fmt.Sprint("the shares are ", want), func() bool {
			mu.Lock()
			defer mu.Unlock()
			return slices.Equal(slices.Sorted(slices.Values(counts[:len(want)])), want)
		})
	}
	start(0)
	awaitShares(50)
	start(1)
	start(2)
	awaitShares(16, 17, 17)
	stops[2]()
	awaitShares(25, 25)

	for _, hub := range hubs {
		copyFacts(t, hub, facts[20:])
	}
	for _, hub := range hubs {
		awaitProgress(t, hub, last(facts))
		checkExactlyOnce(t, hub, facts)
	}
}
