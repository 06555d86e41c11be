//go:build e2e && linux

package bench

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/bench/load"
	"github.com/fleetfold/fleetfold/internal/embedded"
	"github.com/fleetfold/fleetfold/internal/logtest"
)

var (
	logLength = flag.Int("facts", 5_000_000, "the length of the large fleet's log")
	keep      = flag.String("keep", "", "a folder in which to leave the large fleet's stores, for profiling and for the next run")
)

// sameMemory is the ratio up to which two peaks count as the same.
const sameMemory = 1.1

// A history is the large fleet, and a store of its past.
type history struct {
	fleet *load.Fleet
	data  string
	facts int
}

// BenchmarkLarge measures a long log of the largest fleet, beside a tenth of that log.
func BenchmarkLarge(b *testing.B) {
	folder := *keep
	if folder == "" {
		folder = b.TempDir()
	}
	short, long := newHistory(b, folder, scaled(*logLength/10)), newHistory(b, folder, scaled(*logLength))
	b.Run("disk", func(b *testing.B) {
		perChange := func(part string) float64 {
			return (diskUse(b, long.data, part) - diskUse(b, short.data, part)) / float64(long.facts-short.facts)
		}
		note(b, "facts, for a change", perChange("_facts"), "B")
		note(b, "snapshots, for a change", perChange("_snapshots"), "B")
		atMost(b, "all, for a change", perChange(""), 1000, "B")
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
	b.Run("questions/tenth", short.ask)
	b.Run("questions/whole", long.ask)
	b.Run("up", long.holdAndRestart)
	b.Run("served", func(b *testing.B) {
		tenth, whole := short.replayServed(b), long.replayServed(b)
		note(b, "replay of a tenth, peak memory", tenth.peakMiB, "MiB")
		atMost(b, "replay of the whole, peak memory", whole.peakMiB, sameMemory*tenth.peakMiB, "MiB")
	})
}

func newHistory(b *testing.B, folder string, facts int) *history {
	shape := load.Large
	shape.Placements, shape.Managed = scaled(shape.Placements), scaled(shape.Managed)
	h := &history{fleet: load.New(shape, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)), data: fmt.Sprintf("%s/%d", folder, facts), facts: facts}
	h.fleet.Trimmed = true
	if embedded.Exists(h.data) {
		h.play(func() (none load.Object) { h.fleet.Skip(); return none }, func(events.Body) {})
	} else {
		server := logtest.Open(b, h.data, eventlog.Options{})
		appender := logtest.Must(server.Hub.Appender(b.Context()))(b)
		h.play(h.fleet.Change, func(body events.Body) {
			if logtest.Must(appender.Add(h.fleet.Now, body))(b); appender.Pending() == 1000 {
				logtest.Check(b, appender.Flush(b.Context()))
			}
		})
		logtest.Check(b, appender.Flush(b.Context()))
		server.Folder.Close()
	}
	measure(b, fleetfold(b, "worker", "--once", "--data", h.data))
	return h
}

// play passes on every fact but the one that opens the log.
func (h *history) play(change func() load.Object, take func(events.Body)) {
	count := 1
	for body := range record(h.fleet, change) {
		if take(body); count+1 == h.facts {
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

// ask times commands while another process serves the store, as up would.
func (h *history) ask(b *testing.B) {
	note(b, "opening the store, if no process has", measure(b, fleetfold(b, "status", "--data", h.data)).seconds, "s")
	server := logtest.Open(b, h.data, eventlog.Options{})
	defer server.Folder.Close()
	slowest := func(commands ...[]string) (seconds float64) {
		for _, args := range commands {
			seconds = max(seconds, measure(b, fleetfold(b, append(args, "--data", h.data)...)).seconds)
		}
		return seconds
	}
	placement, policy := load.PlacementName(0), load.PolicyName(0)
	atMost(b, "history of a binding or a replica", slowest(
		[]string{"history", "placements", placement, "--cluster", "member-00010"},
		[]string{"history", "policies", policy, "--cluster", "site-00001"},
	), 0.5, "s")
	atMost(b, "history of a placement", slowest([]string{"history", "placements", placement}), 0.5, "s")
	note(b, "history of a policy on all its clusters", slowest([]string{"history", "policies", policy}), "s")

	// The points that cost the most are those just before a snapshot.
	var kept []uint64
	for _, snapshot := range logtest.Must(server.Hub.Snapshots(b.Context()))(b) {
		if !snapshot.Interim {
			kept = append(kept, snapshot.Sequence)
		}
	}
	if len(kept) == 0 {
		b.Fatal("the log is too short to have a snapshot")
	}
	var one, all [][]string
	for _, sequence := range slices.Compact([]uint64{kept[0], kept[len(kept)/3]}) {
		at := fmt.Sprint("--at=", sequence-1)
		one, all = append(one, []string{"get", "placements", placement, at}, []string{"get", "policies", policy, at}), append(all, []string{"get", at, "-o", "json"})
	}
	atMost(b, "a placement or a policy --at the worst point", slowest(one...), 3, "s")
	atMost(b, "the whole fleet --at the worst point, as JSON", slowest(all...), 15, "s")
}
