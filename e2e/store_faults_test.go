//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestAFullStoreStopsTheBridgeUntilThereIsRoom(t *testing.T) {
	r := newRig(t)
	r.worker()
	bridge := r.record("bridge", "--max-stream-bytes", "64Ki")
	r.hub.Put(t, rollout("shop", 60)...)
	r.awaitLog(bridge, "the store is full")
	if recorded := len(r.changes(bindings, 0)); recorded == 0 || recorded >= 2*60 {
		t.Fatalf("the full log holds %d facts about bindings", recorded)
	}

	js := logtest.Must(jetstream.New(r.conn))(t)
	config := logtest.Must(js.Stream(t.Context(), "fleetfold_default_facts"))(t).CachedInfo().Config
	config.MaxBytes = -1
	logtest.Must(js.UpdateStream(t.Context(), config))(t)
	r.awaitState(placementKey("shop"), "Available")
	if last := fmt.Sprint("added ", bindingName("shop", 59), " (inferred)"); !slices.Contains(r.changes(bindings, 0), last) {
		t.Errorf("the log lacks %q", last)
	}
	r.checkMatchesHub()
}

func TestTheBridgeOutlastsTheStoresServer(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	server := r.worker()
	r.hub.Put(t, rollout("shop", 2)...)
	bridge := r.record("bridge")
	r.awaitState(placementKey("shop"), "Available")

	server.Kill()
	r.hub.Remove(t, binding("shop", 0))
	r.start("worker")
	r.awaitState(placementKey("shop"), "Progressing")
	const lease = "hub.default.bridge"
	leases := logtest.Must(logtest.Must(jetstream.New(r.conn))(t).KeyValue(t.Context(), "fleetfold_leases"))(t)
	r.await("the bridge has its lease again", func() bool {
		_, err := leases.Get(t.Context(), lease)
		return err == nil
	})
	if log := bridge.Stderr.String(); strings.Contains(log, "recording stopped") || !slices.Contains(r.changes(bindings, 0), "deleted "+bindingName("shop", 0)) {
		t.Fatalf("the new server left a gap:\n%s", log)
	}

	logtest.Check(t, leases.Delete(t.Context(), lease))
	r.awaitLog(bridge, "the lease was lost")
	r.hub.Remove(t, binding("shop", 1))
	r.await("the bridge records again", func() bool {
		return slices.ContainsFunc(r.changes(bindings, 0), func(change string) bool { return strings.HasPrefix(change, "deleted "+bindingName("shop", 1)) })
	})
	r.awaitState(freshnessKey(events.ProjectionPlacement), "Fresh")
	r.checkMatchesHub()
}
