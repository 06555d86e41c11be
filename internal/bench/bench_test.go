//go:build e2e && linux

// Package bench measures the real binary against its targets. docs/performance.md has the method.
package bench

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"text/tabwriter"

	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/testhub"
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
	m.Run()
	printFigures()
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

// A figure is one measurement. Its target is empty if it only explains another.
type figure struct{ benchmark, what, value, target, verdict string }

var figures []figure

// note adds a figure that has no target of its own.
func note(b *testing.B, what string, value float64, unit string) {
	figures = append(figures, figure{benchmark: b.Name(), what: what, value: quantity(value, unit)})
}

// atMost adds a figure with its target. A miss is reported and fails nothing, since it may be the machine's.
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
	figures = append(figures, figure{b.Name(), what, value, target, verdict})
}

func quantity(value float64, unit string) string {
	if value >= 100 {
		return fmt.Sprintf("%.0f %s", value, unit)
	}
	return fmt.Sprintf("%.3g %s", value, unit)
}

func printFigures() {
	w := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	for i, f := range figures {
		if i == 0 || f.benchmark != figures[i-1].benchmark {
			fmt.Fprintf(w, "\n%s\n", f.benchmark)
		}
		fmt.Fprintf(w, "  %s\t%s\t%s\t%s\n", f.what, f.value, f.target, f.verdict)
	}
	_ = w.Flush() // There is nowhere else to report to.
}
