package compose_test

import (
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestTheBuildContextHasEveryPackage(t *testing.T) {
	rules := strings.Fields(string(logtest.Must(os.ReadFile("../../.dockerignore"))(t)))
	packages := logtest.Must(exec.CommandContext(t.Context(), "go", "list", "-deps", "../../cmd/fleetfold", "../../examples/alerts").Output())(t)
	for _, path := range strings.Fields(string(packages)) {
		inside, ours := strings.CutPrefix(path, "github.com/fleetfold/fleetfold/")
		if folder, _, _ := strings.Cut(inside, "/"); ours && !slices.Contains(rules, "!"+folder) {
			t.Errorf(".dockerignore leaves out %s", inside)
		}
	}
}
