//go:build e2e && linux

// Package bench measures the real binary against its targets. docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/internal/dev/browsertest"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

var (
	binaryPath = flag.String("fleetfold", "", "the binary to measure (default one built from this checkout)")
	shrink     = flag.Int("shrink", 1, "divide the fleets and the logs by this, to try the benchmarks out")
)

func scaled(size int) int { return max(size / *shrink, 1) }

// scratch holds what several benchmarks share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "fleetfold-bench-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(scratch)
	defer browsertest.Stop()
	m.Run()
}

var build sync.Once

// fleetfold returns a command of the binary.
func fleetfold(b *testing.B, args ...string) *exec.Cmd {
	b.Helper()
	build.Do(func() {
		if *binaryPath == "" {
			*binaryPath = filepath.Join(scratch, "fleetfold")
			testhub.Output(b, exec.CommandContext(b.Context(), "go", "build", "-o", *binaryPath, "github.com/fleetfold/fleetfold/cmd/fleetfold"))
		}
	})
	return exec.CommandContext(b.Context(), logtest.Must(exec.LookPath(*binaryPath))(b), args...)
}

// note reports a figure that has no target of its own.
func note(b *testing.B, what string, value float64, unit string) {
	show(b, what, quantity(value, unit), "")
}

// atMost reports a figure with its target. A miss is reported and fails nothing, since it may be the machine's.
func atMost(b *testing.B, what string, value, target float64, unit string) {
	judge(b, what, quantity(value, unit), "≤ "+quantity(target, unit), value <= target)
}

func atLeast(b *testing.B, what string, value, target float64, unit string) {
	judge(b, what, quantity(value, unit), "≥ "+quantity(target, unit), value >= target)
}

func judge(b *testing.B, what, value, target string, met bool) {
	verdict := "MISSED"
	if met {
		verdict = "met"
	}
	show(b, what, value, target+": "+verdict)
}

func quantity(value float64, unit string) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	return fmt.Sprintf("%.3g %s", value, unit)
}

// show prints a figure at once, since a whole run takes long.
func show(b *testing.B, what, value, target string) {
	fmt.Printf("%-24s %-58s %-16s %s\n", strings.TrimPrefix(b.Name(), "Benchmark"), what, value, target)
}
