//go:build e2e && linux

package bench

import (
	"bufio"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// mediumFleet has 10 placements and 10 policies on each of 1,000 clusters.
func mediumFleet() *load.Fleet {
	clusters := scaled(1000)
	shape := load.Shape{Members: clusters, Placements: 10, Spread: clusters, Managed: clusters, Policies: 10}
	return load.New(shape, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC))
}

// recording writes a file of watch events, and returns its path.
func recording(b *testing.B, fleet *load.Fleet, watch func(event func(string, load.Object))) string {
	file := logtest.Must(os.Create(filepath.Join(b.TempDir(), "watch.jsonl")))(b)
	w := bufio.NewWriter(file)
	watch(func(eventType string, object load.Object) { logtest.Must(w.Write(fleet.Event(eventType, object)))(b) })
	logtest.Check(b, w.Flush())
	logtest.Check(b, file.Close())
	return file.Name()
}

// BenchmarkImport times a recording from its file to its stored decisions, beside bare batches. It then weighs one ten times as long.
func BenchmarkImport(b *testing.B) {
	changes := scaled(100_000)
	run := func(b *testing.B, changes int) (took cost, data string) {
		fleet, data := mediumFleet(), b.TempDir()
		file := recording(b, fleet, func(event func(string, load.Object)) {
			for object := range fleet.Objects() {
				event("ADDED", object)
			}
			for range changes {
				fleet.Now = fleet.Now.Add(time.Millisecond)
				event("MODIFIED", fleet.Change())
			}
		})
		took = measure(b, fleetfold(b, "import", file, "--data", data))
		note(b, "import, CPU", took.cpuSeconds, "s")
		note(b, "import, peak memory", took.peakMiB, "MiB")
		return took, data
	}
	b.Run("usual", func(b *testing.B) {
		imported, data := run(b, changes)
		messages, bare := bareWrite(b, data)
		note(b, "facts and decisions", float64(messages), "")
		note(b, "bare batches", float64(messages)/bare, "a second")
		note(b, "import", float64(messages)/imported.seconds, "a second")
		atLeast(b, "import against bare batches", bare/imported.seconds, 0.6, "times")
	})
	b.Run("tenfold", func(b *testing.B) {
		imported, _ := run(b, 10*changes)
		note(b, "import", imported.seconds, "s")
	})
}

// BenchmarkIdle weighs a day on which the clusters do nothing but report in.
func BenchmarkIdle(b *testing.B) {
	const (
		days = 2
		// heartbeat is as long as keeps a cluster alive. More of them would add no fact.
		heartbeat = 4 * time.Minute
	)
	fleet, data := mediumFleet(), b.TempDir()
	idle := func(listed bool) string {
		return recording(b, fleet, func(event func(string, load.Object)) {
			for object := range fleet.Objects() {
				if !listed {
					event("ADDED", object)
				}
			}
			for i := range int(24*time.Hour/heartbeat) * fleet.Members {
				fleet.Now = fleet.Now.Add(heartbeat / time.Duration(fleet.Members))
				event("MODIFIED", fleet.Member(i%fleet.Members))
			}
		})
	}
	measure(b, fleetfold(b, "import", idle(false), "--data", data))
	before := diskUse(b, data, "")
	for range days {
		measure(b, fleetfold(b, "import", idle(true), "--data", data))
	}
	atMost(b, "disk for a day", (diskUse(b, data, "")-before)/days/1e6, 20, "MB")
}
