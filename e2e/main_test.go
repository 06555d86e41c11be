//go:build e2e

// Package e2e drives the real binary against a real etcd and kube-apiserver.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// The tests share one build and two hubs, each made by the first test that needs it. Those that
// mostly wait for the bridge's intervals run side by side, and only they need the second hub.
var shared = struct {
	dir   string
	turns chan struct{}

	mu     sync.Mutex
	idle   []*testhub.Hub
	issuer *issuer
	binary string
}{turns: make(chan struct{}, 2)}

func TestMain(m *testing.M) {
	if config := os.Getenv(natsConfigVariable); config != "" {
		fmt.Fprintln(os.Stderr, runAsNATSServer(config))
		os.Exit(1)
	}
	var err error
	if shared.dir, err = os.MkdirTemp("", "fleetfold-e2e"); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(shared.dir)
	m.Run()
	for _, hub := range shared.idle {
		hub.Stop()
	}
}

// borrowHub gives a test an empty hub to itself.
func borrowHub(t *testing.T) *testhub.Hub {
	t.Helper()
	shared.turns <- struct{}{}
	t.Cleanup(func() { <-shared.turns })
	hub := takeIdleHub()
	if hub == nil {
		hub = testhub.Start(t, logtest.Must(os.MkdirTemp(shared.dir, "hub"))(t), sharedIssuer(t).flags()...) //nolint:usetesting // It outlives the test.
	}
	t.Cleanup(func() {
		shared.mu.Lock()
		defer shared.mu.Unlock()
		shared.idle = append(shared.idle, hub)
	})
	t.Cleanup(func() { hub.Empty(t) })
	return hub
}

func takeIdleHub() (hub *testhub.Hub) {
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if len(shared.idle) > 0 {
		hub, shared.idle = shared.idle[0], shared.idle[1:]
	}
	return hub
}

// soaking reports whether the long runs are wanted. They use the bridge's real intervals.
func soaking() bool { return os.Getenv("FLEETFOLD_E2E_SOAK") != "" }

// speedup is by how much the bridge's intervals are shortened.
func speedup() int {
	if soaking() {
		return 1
	}
	return 25
}

func binary(t *testing.T) string {
	t.Helper()
	shared.mu.Lock()
	defer shared.mu.Unlock()
	if shared.binary == "" {
		path := filepath.Join(shared.dir, "fleetfold")
		testhub.Output(t, exec.CommandContext(t.Context(), "go", "build", "-o", path,
			"-ldflags", "-s -X github.com/fleetfold/fleetfold/k8sbridge/internal/pace.speedup="+strconv.Itoa(speedup()), "../cmd/fleetfold"))
		shared.binary = path
	}
	return shared.binary
}
