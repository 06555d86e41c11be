package k8sbridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

// The tests against a real API server are in e2e/. These need none that answers.

func writeKubeconfig(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "kubeconfig")
	logtest.Check(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// brokenHub returns the kubeconfig of a server that fails every request.
func brokenHub(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
	t.Cleanup(server.Close)
	return kubeconfigFor(t, server)
}

func kubeconfigFor(t *testing.T, server *httptest.Server) string {
	return writeKubeconfig(t, fmt.Sprintf(
		"{current-context: hub, contexts: [{name: hub, context: {cluster: hub}}], clusters: [{name: hub, cluster: {server: %q}}]}", server.URL))
}

func TestNewSaysWhatIsWrongWithTheKubeconfig(t *testing.T) {
	missing := filepath.Join(t.TempDir(), "missing")
	t.Setenv("KUBECONFIG", missing)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	garbled := writeKubeconfig(t, "clusters: 3")
	for want, config := range map[string]Config{
		"no hub is configured":          {},
		missing:                         {Kubeconfig: missing},
		filepath.Base(garbled):          {Kubeconfig: garbled},
		"needs a current context":       {Kubeconfig: writeKubeconfig(t, "")},
		`context "prod" does not exist`: {Kubeconfig: brokenHub(t), Context: "prod"},
	} {
		if _, err := New(config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) gives %v, want an error with %q", config, err, want)
		}
	}
}

func TestAStandbyTakesOverAndAdmitsTheGapFirst(t *testing.T) {
	store := logtest.Start(t)
	// The log's head is in the future, and it knows a kind that is no longer to be recorded.
	head := store.Append(t, time.Now().Add(time.Hour), events.Coverage{Kinds: []events.KindCoverage{{Kind: "Secret", State: events.Forbidden}}})
	lease := logtest.Must(store.Hub.Lease(t.Context(), eventlog.RoleBridge, "import"))(t)

	bridge := logtest.Must(New(Config{Kubeconfig: brokenHub(t)}))(t)
	ctx, stop := context.WithCancel(t.Context())
	result := make(chan error)
	go func() { result <- bridge.Run(ctx, store.Hub) }()
	logtest.Eventually(t, "the bridge stands by", func() bool { return bridge.Ready() == nil })
	lease.Release()
	logtest.Eventually(t, "the bridge has begun", func() bool { return len(store.Facts(t)) >= int(head.Sequence)+3 }) //nolint:gosec // It is 2.
	if err := bridge.Ready(); err == nil || !strings.Contains(err.Error(), "not finished listing") {
		t.Errorf("a bridge that cannot reach its hub is ready: %v", err)
	}
	stop()
	logtest.Check(t, <-result)

	var got []string
	facts := store.Facts(t)[head.Sequence:]
	for _, fact := range facts {
		summary := fact.Subject
		if coverage, ok := logtest.Must(fact.Body())(t).(events.Coverage); ok {
			summary = fmt.Sprint(len(coverage.Kinds), " ", coverage.Kinds[0].State)
		}
		got = append(got, summary)
	}
	if want := fmt.Sprint(len(products.Kinds)+1, " listing, settings, 1 absent, tick"); strings.Join(got, ", ") != want {
		t.Errorf("the facts are %q, want %s", got, want)
	}
	if last := facts[len(facts)-1]; !last.Time.After(facts[0].Time) {
		t.Errorf("fact time stood still at %s", last.Time)
	}
}

func TestRunReturnsAFaultThatCannotPass(t *testing.T) {
	store := logtest.Start(t)
	head := store.Append(t, time.Now(), events.Tick{})
	fact := logtest.Must(head.Next(time.Now(), events.Tick{}))(t)
	logtest.Must(store.JetStream.Publish(t.Context(), events.FactPrefix(events.DefaultHub)+fact.Subject, []byte("not a fact")))(t)

	err := logtest.Must(New(Config{Kubeconfig: brokenHub(t)}))(t).Run(t.Context(), store.Hub)
	if damage, ok := errors.AsType[*events.ChainError](err); !ok || damage.Sequence != fact.Sequence {
		t.Errorf("Run returns %v, want fact %d named as damaged", err, fact.Sequence)
	}
}
