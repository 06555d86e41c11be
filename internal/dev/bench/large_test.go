//go:build e2e && linux

package bench

import (
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

var (
	logLength = flag.Int("facts", 5_000_000, "the length of the large fleet's log")
	keep      = flag.String("keep", "", "a folder in which to leave the large fleet's stores, for profiling and for the next run")
)

var recordingStart = time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)

// sameMemory is the ratio up to which two peaks count as the same.
const sameMemory = 1.1

// A history is the large fleet, and a store of its past.
type history struct {
	fleet *load.Fleet
	data  string
	facts int
	// omitsCandidates is its setting.
	omitsCandidates bool
	// segments is its archive, if it is sealed.
	segments string
}

// BenchmarkLarge measures a long log of the largest fleet, beside a tenth of that log.
func BenchmarkLarge(b *testing.B) {
	folder := *keep
	if folder == "" {
		folder = b.TempDir()
	}
	shape := load.Large
	shape.Placements, shape.Managed = scaled(shape.Placements), scaled(shape.Managed)
	short, long := newHistory(b, folder, shape, scaled(*logLength/10), false), newHistory(b, folder, shape, scaled(*logLength), false)
	b.Run("disk", func(b *testing.B) {
		perChange := func(part string) float64 {
			return (diskUse(b, long.data, part) - diskUse(b, short.data, part)) / float64(long.facts-short.facts)
		}
		note(b, "facts, for a change", perChange("_facts"), "B")
		note(b, "snapshots, for a change", perChange("_snapshots"), "B")
		note(b, "the index, for a change", perChange("/index"), "B")
		atMost(b, "all but the index, for a change", perChange("")-perChange("/index"), 1000, "B")
		note(b, "the whole store", diskUse(b, long.data, "")/1e9, "GB")
	})
	b.Run("replay", func(b *testing.B) {
		bare := bareRead(b, long.data)
		tenth, whole := measure(b, fleetfold(b, "replay", "--data", short.data)), measure(b, fleetfold(b, "replay", "--data", long.data))
		note(b, "bare ordered read", float64(long.facts)/bare, "a second")
		note(b, "replay", float64(long.facts)/whole.seconds, "a second")
		atLeast(b, "replay against the bare read", bare/whole.seconds, 0.5, "times")
		note(b, "a tenth of the log", tenth.seconds, "s")
		note(b, "the whole log", whole.seconds, "s")
		atMost(b, "the whole against a tenth", whole.seconds/tenth.seconds, 12, "times")
		note(b, "a tenth, peak memory", tenth.peakMiB, "MiB")
		atMost(b, "the whole, peak memory", whole.peakMiB, sameMemory*tenth.peakMiB, "MiB")
	})
	b.Run("questions", func(b *testing.B) {
		var tenth, whole map[string]float64
		b.Run("tenth", func(b *testing.B) { tenth = short.ask(b) })
		b.Run("whole", func(b *testing.B) { whole = long.ask(b) })
		for _, question := range slices.Sorted(maps.Keys(whole)) {
			atMost(b, question+", processor time against a tenth", whole[question]/tenth[question], 1.5, "times")
		}
	})
	b.Run("page", long.browse)
	b.Run("up", long.holdAndRestart)
	b.Run("served", func(b *testing.B) {
		tenth, whole := short.replayServed(b), long.replayServed(b)
		note(b, "replay of a tenth, peak memory", tenth.peakMiB, "MiB")
		atMost(b, "replay of the whole, peak memory", whole.peakMiB, sameMemory*tenth.peakMiB, "MiB")
	})
}

func newHistory(b *testing.B, folder string, shape load.Shape, facts int, omitsCandidates bool) *history {
	h := &history{fleet: load.New(shape, recordingStart), data: fmt.Sprintf("%s/%d", folder, facts), facts: facts, omitsCandidates: omitsCandidates}
	if omitsCandidates {
		h.data += "-lean"
	}
	h.fleet.Trimmed = true
	if embedded.Exists(h.data) {
		h.play(func() (none load.Object) { h.fleet.Skip(); return none }, func(events.Body) {})
	} else {
		server := logtest.Open(b, h.data, eventlog.Options{})
		appender := logtest.Must(server.Hub.Appender(b.Context()))(b)
		h.play(h.fleet.Change, func(body events.Body) {
			logtest.Must(appender.Add(h.fleet.Now, body))(b)
			if appender.Pending() == 1000 {
				logtest.Check(b, appender.Flush(b.Context()))
			}
		})
		logtest.Check(b, appender.Flush(b.Context()))
		server.Folder.Close()
	}
	measure(b, fleetfold(b, "worker", "--once", "--data", h.data))
	if _, err := os.Stat(filepath.Join(h.data, "index")); err != nil {
		built := measure(b, fleetfold(b, "get", "evictions", "--data", h.data))
		note(b, fmt.Sprint("indexing ", facts, " facts and their decisions"), built.seconds, "s")
		note(b, "its processor time", built.cpuSeconds, "s")
	}
	return h
}

// play passes on every fact but the one that opens the log.
func (h *history) play(change func() load.Object, take func(events.Body)) {
	count := 1
	for body := range record(h.fleet, change) {
		if settings, is := body.(events.Settings); is {
			settings.OmitCandidates = h.omitsCandidates
			body = settings
		}
		take(body)
		if count+1 == h.facts {
			return
		}
		count++
	}
}

// replayServed leaves the server to another process, so that the memory is the replay's own.
func (h *history) replayServed(b *testing.B) cost {
	defer logtest.Open(b, h.data, eventlog.Options{}).Folder.Close()
	return measure(b, fleetfold(b, "replay", "--data", h.data))
}
