package load_test

import (
	"bytes"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/projector"
)

// play returns a small fleet, and then some changes to it.
func play(trimmed bool) (objects []load.Object, recording []byte) {
	fleet := load.New(load.Shape{Members: 6, Placements: 4, Spread: 3, Managed: 5, Policies: 2}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
	fleet.Trimmed = trimmed
	objects = slices.Collect(fleet.Objects())
	for range 200 {
		objects = append(objects, fleet.Change())
	}
	for _, object := range objects {
		recording = append(recording, fleet.Event("MODIFIED", object)...)
	}
	return objects, recording
}

// The benchmarks write a long log without the importer, and expect a decision of each change.
func TestTheObjectsAreThoseThatABridgeRecordsAndTheRulesRead(t *testing.T) {
	_, recording := play(false)
	want, _ := play(true)
	s, fold := logtest.StartUnsynced(t), projector.New()
	simtest.Record(t, s.Hub, recording)
	for _, fact := range s.Facts(t) {
		fold.Apply(logtest.Must(projector.Parse(fact))(t))
		change, isObject := logtest.Must(fact.Body())(t).(events.ObjectChange)
		if !isObject {
			continue
		}
		object := want[0]
		want = want[1:]
		if !bytes.Equal(change.Object, object.JSON) {
			t.Fatalf(" got %s\nwant %s", change.Object, object.JSON)
		}
		key, healthy := events.Key{Entity: events.EntityPlacementCluster, Name: object.Owner, Cluster: object.Cluster}, string(events.PhaseAvailable)
		if object.Kind == events.KindPolicy {
			key.Entity, key.Namespace, healthy = events.EntityPolicyCluster, load.PolicyNamespace, string(events.Compliant)
		}
		if value := fold.View().Get(key); object.Owner != "" && (value == nil || (value.State() == healthy) != object.Healthy) {
			t.Fatalf("%s is %v after %s", key, value, object.JSON)
		}
	}
	if len(want) > 0 {
		t.Errorf("%d objects were not recorded", len(want))
	}
}
