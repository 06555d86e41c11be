package session

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/watch"
)

func newRunner(api *apiserver.Client) *Runner {
	return &Runner{API: api, Settings: events.DefaultSettings(), Log: slog.New(slog.DiscardHandler), Pace: pace.New()}
}

func connect(t *testing.T, server *httptest.Server) *apiserver.Client {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	logtest.Check(t, os.WriteFile(path, fmt.Appendf(nil,
		"{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}]}", server.URL), 0o600))
	return logtest.Must(apiserver.Connect(path, "", slog.New(slog.DiscardHandler)))(t)
}

func coverageOf(t *testing.T, store *logtest.Server, kind events.Kind) (found []string) {
	for _, fact := range store.Facts(t) {
		coverage, _ := logtest.Must(fact.Body())(t).(events.Coverage)
		for _, change := range coverage.Kinds {
			if change.Kind == kind {
				found = append(found, string(change.State)+":"+change.Reason)
			}
		}
	}
	return found
}

func TestOnlyALongOutageIsAGap(t *testing.T) {
	const kind = events.KindBudget
	m, store := &machine{}, logtest.Start(t)
	bridge := newRunner(&apiserver.Client{})
	bridge.Enforce = true
	s := logtest.Must(bridge.openSession(t.Context(), store.Hub, m.clock(), slog.New(slog.DiscardHandler)))(t)
	do := func(run func(time.Time)) { logtest.Check(t, s.perform(task{ctx: t.Context(), run: run})) }
	for _, kind := range s.enforcer.Kinds() {
		do(func(at time.Time) { s.resume(at, apiserver.Endpoint{Kind: kind}) })
	}
	throttled, _ := new(watch.Watcher{Kind: kind}).Step(clockStart, apiserver.ErrThrottled)
	request := trim.Observe(events.KindEviction, untyped.Object{"metadata": untyped.Object{"name": "e"}}, false)
	for _, seconds := range []int{14, 14, 600} {
		for range seconds {
			do(func(at time.Time) { s.interrupt(at, throttled.(watch.Failure)) })
			m.elapsed += time.Second
			do(s.admitLongOutages)
			if s.step(s.lastRun, enforce.Added{Request: request}).Call != nil {
				t.Fatal("evictions are enforced while the budgets' watch is interrupted")
			}
		}
		do(func(at time.Time) { s.resume(at, apiserver.Endpoint{Kind: kind}) })
	}
	logtest.Check(t, s.appender.Flush(t.Context()))
	want := []string{"listing:the bridge has started", "watching:", "listing:the hub has asked the bridge to wait", "watching:"}
	if got := coverageOf(t, store, kind); !slices.Equal(got, want) {
		t.Errorf("after two short outages and a long one, the coverage is %q, want %q", got, want)
	}
}

// Such a server goes on serving watches from its cache, so only a read shows the fault.
func TestAServerThatHasLostItsStorageIsAGap(t *testing.T) {
	var lost atomic.Bool
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/apis":
			fmt.Fprintf(w, `{"kind": "APIGroupDiscoveryList", "items": [{"metadata": {"name": %q}, "versions": [{"version": "v1",
				"resources": [{"resource": "policies", "responseKind": {"kind": "Policy"}}]}]}]}`, events.KindPolicy.Group())
		case r.URL.Query().Has("watch"):
			_ = http.NewResponseController(w).Flush()
			_ = wait.For(r.Context(), pace.BriefWatch)
		case lost.Load():
			w.WriteHeader(http.StatusGatewayTimeout)
		default:
			fmt.Fprint(w, `{"kind": "PolicyList", "metadata": {"resourceVersion": "7"}}`)
		}
	}))
	t.Cleanup(server.Close)
	store := logtest.Start(t)
	bridge := newRunner(connect(t, server))
	// This server ends each watch after a second, so the watches' length only sets that of the polls.
	bridge.Pace.Watch, bridge.Pace.Probe, bridge.Pace.Grace = 10*time.Millisecond, 0, 0
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- bridge.Run(ctx, store.Hub) }()

	await := func(coverage string) {
		logtest.Eventually(t, "the coverage is "+coverage, func() bool {
			_, err := store.Hub.Log(ctx)
			return err == nil && slices.Contains(coverageOf(t, store, events.KindPolicy), coverage)
		})
	}
	await("watching:")
	lost.Store(true)
	await("listing:the hub answered with an error")
	stop()
	logtest.Check(t, <-result)
}

func TestASessionEndsBeforeItConfirmsAPause(t *testing.T) {
	for name, disturb := range map[string]func(*machine){
		"a pause":      func(m *machine) { m.elapsed += time.Minute },
		"a clock jump": func(m *machine) { m.off += time.Hour },
	} {
		m := &machine{}
		bridge := newRunner(&apiserver.Client{})
		s := logtest.Must(bridge.openSession(t.Context(), logtest.Start(t).Hub, m.clock(), slog.New(slog.DiscardHandler)))(t)
		disturb(m)
		var err error
		for i := 0; err == nil && i < 10; i++ {
			m.elapsed += time.Second
			err = s.perform(task{ctx: t.Context(), run: s.recorder.Tick})
		}
		if last := s.appender.Head().Time; err == nil || last.Sub(clockStart) > maxStandstill {
			t.Errorf("after %s, the session ticked until %s and ended with %v", name, last, err)
		}
	}
}

func TestAFactThatCannotBeMadeEndsTheSession(t *testing.T) {
	m := &machine{}
	s := logtest.Must(newRunner(&apiserver.Client{}).openSession(t.Context(), logtest.Start(t).Hub, m.clock(), slog.New(slog.DiscardHandler)))(t)
	before := s.appender.Head()
	err := s.perform(task{ctx: t.Context(), run: func(at time.Time) {
		s.recorder.Append(at, events.LogOpened{})
		s.recorder.Tick(at)
	}})
	if after := s.appender.Head(); err == nil || after != before {
		t.Errorf("the log went from fact %d to fact %d, and the task ended with %v", before.Sequence, after.Sequence, err)
	}
}
