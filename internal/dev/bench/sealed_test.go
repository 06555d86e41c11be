//go:build e2e && linux

package bench

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
	"github.com/fleetfold/fleetfold/replay"
)

var candidates = flag.Bool("candidates", false, "store a decision for each candidate in the log that is sealed")

// BenchmarkSealed seals a copy of the largest fleet's shorter log: first its listing, and then most of its changes.
func BenchmarkSealed(b *testing.B) {
	folder, shape := cmp.Or(*keep, b.TempDir()), load.Large
	shape.Placements, shape.Managed = scaled(shape.Placements), scaled(shape.Managed)
	whole := newHistory(b, folder, shape, scaled(*logLength/10), !*candidates)
	sealed := &history{fleet: whole.fleet, data: whole.data + "-sealed", facts: whole.facts, omitsCandidates: whole.omitsCandidates}
	sealed.segments = whole.data + "-segments"
	logtest.Check(b, cmp.Or(os.RemoveAll(sealed.data), os.RemoveAll(sealed.segments), os.CopyFS(sealed.data, os.DirFS(whole.data))))
	span := whole.fleet.Now.Sub(recordingStart)

	listing, _ := sealed.seal(b, span*3/4)
	changes, took := sealed.seal(b, span/8)
	facts := float64(changes.Sealed.Through.Sequence - listing.Sealed.Through.Sequence)
	note(b, fmt.Sprintf("sealing %.0f changes", facts), took.seconds, "s")
	note(b, "its peak memory", took.peakMiB, "MiB")
	atMost(b, "sealed bytes for a change", float64(changes.Sealed.Bytes-listing.Sealed.Bytes)/facts, 150, "B")
	note(b, "building the index again", measure(b, fleetfold(b, "get", "evictions", "--data", sealed.data)).seconds, "s")
	for _, h := range []*history{whole, sealed} {
		note(b, "the folder "+filepath.Base(h.data), diskUse(b, h.data, "")/1e6, "MB")
		note(b, "of which the index", diskUse(b, h.data, "/index")/1e6, "MB")
	}

	b.Run("replay", func(b *testing.B) {
		bare, through := bareRead(b, whole.data), fmt.Sprint(changes.Sealed.Through.Sequence-1)
		bare *= float64(changes.Sealed.Through.Sequence) / float64(whole.facts)
		fromStream, fromSegments := measure(b, fleetfold(b, "replay", "--at", through, "--data", whole.data)), measure(b, fleetfold(b, "replay", "--at", through, "--data", sealed.data))
		atLeast(b, "from the stream, against the bare read", bare/fromStream.seconds, 0.5, "times")
		atLeast(b, "from segments, against the bare read", bare/fromSegments.seconds, 1, "times")
		atMost(b, "from the stream, peak memory", fromStream.peakMiB, 800, "MiB")
		atMost(b, "from segments, peak memory", fromSegments.peakMiB, 800, "MiB")
	})
	b.Run("questions", func(b *testing.B) {
		sealed.askSealed(b, fmt.Sprint((listing.Sealed.Through.Sequence+changes.Sealed.Through.Sequence)/2))
	})
	b.Run("up", sealed.holdAndRestart)
}

func (h *history) seal(b *testing.B, keep time.Duration) (status replay.HubStatus, took cost) {
	took = measure(b, fleetfold(b, "seal", "--data", h.data, "--archive-to", h.segments, "--keep", keep.String()))
	var store struct {
		Hubs []replay.HubStatus `json:"hubs"`
	}
	logtest.Check(b, json.Unmarshal([]byte(testhub.Output(b, fleetfold(b, "status", "--data", h.data, "-o", "json"))), &store))
	return store.Hubs[0], took
}

// askSealed times commands while another process has the store and its index.
func (h *history) askSealed(b *testing.B, fact string) {
	server := serve(b, h.data, "serve")
	h.awaitOverview(b, server)
	awaitIdle(b, server.Process)
	placement := load.PlacementName(0)
	for _, question := range [][]string{
		{"get", "placements", placement},
		{"get", "placements", placement, "--at", fact},
		{"explain", "placement", placement},
		{"explain", "placement", placement, "--at", fact},
		{"history", "placements", placement},
		{"get", "clusters", placement},
	} {
		note(b, fmt.Sprint(question), measure(b, fleetfold(b, append(question, "--data", h.data)...)).seconds, "s")
	}
}

// sealWhileUp has up seal all that is older than its start, and asks for the overview meanwhile.
func (h *history) sealWhileUp(b *testing.B, up *service, began time.Time) {
	h.awaitOverview(b, up)
	hub, disconnect := up.hub(b)
	defer disconnect()
	log := logtest.Must(hub.Log(b.Context()))(b)
	var slowest time.Duration
	for done := false; !done; time.Sleep(time.Second) {
		asked := time.Now()
		h.awaitOverview(b, up)
		slowest = max(slowest, time.Since(asked))
		done = logtest.Must(log.Sealed(b.Context()))(b).Through.Sequence >= uint64(h.facts) && //nolint:gosec // A count is not negative.
			logtest.Must(hub.Holder(b.Context(), eventlog.RolePrune))(b) == nil
	}
	note(b, "the rest of the log sealed, and the hub listed again", time.Since(began).Seconds(), "s")
	note(b, "the overview meanwhile, at its slowest", slowest.Seconds(), "s")
	note(b, "peak memory by then", float64(up.PeakMemory(b))/mebibyte, "MiB")
}
