//go:build e2e && linux

package bench

import (
	"context"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/bench/load"
	"github.com/fleetfold/fleetfold/internal/embedded"
	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/testhub"
)

var (
	logLength = flag.Int("facts", 5_000_000, "the length of the large fleet's log")
	keep      = flag.String("keep", "", "a folder in which to leave the large fleet's stores, for profiling and for the next run")
)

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
		atMost(b, "the whole, peak memory (a tenth more counts as the same)", whole.peakMiB, 1.1*tenth.peakMiB, "MiB")
	})
	b.Run("questions/tenth", short.ask)
	b.Run("questions/whole", long.ask)
	b.Run("up", long.holdAndRestart)
}

func newHistory(b *testing.B, folder string, facts int) *history {
	shape := load.Large
	shape.Placements, shape.Managed = scaled(shape.Placements), scaled(shape.Managed)
	h := &history{fleet: load.New(shape, time.Date(2026, time.January, 1, 0, 0, 0, 0, time.UTC)), data: fmt.Sprintf("%s/%d", folder, facts), facts: facts}
	h.fleet.Trimmed = true
	defer func() { h.fleet.Trimmed = false }()
	if embedded.Exists(h.data) {
		h.play(func(events.Body) {})
	} else {
		server := logtest.Open(b, h.data, eventlog.Options{})
		appender := logtest.Must(server.Hub.Appender(b.Context()))(b)
		h.play(func(body events.Body) {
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
func (h *history) play(take func(events.Body)) {
	count := 1
	for body := range record(h.fleet) {
		if take(body); count+1 == h.facts {
			return
		}
		count++
	}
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
			kept = append(kept, snapshot.Position.Sequence)
		}
	}
	var one, all [][]string
	for _, sequence := range slices.Compact([]uint64{kept[0], kept[len(kept)/3]}) {
		at := fmt.Sprint("--at=", sequence-1)
		one, all = append(one, []string{"get", "placements", placement, at}, []string{"get", "policies", policy, at}), append(all, []string{"get", at, "-o", "json"})
	}
	atMost(b, "a placement or a policy --at the worst point", slowest(one...), 3, "s")
	atMost(b, "the whole fleet --at the worst point, as JSON", slowest(all...), 15, "s")
}

// holdAndRestart runs up on a copy of the store, and on a real API server that has the fleet.
func (h *history) holdAndRestart(b *testing.B) {
	data, hub := b.TempDir(), testhub.Start(b, b.TempDir())
	defer hub.Stop()
	logtest.Check(b, os.CopyFS(data, os.DirFS(h.data)))
	hub.KillAPIServer()
	h.fleet.Now = time.Now().UTC()
	seed(b, hub, h.fleet.Objects())
	hub.StartAPIServer(b)
	defer background(b, func(ctx context.Context) error { return h.beatHearts(ctx, b, hub) })()

	var overview struct {
		Totals struct {
			Placements int `json:"placements"`
			Policies   int `json:"policies"`
		} `json:"totals"`
	}
	start := func(stop func(*service), how string) {
		began := time.Now()
		up := serve(b, data, "up", "--kubeconfig", hub.Kubeconfig(b, ""))
		logtest.Eventually(b, "up answers", func() bool { return up.get(b, "/api/v1/hubs/default/overview", &overview) })
		answered := time.Since(began)
		if overview.Totals.Placements != h.fleet.Placements || overview.Totals.Policies != h.fleet.Policies {
			b.Fatalf("the overview has %+v, and the fleet is %+v", overview.Totals, h.fleet.Shape)
		}
		up.awaitDecided(b)
		listed := time.Since(began)
		up.get(b, "/api/v1/hubs/default/overview", &overview)
		atMost(b, how+": the page's overview", answered.Seconds(), 10, "s")
		note(b, how+": the hub listed and decided on", listed.Seconds(), "s")
		atMost(b, how+": peak memory", float64(up.PeakMemory(b))/mebibyte, 1024, "MiB")
		stop(up)
	}
	start(func(up *service) { up.Kill() }, "after a clean stop")
	start(func(up *service) { up.Interrupt(b) }, "after kill -9")
}

func (h *history) beatHearts(ctx context.Context, b *testing.B, hub *testhub.Hub) error {
	for ticker := time.NewTicker(time.Minute); ; {
		select {
		case <-ctx.Done():
			return nil
		case now := <-ticker.C:
			h.fleet.Now = now.UTC()
			members := make([]load.Object, h.fleet.Members)
			for i := range members {
				members[i] = h.fleet.Member(i)
			}
			seed(b, hub, slices.Values(members))
		}
	}
}
