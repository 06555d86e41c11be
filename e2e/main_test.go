//go:build e2e

// Package e2e drives the real binary against a real etcd and kube-apiserver.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/testhub"
)

// The tests run one after another, and share one hub and one build. The first test that needs them makes them.
var shared struct {
	dir    string
	hub    *testhub.Hub
	binary string
}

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
	if shared.hub != nil {
		shared.hub.Stop()
	}
}

func sharedHub(t *testing.T) *testhub.Hub {
	t.Helper()
	if shared.hub == nil {
		shared.hub = testhub.Start(t, logtest.Must(os.MkdirTemp(shared.dir, "hub"))(t)) //nolint:usetesting // It outlives the test.
	}
	return shared.hub
}

// soaking reports whether the long runs are wanted. They use the bridge's real intervals.
func soaking() bool { return os.Getenv("FLEETFOLD_E2E_SOAK") != "" }

func binary(t *testing.T) string {
	t.Helper()
	if shared.binary == "" {
		path, haste := filepath.Join(shared.dir, "fleetfold"), "10"
		if soaking() {
			haste = "1"
		}
		testhub.Output(t, exec.CommandContext(t.Context(), "go", "build", "-o", path,
			"-ldflags", "-s -X github.com/fleetfold/fleetfold/k8sbridge.haste="+haste, "../cmd/fleetfold"))
		shared.binary = path
	}
	return shared.binary
}
