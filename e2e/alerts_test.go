//go:build e2e

package e2e

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

func TestAlertsFire(t *testing.T) {
	promtool := testhub.Program(t, "promtool", "prometheus")
	testhub.Output(t, exec.CommandContext(t.Context(), promtool, "test", "rules", "../deploy/prometheus/alerts_test.yaml"))

	// Another test holds that page to the metrics that are served.
	served := string(logtest.Must(os.ReadFile("../docs/metrics.md"))(t))
	for _, name := range regexp.MustCompile(`fleetfold_\w+`).FindAllString(string(logtest.Must(os.ReadFile("../deploy/prometheus/alerts.yaml"))(t)), -1) {
		if !strings.Contains(served, "| `"+name+"` |") {
			t.Errorf("an alert reads %s, which is no metric", name)
		}
	}
}
