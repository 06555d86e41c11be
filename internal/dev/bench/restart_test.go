//go:build e2e && linux

package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// holdAndRestart runs up on a real API server that has the fleet: on a copy of the store, and on a new one.
func (h *history) holdAndRestart(b *testing.B) {
	hub := testhub.Start(b, b.TempDir())
	defer hub.Stop()
	hub.KillAPIServer()
	ended, unchanged := h.fleet.Now, h.fleet.Member(0)
	h.fleet.Now = time.Now().UTC()
	seed(b, hub, h.fleet.Objects())
	hub.StartAPIServer(b)
	for _, kind := range []events.Kind{events.KindClusterResourceBinding, events.KindPolicy} {
		// This is answered once the API server has filled its cache, which is no part of a restart of ours.
		for err := errors.ErrUnsupported; err != nil; time.Sleep(time.Second) {
			_, err = hub.Client(kind).List(b.Context(), metav1.ListOptions{ResourceVersion: "0", LabelSelector: "none"})
		}
	}
	h.beatHearts(b, hub)
	defer background(b, func(ctx context.Context) error {
		for wait.For(ctx, time.Minute) == nil {
			h.beatHearts(b, hub)
		}
		return nil
	})()
	start := func(b *testing.B, data string, flags ...string) (_ *service, began time.Time) {
		args := []string{"up", "--kubeconfig", hub.Kubeconfig(b, ""), fmt.Sprint("--omit-candidates=", h.omitsCandidates)}
		return serve(b, data, append(args, flags...)...), time.Now()
	}
	settle := func(b *testing.B, up *service, began time.Time) {
		up.awaitDecided(b)
		atMost(b, "the hub listed and decided on", time.Since(began).Seconds(), 120, "s")
		note(b, "CPU of up by then", up.CPU(b).Seconds(), "s")
		h.awaitOverview(b, up)
		atMost(b, "peak memory by then", float64(up.PeakMemory(b))/mebibyte, 750, "MiB")
	}
	killAndRestart := func(b *testing.B, killed *service, data string) {
		killed.Kill()
		up, began := start(b, data)
		h.awaitOverview(b, up)
		atMost(b, "after kill -9, the page's overview", time.Since(began).Seconds(), 15, "s")
		up.awaitFactAfter(b, began)
		atMost(b, "after kill -9, recording again", time.Since(began).Seconds(), 15, "s")
		up.Interrupt(b)
	}
	b.Run("bare", func(b *testing.B) { note(b, "a bare listing", bareListing(b, hub), "s") })
	b.Run("restart", func(b *testing.B) {
		data := b.TempDir()
		logtest.Check(b, os.CopyFS(data, os.DirFS(h.data)))
		// No bridge wrote the log, so an import leaves the checkpoint that one would have.
		one := fleetfold(b, "import", "-", "--data", data, "--at", ended.Format(time.RFC3339Nano))
		one.Stdin = bytes.NewReader(unchanged.JSON)
		note(b, "importing one object without a checkpoint", measure(b, one).seconds, "s")

		up, began := start(b, data)
		h.awaitOverview(b, up)
		atMost(b, "after a clean stop, the page's overview", time.Since(began).Seconds(), 10, "s")
		settle(b, up, began)
		killAndRestart(b, up, data)
		if h.segments != "" {
			up, began = start(b, data, "--archive-to", h.segments, "--keep", "1h")
			h.sealWhileUp(b, up, began)
		}
	})
	b.Run("new", func(b *testing.B) {
		data := b.TempDir()
		up, began := start(b, data)
		settle(b, up, began)
		// The server keeps its index of each block that it has read for two minutes.
		time.Sleep(3 * time.Minute / time.Duration(*shrink))
		atMost(b, "memory three minutes later", float64(up.Memory(b))/mebibyte, 500, "MiB")
		killAndRestart(b, up, data)
	})
}

func (h *history) awaitOverview(b *testing.B, up *service) {
	var overview struct {
		Behind int `json:"behind"`
		Totals struct {
			Placements int `json:"placements"`
			Policies   int `json:"policies"`
		} `json:"totals"`
	}
	for ; ; time.Sleep(20 * time.Millisecond) {
		overview.Behind = 0
		switch {
		case !up.get(b, "/api/v1/hubs/default/overview", &overview):
		case overview.Totals.Placements == h.fleet.Placements && overview.Totals.Policies == h.fleet.Policies:
			return
		case overview.Behind == 0:
			b.Fatalf("the overview has %+v, and the fleet is %+v", overview.Totals, h.fleet.Shape)
		}
	}
}

func (h *history) beatHearts(b *testing.B, hub *testhub.Hub) {
	h.fleet.Now = time.Now().UTC()
	members := make([]load.Object, h.fleet.Members)
	for i := range members {
		members[i] = h.fleet.Member(i)
	}
	seed(b, hub, slices.Values(members))
}

// awaitFactAfter asks the fact stream alone, since a status also waits for whoever reads the decisions.
func (s *service) awaitFactAfter(b *testing.B, began time.Time) {
	hub, disconnect := s.hub(b)
	defer disconnect()
	log := logtest.Must(hub.Log(b.Context()))(b)
	for !logtest.Must(log.Head(b.Context()))(b).Time.After(began) {
		time.Sleep(50 * time.Millisecond)
	}
}
