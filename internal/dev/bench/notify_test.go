//go:build e2e && linux

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/notify"
)

// A hook notes how old each notification's fact is when it arrives.
type hook struct {
	mu   sync.Mutex
	ages []time.Duration
}

func (h *hook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var event struct {
		Data notify.Notification `json:"data"`
	}
	if err := json.UnmarshalRead(request.Body, &event); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ages = append(h.ages, time.Since(event.Data.Time))
}

// take waits for a number of them.
func (h *hook) take(b *testing.B, worker *service, count int) (ages []time.Duration) {
	for len(ages) < count {
		time.Sleep(50 * time.Millisecond)
		worker.MustRun(b)
		h.mu.Lock()
		ages, h.ages = append(ages, h.ages...), nil
		h.mu.Unlock()
	}
	slices.Sort(ages)
	return ages
}

// BenchmarkNotify is the bridge of the large fleet's policies, for a worker that has the store and notifies a local webhook.
func BenchmarkNotify(b *testing.B) {
	h, config := &hook{}, filepath.Join(b.TempDir(), "notify.yaml")
	server := httptest.NewServer(h)
	defer server.Close()
	b.Setenv("HOOK_SECRET", "YSBzZWNyZXQgdGhhdCBvbmx5IHRlc3RzIHVzZQ==")
	logtest.Check(b, os.WriteFile(config, fmt.Appendf(nil, `receivers: [{name: hook, webhook: {url: '%s', secret: {env: HOOK_SECRET}},
  rules: [{name: Violated, kind: policies, perCluster: true, states: NonCompliant}]}]`, server.URL), 0o600))
	worker := serve(b, b.TempDir(), "worker", "--notify", config)
	logtest.Eventually(b, "the worker is ready", func() bool { return worker.get(b, "/readyz", nil) })
	hub, disconnect := worker.hub(b)
	defer disconnect()
	appender := logtest.Must(hub.Appender(b.Context()))(b)
	add := func(body events.Body, batch int) {
		logtest.Must(appender.Add(time.Now(), body))(b)
		if appender.Pending() >= batch {
			logtest.Check(b, appender.Flush(b.Context()))
		}
	}

	fleet := load.New(load.Shape{Managed: scaled(load.Large.Managed), Policies: load.Large.Policies}, time.Now())
	fleet.Trimmed = true
	for body := range record(fleet, nil) {
		if coverage, is := body.(events.Coverage); is && coverage.Kinds[0].State == events.Watching {
			add(body, 1)
			break
		}
		add(body, 1000)
	}
	time.Sleep(time.Second)
	awaitIdle(b, worker.Process)

	changes, ticker := scaled(*liveChanges)/2*2, time.NewTicker(changeInterval)
	defer ticker.Stop()
	for i := range changes {
		fleet.Now = (<-ticker.C).UTC()
		add(changeOf(events.ObjectChanged, fleet.FlipReplica(i/2*97%fleet.Replicas())), 1)
	}
	ages := h.take(b, worker, changes)
	note(b, "from a fact to its webhook, p50", milliseconds(ages[len(ages)/2]), "ms")
	atMost(b, "from a fact to its webhook, p99", milliseconds(ages[len(ages)*99/100]), 50, "ms")

	note(b, "memory before the flips", float64(worker.Memory(b))/mebibyte, "MiB")
	for _, what := range []string{"fail", "mend"} {
		began, cpu := time.Now(), worker.CPU(b)
		for i := range fleet.Replicas() {
			add(changeOf(events.ObjectChanged, fleet.FlipReplica(i)), 1000)
		}
		logtest.Check(b, appender.Flush(b.Context()))
		h.take(b, worker, fleet.Replicas())
		atMost(b, fmt.Sprintf("%d replicas %s: stored, decided and delivered in", fleet.Replicas(), what), time.Since(began).Seconds(), 120, "s")
		note(b, "the worker's CPU for that", (worker.CPU(b) - cpu).Seconds(), "s")
		note(b, "its memory then", float64(worker.Memory(b))/mebibyte, "MiB")
	}
}
