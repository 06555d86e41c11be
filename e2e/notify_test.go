//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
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
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/notify"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
)

var notifyKills = flag.Int("notify.kills", 5, "how often TestNotificationsOutlastKillsAndOutages kills the notifier, each time in or around an outage of its receiver")

// An outage is how a receiver fails.
type outage int

const (
	noOutage outage = iota
	refusing
	// hangingUp takes a notification, and drops the connection in place of an answer.
	hangingUp
	stalling
)

// A flakyWebhook keeps what it has taken, by cluster. It drops a repeat only if nothing about that cluster came in between.
type flakyWebhook struct {
	mu       sync.Mutex
	outage   outage
	had      map[string][]notify.Notification
	requests int
	repeats  int
}

func (f *flakyWebhook) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var event struct {
		Data notify.Notification `json:"data"`
	}
	if json.UnmarshalRead(request.Body, &event) != nil {
		panic(http.ErrAbortHandler)
	}
	f.mu.Lock()
	n, failing := event.Data, f.outage
	f.requests++
	switch had := f.had[n.Cluster]; {
	case failing == refusing:
	case len(had) > 0 && had[len(had)-1] == n:
		f.repeats++
	default:
		f.had[n.Cluster] = append(had, n)
	}
	f.mu.Unlock()
	switch failing {
	case refusing:
		w.WriteHeader(http.StatusServiceUnavailable)
	case hangingUp:
		panic(http.ErrAbortHandler)
	case stalling:
		time.Sleep(50 * time.Millisecond)
	}
}

func (f *flakyWebhook) set(to outage) (requests int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.outage = to
	return f.requests
}

// The killed process holds the store, the worker and the notifier. The test is the bridge, and the stored decisions say what is owed.
func TestNotificationsOutlastKillsAndOutages(t *testing.T) {
	t.Parallel()
	r, hook, dice := newStoreRig(t), &flakyWebhook{had: map[string][]notify.Notification{}}, rand.New(rand.NewPCG(*chaosSeed, 0)) //nolint:gosec // It must repeat.
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	config := filepath.Join(t.TempDir(), "notify.yaml")
	logtest.Check(t, os.WriteFile(config, fmt.Appendf(nil, `receivers: [{name: hook, webhook: {url: '%s', secret: {env: KEY}},
  rules: [{name: Violated, kind: policies, perCluster: true, states: NonCompliant}]}]`, server.URL), 0o600))
	r.env = []string{"KEY=YSBzZWNyZXQgdGhhdCBvbmx5IHRlc3RzIHVzZQ=="}

	hub, clusters := sim.NewHub(time.Now()), make([]string, 200)
	for i := range clusters {
		clusters[i] = cluster(i)
	}
	policy := hub.Govern("sec", "tls", "", "", "", clusters...)
	worker := r.start("worker", "--notify", config)
	r.await("the store is served", r.conn.IsConnected)
	logtest.Check(t, appendAll(t.Context(), r, simtest.Listing(t, hub)))
	r.await("the receiver has a position", func() bool { return len(logtest.Must(r.log.Receivers(t.Context()))(t)) > 0 })

	for range *notifyKills {
		ctx, stop := context.WithCancel(t.Context())
		var bridge sync.WaitGroup
		flips := rand.New(rand.NewPCG(dice.Uint64(), 0)) //nolint:gosec // It must repeat.
		bridge.Go(func() {
			for wait.For(ctx, 20*time.Millisecond) == nil {
				for range flips.IntN(20) {
					// A few clusters flap, and the rest change now and then.
					policy.Report(clusters[flips.IntN(1+flips.IntN(len(clusters)))], []events.Compliance{events.Compliant, events.NonCompliant}[flips.IntN(2)], "")
				}
				_ = appendAll(ctx, r, simtest.Changes(t, hub)) // What a kill keeps out of the log is owed to nobody.
			}
		})
		before := hook.set(noOutage)
		r.await("the notifier is sending", func() bool { worker.MustRun(t); return hook.set(noOutage) > before })
		for _, next := range []outage{refusing + outage(dice.IntN(3)), noOutage}[:1+dice.IntN(2)] {
			time.Sleep(time.Duration(dice.IntN(200)) * time.Millisecond)
			hook.set(next)
		}
		time.Sleep(time.Duration(dice.IntN(400)) * time.Millisecond)
		worker.Kill()
		stop()
		bridge.Wait()
		worker = r.start("worker", "--notify", config)
	}
	hook.set(noOutage)
	r.await("all is decided and delivered", func() bool {
		log, err := r.log.Log(t.Context())
		if err != nil {
			return false
		}
		status, err := replay.Status(t.Context(), log)
		return err == nil && status.Lag == 0 && status.Receivers[0].Lag == 0 && status.Receivers[0].Waiting == 0
	})
	hook.compare(t, owed(t, r))
}

func appendAll(ctx context.Context, r *rig, bodies []events.Body) error {
	appender, err := r.log.Appender(ctx)
	for _, body := range bodies {
		if err == nil {
			_, err = appender.Add(time.Now(), body)
		}
	}
	if err != nil {
		return err
	}
	return appender.Flush(ctx)
}

// owed lists each cluster's entries into and exits from a violation.
func owed(t *testing.T, r *rig) map[string][]string {
	all, decisions := map[string][]string{}, logtest.Must(r.log.Decisions(t.Context(), events.ProjectionCompliance))(t)
	for _, d := range logtest.Collect(t, decisions.Read(t.Context(), 0, logtest.Must(decisions.Tail(t.Context()))(t).Sequence)) {
		change := logtest.Must(d.Change())(t)
		if violated := string(events.NonCompliant); change.Entity == events.EntityPolicyCluster && (change.State == violated) != (change.PreviousState == violated) {
			all[change.Cluster] = append(all[change.Cluster], fmt.Sprint(change.State, d.Time.UnixNano()))
		}
	}
	return all
}

func (f *flakyWebhook) compare(t *testing.T, owed map[string][]string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	got, count := map[string][]string{}, 0
	for cluster, had := range f.had {
		for _, n := range had {
			got[cluster], count = append(got[cluster], fmt.Sprint(n.State, n.Time.UnixNano())), count+1
		}
		if !slices.Equal(got[cluster], owed[cluster]) {
			t.Fatalf("of %s it got\n%v\nand is owed\n%v", cluster, got[cluster], owed[cluster])
		}
	}
	if count == 0 || !maps.EqualFunc(got, owed, slices.Equal) {
		t.Errorf("it has heard of %d clusters, and is owed word of %d", len(got), len(owed))
	}
	t.Logf("%d kills and outages: %d notifications, all in order, and %d repeats", *notifyKills, count, f.repeats)
}
