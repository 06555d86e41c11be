package notify

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/workers"
)

const testSecret = "whsec_YSBzZWNyZXQgdGhhdCBvbmx5IHRlc3RzIHVzZQ==" //nolint:gosec // It says so itself.

func sites(count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("site", i))
	}
	return names
}

// A rig is a store with a hub on which one policy is compliant everywhere. The test is its bridge.
type rig struct {
	*logtest.Server
	t      *testing.T
	hub    *sim.Hub
	policy *sim.Policy
	// ahead is how far the log's clock is ahead of the real one.
	ahead time.Duration
}

func newRig(t *testing.T, clusters ...string) *rig {
	t.Parallel()
	r := &rig{Server: logtest.StartUnsynced(t), t: t, hub: sim.NewHub(time.Now())}
	r.policy = r.hub.Govern("sec", "tls", "", "", "", clusters...)
	for _, cluster := range clusters {
		r.policy.Report(cluster, events.Compliant, "")
	}
	r.record(simtest.Listing(t, r.hub)...)
	return r
}

func (r *rig) record(bodies ...events.Body) events.Position {
	head := r.Append(r.t, time.Now().Add(r.ahead), bodies...)
	logtest.Check(r.t, workers.CatchUp(r.t.Context(), r.Hub, head.Sequence, workers.Options{}))
	return head
}

// prune cuts the log at its head.
func (r *rig) prune() {
	options := archive.PruneOptions{Before: replay.AtFact(r.record(events.Tick{}).Sequence), Archive: r.t.TempDir() + "/archive"}
	logtest.Must(archive.Prune(r.t.Context(), logtest.Must(r.Hub.Log(r.t.Context()))(r.t), options))(r.t)
	r.record(events.Tick{})
}

// report has clusters say what a text such as "east+ west-" says, where + is a violation.
func (r *rig) report(text string) events.Position {
	for _, word := range strings.Fields(text) {
		cluster, state := word[:len(word)-1], events.Compliant
		if strings.HasSuffix(word, "+") {
			state = events.NonCompliant
		}
		r.policy.Report(cluster, state, "checked")
	}
	return r.record(simtest.Changes(r.t, r.hub)...)
}

const violations = "{name: Violated, kind: policies, perCluster: true, states: NonCompliant}"

// config gives each sink a receiver of its name, with the same rules.
func (r *rig) config(rules string, sinks ...*sink) *Config {
	text := "page: https://fleetfold.example/\nreceivers:\n"
	for _, s := range sinks {
		text += fmt.Sprintf("- {name: %s, webhook: {url: '%s/hush', secret: {file: key}}, rules: [%s]}\n", s.name, s.URL, rules)
	}
	return logtest.Must(Load(write(r.t, text, "key", testSecret)))(r.t)
}

// start runs a notifier until stop is called, and waits until each receiver has a position.
func (r *rig) start(rules string, sinks ...*sink) (stop func()) {
	stop = r.run(logtest.Must(New(r.config(rules, sinks...)))(r.t))
	for _, s := range sinks {
		r.await(s, "is served", func(status eventlog.ReceiverStatus) bool { return status.Notifier != nil })
	}
	return stop
}

func (r *rig) run(notifier *Notifier) (stop func()) {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		notifier.Run(ctx, Options{Conn: r.Folder.Conn(), Store: r.Store, Logger: slog.New(slog.NewTextHandler(r.t.Output(), nil))})
	})
	r.t.Cleanup(running.Wait)
	return func() { cancel(); running.Wait() }
}

func (r *rig) await(s *sink, what string, holds func(eventlog.ReceiverStatus) bool) (status eventlog.ReceiverStatus) {
	r.t.Helper()
	logtest.Eventually(r.t, s.name+" "+what, func() bool {
		all := logtest.Must(r.Hub.Receivers(r.t.Context()))(r.t)
		i := slices.IndexFunc(all, func(status eventlog.ReceiverStatus) bool { return status.Name == s.name })
		if i >= 0 {
			status = all[i]
		}
		return i >= 0 && holds(status)
	})
	return status
}

func (r *rig) awaitFailure(s *sink, text string) eventlog.ReceiverStatus {
	r.t.Helper()
	return r.await(s, "fails with "+text, func(status eventlog.ReceiverStatus) bool {
		return !status.FailingSince.IsZero() && strings.Contains(status.LastError, text)
	})
}

// want waits until a receiver has had as many notifications as a text such as that of report lists, and compares them by cluster.
func (r *rig) want(s *sink, text string) []Notification {
	r.t.Helper()
	want := strings.Fields(text)
	logtest.Eventually(r.t, s.name+" has had "+text[:min(len(text), 100)], func() bool { return len(s.taken()) >= len(want) })
	taken := s.taken()
	var got []string
	for _, n := range taken {
		got = append(got, n.Cluster+map[Status]string{Firing: "+", Resolved: "-"}[n.Status])
	}
	byCluster := func(a, b string) int { return strings.Compare(a[:len(a)-1], b[:len(b)-1]) }
	slices.SortStableFunc(got, byCluster)
	slices.SortStableFunc(want, byCluster)
	if !slices.Equal(got, want) {
		r.t.Fatalf("%s has had %v, want %v", s.name, got, want)
	}
	return taken
}

// A sink is a webhook that checks each request with the libraries of Standard Webhooks and CloudEvents.
type sink struct {
	*httptest.Server
	name string

	mu sync.Mutex
	// refuse, unless nil, answers in its place.
	refuse   http.HandlerFunc
	requests int
	had      []Notification
}

func newSink(t *testing.T, name string) *sink {
	s, verifier := &sink{name: name}, logtest.Must(standardwebhooks.NewWebhook(testSecret))(t)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		var e event.Event
		var n Notification
		if err := errors.Join(verifier.Verify(body, request.Header), e.UnmarshalJSON(body), e.Validate(), e.DataAs(&n)); err != nil ||
			e.ID() != request.Header.Get("Webhook-Id") || e.Type() != "fleetfold.notification."+string(n.Status)+".v1" ||
			request.Header.Get("Content-Type") != event.ApplicationCloudEventsJSON {
			t.Errorf("%s got %v and %s: %v", name, request.Header, body, err)
		}
		s.mu.Lock()
		refuse := s.refuse
		s.requests++
		if refuse == nil {
			s.had = append(s.had, n)
		}
		s.mu.Unlock()
		if refuse != nil {
			refuse(w, request)
		}
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *sink) answer(with http.HandlerFunc) (requests int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refuse = with
	return s.requests
}

func status(code int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(header, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(code)
	}
}

func (s *sink) taken() []Notification {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.had)
}
