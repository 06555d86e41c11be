//go:build e2e && linux

package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// repeats is how often a question is timed at each point. The median counts.
const repeats = 3

// cpuRepeats is how often one is run for its mean processor time. A running process's is counted in steps of 10 ms.
const cpuRepeats = 20

// historySpan is how many facts a history covers. That of a whole log has ever more rows to print.
const historySpan = 500_000

// ask times commands and requests while another process serves the store and its index, as up would. It
// returns the processor time that both take for the questions whose cost must not grow with the log.
func (h *history) ask(b *testing.B) map[string]float64 {
	note(b, "opening the store, if no process has", measure(b, fleetfold(b, "status", "--data", h.data)).seconds, "s")
	s := serve(b, h.data, "serve")
	defer s.Interrupt(b)
	logtest.Eventually(b, "the page answers", func() bool { return s.get(b, hubRoute+"/overview", nil) })
	awaitIdle(b, s.Process)
	command := func(args ...string) float64 {
		return measure(b, fleetfold(b, append(args, "--data", h.data)...)).seconds
	}
	// The points lie after the first listing, which takes half of the shorter log.
	points := []int{h.facts * 6 / 10, h.facts * 8 / 10, h.facts}
	slowest := func(ask func(at int) float64) (worst float64) {
		for _, point := range points {
			var times []float64
			for i := range repeats {
				times = append(times, ask(point-i))
			}
			slices.Sort(times)
			worst = max(worst, times[repeats/2])
		}
		return worst * 1000
	}
	placement, policy := load.PlacementName(0), load.PolicyName(0)
	for _, args := range [][]string{
		{"get", "placements", placement, "--at"},
		{"get", "policies", policy, "--at"},
		{"explain", "placement", placement, "--at"},
		{"explain", "policy", policy, "--at"},
		{"explain", "policy", policy, "--cluster", "site-00001", "--at"},
		{"history", "placements", placement, "--cluster", "member-00010", "--to"},
		{"history", "--cluster", "site-00001", "--to"},
		{"history", "placements", placement, "--to"},
		{"history", "policies", policy, "--to"},
	} {
		atMost(b, strings.Join(args, " "), slowest(func(at int) float64 {
			if args[0] == "history" {
				return command(append(args, strconv.Itoa(at), fmt.Sprint("--from=", max(at-historySpan, 1)))...)
			}
			return command(append(args, strconv.Itoa(at))...)
		}), 200, "ms")
	}
	note(b, "the whole history of a placement", 1000*command("history", "placements", placement), "ms")
	note(b, "the whole history of a policy", 1000*command("history", "policies", policy), "ms")
	for _, route := range []string{"/overview?at=", "/state?at=", "/state?cluster=member-00010&at=", "/decisions?order=newest&to="} {
		atMost(b, "GET "+route, slowest(func(at int) float64 { return s.time(b, route+strconv.Itoa(at)) }), 200, "ms")
	}
	atMost(b, "the whole fleet in the past, as JSON", slowest(func(at int) float64 { return command("get", "-o", "json", fmt.Sprint("--at=", at)) })/1000, 5, "s")
	s.crowd(b, points[0])

	costs := map[string]float64{}
	for name, args := range map[string][]string{
		"explain policy":                {"explain", "policy", policy},
		"explain placement":             {"explain", "placement", placement},
		"compliance of the last 100":    {"report", "compliance", "-o", "csv", fmt.Sprint("--from=", h.facts-100)},
		"the evictions of the last 100": {"report", "evictions", fmt.Sprint("--from=", h.facts-100)},
	} {
		awaitIdle(b, s.Process)
		before := s.CPU(b)
		for range cpuRepeats {
			costs[name] += measure(b, fleetfold(b, append(args, "--data", h.data)...)).cpuSeconds / cpuRepeats
		}
		costs[name] += (s.CPU(b) - before).Seconds() / cpuRepeats
		note(b, name+", processor time", costs[name], "s")
	}
	return costs
}

const hubRoute = "/api/v1/hubs/default"

// time returns the seconds that a request takes, which must succeed.
func (s *service) time(b *testing.B, route string) float64 {
	began := time.Now()
	if !s.get(b, hubRoute+route, nil) {
		b.Fatalf("%s has no answer", route)
	}
	return time.Since(began).Seconds()
}

// crowd asks for the present again and again, while each of many clients asks for a moment of its own.
func (s *service) crowd(b *testing.B, from int) {
	const clients = 50
	var answered, ended atomic.Int64
	for i := range clients {
		go func() {
			defer ended.Add(1)
			if s.get(b, fmt.Sprint(hubRoute, "/overview?at=", from+i*100), nil) {
				answered.Add(1)
			}
		}()
	}
	var times []float64
	for ended.Load() < clients {
		times = append(times, s.time(b, "/overview")*1000)
	}
	slices.Sort(times)
	atLeast(b, "of 50 clients asking about the past, answered", float64(answered.Load()), clients, "")
	atMost(b, "the present's overview meanwhile, the median", times[len(times)/2], 200, "ms")
	note(b, "the present's overview meanwhile, the slowest", times[len(times)-1], "ms")
}

// BenchmarkExplain measures the memory of a command that opens the store itself, on ever longer logs of a small fleet.
func BenchmarkExplain(b *testing.B) {
	shape := load.Large
	shape.Placements, shape.Managed = 5, 10
	for _, facts := range []int{3_000, 30_000, 90_000} {
		h := newHistory(b, b.TempDir(), shape, facts, false)
		used := measure(b, fleetfold(b, "explain", "placement", load.PlacementName(0), "--data", h.data))
		atMost(b, fmt.Sprint("explain placement, at ", facts, " facts"), used.peakMiB, 200, "MiB")
	}
}
