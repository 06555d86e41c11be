package eventlog_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/seeded"
)

const (
	indexStream   = "fleetfold_default_index"
	indexedLength = 100
	segment       = 30
)

// indexed stores decisions that take turns among a few keys, and indexes all but the last ten.
func indexed(t *testing.T, s *Server, origin events.Origin) *eventlog.Decisions {
	t.Helper()
	changes := make([]events.Change, indexedLength)
	for i := range changes {
		key := events.Key{Entity: events.EntityPlacement, Namespace: []string{"", "shop"}[i%2], Name: fmt.Sprint("p", i%5)}
		if i%3 == 0 {
			key.Entity, key.Cluster = events.EntityPlacementCluster, fmt.Sprint("c", i%4)
		}
		changes[i] = events.NewChange(key, nil, &events.Placement{Fault: fmt.Sprint(origin.Fact, "/", i)})
	}
	s.Decide(t, origin, changes...)
	return Must(s.Hub.Decisions(t.Context(), origin.Projection))(t)
}

func expectFound(t *testing.T, stream *eventlog.Decisions, after, through uint64, filter events.Filter) {
	t.Helper()
	subjects, _ := filter.Subjects(events.ProjectionPlacement)
	got, want := Collect(t, stream.Find(t.Context(), after, through, subjects...)), Collect(t, stream.Read(t.Context(), after, through, subjects...))
	if !slices.EqualFunc(got, want, func(a, b eventlog.StoredDecision) bool { return a.Sequence == b.Sequence && a.Equal(b.Decision) }) {
		t.Fatalf("%+v after %d through %d:\n got %v\nwant %v", filter, after, through, got, want)
	}
}

func TestFindGivesWhatReadDoes(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	Check(t, stream.Index(t.Context(), segment))
	seeded.Check(t, func(rt *rapid.T) {
		pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(rt, "value") }
		filter := events.Filter{Name: pick("p0", "p3", "none", ""), Namespace: pick("", "shop"), Cluster: pick("", "", "c1")}
		through := rapid.Uint64Range(0, indexedLength).Draw(rt, "through")
		expectFound(t, stream, rapid.Uint64Range(0, through).Draw(rt, "after"), through, filter)
	})
}

func TestFindTakesIndexedDecisionsFromTheIndex(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	Check(t, stream.Index(t.Context(), segment))
	Check(t, Must(s.JetStream.Stream(t.Context(), placementStream))(t).Purge(t.Context(), jetstream.WithPurgeSequence(3*segment)))
	subjects, _ := events.Filter{Name: "p0"}.Subjects(events.ProjectionPlacement)
	if found := Collect(t, stream.Find(t.Context(), 0, indexedLength, subjects...)); len(found) != indexedLength/5 {
		t.Errorf("found %d decisions", len(found))
	}
}

func TestAnIndexWithHolesCostsOnlyTime(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	Check(t, stream.Index(t.Context(), segment))
	index := Must(s.JetStream.Stream(t.Context(), indexStream))(t)
	// Each cut leaves a part of a segment's bundles.
	for cut := uint64(100); cut < index.CachedInfo().State.LastSeq; cut += 200 {
		Check(t, index.Purge(t.Context(), jetstream.WithPurgeSequence(cut)))
		for i := range 5 {
			expectFound(t, stream, 0, indexedLength, events.Filter{Name: fmt.Sprint("p", i)})
		}
	}
}

func TestTheIndexOfAnEarlierStreamIsNotUsed(t *testing.T) {
	s := start(t)
	Check(t, indexed(t, s, origin).Index(t.Context(), segment))
	Check(t, s.JetStream.DeleteStream(t.Context(), placementStream))
	// A log that was restored from a backup goes on differently, under the same identity and epoch.
	diverged := origin
	diverged.Fact++
	stream := indexed(t, s, diverged)
	expectFound(t, stream, 0, indexedLength, events.Filter{Name: "p0"})
	Check(t, stream.Index(t.Context(), segment+1))
	expectFound(t, stream, 0, indexedLength, events.Filter{Name: "p0"})
}
