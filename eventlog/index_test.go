package eventlog_test

import (
	"fmt"
	"maps"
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
	segment       = 3
	indexedEnd    = 99
)

// indexed stores decisions that take turns among a few keys.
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

func same(a, b eventlog.StoredDecision) bool { return a.Sequence == b.Sequence && a.Equal(b.Decision) }

func expectFound(t *testing.T, stream *eventlog.Decisions, after, through uint64, filter events.Filter) {
	t.Helper()
	subjects, _ := filter.Subjects(events.ProjectionPlacement)
	got, want := Collect(t, stream.Find(t.Context(), after, through, subjects...)), Collect(t, stream.Read(t.Context(), after, through, subjects...))
	if !slices.EqualFunc(got, want, same) {
		t.Fatalf("%+v after %d through %d:\n got %v\nwant %v", filter, after, through, got, want)
	}
}

func TestFindGivesWhatReadDoes(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	if end := Must(stream.Index(t.Context(), segment))(t); end != indexedEnd {
		t.Fatalf("the index ends at %d", end)
	}
	seeded.Check(t, func(rt *rapid.T) {
		pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(rt, "value") }
		filter := events.Filter{Name: pick("p0", "p3", "none", ""), Namespace: pick("", "shop"), Cluster: pick("", "", "c1")}
		through := rapid.Uint64Range(0, indexedLength).Draw(rt, "through")
		expectFound(t, stream, rapid.Uint64Range(0, through).Draw(rt, "after"), through, filter)
	})
}

// expectInIndex removes the indexed decisions from the stream, and expects to find them all the same.
func expectInIndex(t *testing.T, s *Server, stream *eventlog.Decisions) {
	t.Helper()
	subjects, _ := events.Filter{Name: "p0"}.Subjects(events.ProjectionPlacement)
	want := Collect(t, stream.Read(t.Context(), 0, indexedLength, subjects...))
	Check(t, Must(s.JetStream.Stream(t.Context(), placementStream))(t).Purge(t.Context(), jetstream.WithPurgeSequence(indexedEnd)))
	if got := Collect(t, stream.Find(t.Context(), 0, indexedLength, subjects...)); len(got) != indexedLength/5 || !slices.EqualFunc(got, want, same) {
		t.Errorf("found %d decisions of %d", len(got), len(want))
	}
}

func TestMergedRunsReplaceTheirParts(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	Must(stream.Index(t.Context(), segment))(t)
	// The 33 segments are two runs of 16 and one of 1. The catalog has a subject too.
	if state := Must(s.JetStream.Stream(t.Context(), indexStream))(t).CachedInfo().State; state.NumSubjects != 4 || state.Msgs != 5+5+segment+1 {
		t.Errorf("the index has %d messages on %d subjects", state.Msgs, state.NumSubjects)
	}
	expectInIndex(t, s, stream)
}

func TestAShelfMaySpanManyMessages(t *testing.T) {
	s := start(t)
	changes := make([]events.Change, indexedLength)
	for i := range changes {
		changes[i] = placement(fmt.Sprint("p", i%5), fmt.Sprint(i))
	}
	large := noise(3 << 20)
	for i := range 6 {
		changes[15*i] = placement("p0", large[i<<19:(i+1)<<19])
	}
	s.Decide(t, origin, changes...)
	stream := Must(s.Hub.Decisions(t.Context(), origin.Projection))(t)
	Must(stream.Index(t.Context(), segment))(t)
	expectInIndex(t, s, stream)
}

func TestAnIndexWithHolesCostsOnlyTime(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	Must(stream.Index(t.Context(), segment))(t)
	index := Must(s.JetStream.Stream(t.Context(), indexStream))(t)
	state := Must(index.Info(t.Context(), jetstream.WithSubjectFilter(">")))(t).State
	for _, subject := range slices.Sorted(maps.Keys(state.Subjects)) {
		Check(t, index.Purge(t.Context(), jetstream.WithPurgeSubject(subject), jetstream.WithPurgeKeep(state.Subjects[subject]/2)))
		for i := range 5 {
			expectFound(t, stream, 0, indexedLength, events.Filter{Name: fmt.Sprint("p", i)})
		}
	}
}

func TestAnIndexThatCannotBeMergedIsMadeAgain(t *testing.T) {
	s := start(t)
	stream := indexed(t, s, origin)
	// The next segment is the fourth.
	Must(stream.Index(t.Context(), 30))(t)
	Check(t, Must(s.JetStream.Stream(t.Context(), indexStream))(t).Purge(t.Context(), jetstream.WithPurgeSequence(2)))
	_, err := stream.Index(t.Context(), segment)
	expectMessage(t, err, "a part of the index is missing or damaged")
	Must(stream.Index(t.Context(), segment))(t)
	expectInIndex(t, s, stream)
}

func TestTheIndexOfAnEarlierStreamIsNotUsed(t *testing.T) {
	s := start(t)
	Must(indexed(t, s, origin).Index(t.Context(), segment))(t)
	Check(t, s.JetStream.DeleteStream(t.Context(), placementStream))
	// A log that was restored from a backup goes on differently, under the same identity and epoch.
	diverged := origin
	diverged.Fact++
	stream := indexed(t, s, diverged)
	expectFound(t, stream, 0, indexedLength, events.Filter{Name: "p0"})
	Must(stream.Index(t.Context(), segment+1))(t)
	expectFound(t, stream, 0, indexedLength, events.Filter{Name: "p0"})
}
