package eventlog_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

func sequences(decisions []eventlog.StoredDecision) []uint64 {
	all := make([]uint64, len(decisions))
	for i, decision := range decisions {
		all[i] = decision.Sequence
	}
	return all
}

func TestDecisionReads(t *testing.T) {
	s := start(t)
	gone := events.NewChange(placement("b", "").Key, &events.Placement{}, nil)
	s.Decide(t, origin, placement("a", "first"), placement("b", ""), placement("c", ""), placement("a", "second"), gone)
	decisions, ctx := Must(s.Hub.Decisions(t.Context(), events.ProjectionPlacement))(t), t.Context()
	const a, c = "placement.placement._.a", "placement.*.*.c"
	for name, read := range map[string]struct {
		got  []eventlog.StoredDecision
		want []uint64
	}{
		"a range":          {Collect(t, decisions.Read(ctx, 1, 3)), []uint64{2, 3}},
		"an empty range":   {Collect(t, decisions.Read(ctx, 5, 5)), nil},
		"filtered":         {Collect(t, decisions.Read(ctx, 0, 5, a, c)), []uint64{1, 3, 4}},
		"filtered, short":  {Collect(t, decisions.Read(ctx, 0, 3, a)), []uint64{1}},
		"without a match":  {Collect(t, decisions.Read(ctx, 4, 5, a)), nil},
		"the last of each": {Collect(t, decisions.Last(ctx)), []uint64{3, 4, 5}},
		"the last of some": {Collect(t, decisions.Last(ctx, a, c)), []uint64{3, 4}},
	} {
		if got := sequences(read.got); !slices.Equal(got, read.want) {
			t.Errorf("%s: got %v, want %v", name, got, read.want)
		}
	}
	if state := Must(decisions.State(ctx))(t); len(state) != 2 || state[placement("a", "").Key].Detail() != "second" {
		t.Errorf("the state is %v", state)
	}
	for want := range 6 {
		got := Must(decisions.Search(ctx, func(d events.Decision) bool { return d.Index < want }))(t)
		if fmt.Sprint(got) != fmt.Sprint(want) {
			t.Errorf("the search found %d, want %d", got, want)
		}
	}
	_, err := drain(decisions.Read(ctx, 0, 6))
	expectMessage(t, err, "placement decision 6 is missing")
}

func TestSequenceAt(t *testing.T) {
	s := start(t)
	s.Append(t, noon, events.Tick{})
	s.Append(t, noon.Add(time.Minute), events.Tick{}, events.Tick{})
	s.Append(t, noon.Add(time.Hour), events.Tick{})
	log := Must(s.Hub.Log(t.Context()))(t)
	for after, want := range map[time.Duration]uint64{-1: 0, 0: 2, time.Minute - 1: 2, time.Minute: 4, time.Hour: 5, 2 * time.Hour: 5} {
		if got := Must(log.SequenceAt(t.Context(), noon.Add(after)))(t); got != want {
			t.Errorf("%s after noon is fact %d, want %d", after, got, want)
		}
	}
}

func TestTheLongestNamesKeepSubjectsOfTheirOwn(t *testing.T) {
	s := start(t)
	long := strings.Repeat("a.b:", 63)
	names := []string{long + "c", long + "d", strings.Repeat(".", 253), "*", ">", "a b\r\nPUB x 0", strings.Repeat("é", 4000)}
	var bodies []events.Body
	for _, name := range names {
		body := object(name, "")
		body.Namespace, body.Kind = name, events.KindOf(name, "Kind")
		bodies = append(bodies, body)
	}
	s.Append(t, noon, bodies...)
	log := Must(s.Hub.Log(t.Context()))(t)
	for i, body := range bodies {
		subject := events.FactSubject(body)
		found := append(Collect(t, log.LastFacts(t.Context(), subject)), *Must(log.LastFact(t.Context(), subject))(t))
		if len(found) != 2 || found[0].Hash != found[1].Hash || Must(found[0].Body())(t).(events.ObjectChange).Name != names[i] {
			t.Errorf("the subject of %q holds %+v", names[i], found)
		}
	}
}

func TestAFollowerOutlastsARestart(t *testing.T) {
	first := start(t)
	second := Open(t, first.Dir, eventlog.Options{})
	appender := Must(second.Hub.Appender(t.Context()))(t)
	Check(t, add(t, appender, objects("a", 2)...).Flush(t.Context()))
	next := follow(t, second.Hub, events.Position{})
	Must(next())(t)

	first.Folder.Close()
	Check(t, add(t, appender, objects("b", 10)...).Flush(t.Context()))
	for want := uint64(2); want <= 13; want++ {
		if got := Must(next())(t).Sequence; got != want {
			t.Fatalf("got fact %d, want %d", got, want)
		}
	}
}

func TestARaisedCapAndRestartsReplaceNoStream(t *testing.T) {
	t.Parallel()
	first := Open(t, t.TempDir(), eventlog.Options{MaxStreamBytes: 1 << 20})
	first.Append(t, noon, events.Tick{})
	second := reopen(t, first, func() {})
	third := Open(t, first.Dir, eventlog.Options{MaxStreamBytes: 2 << 20})
	appender := Must(third.Hub.Appender(t.Context()))(t)
	log := Must(third.Hub.Log(t.Context()))(t)
	second.Folder.Close()
	Check(t, add(t, appender, events.Tick{}).Flush(t.Context()))
	Must(log.Head(t.Context()))(t)
}

func TestACutConnectionRepeatsAndSkipsNothing(t *testing.T) {
	s := start(t)
	s.Decide(t, origin, placements(300)...)
	hub, proxy := behindProxy(t, s)
	decisions := Must(hub.Decisions(t.Context(), events.ProjectionPlacement))(t)
	proxy.cutBefore(t, toClient, "<p150>")
	// A filter takes away the check for gaps, so only the reader's own counting guards this.
	got := sequences(Collect(t, decisions.Read(t.Context(), 0, 300, "placement.>")))
	if len(got) != 300 || !slices.IsSorted(got) || len(slices.Compact(got)) != 300 {
		t.Errorf("got %v", got)
	}
}

func TestALostAnswerDoesNotWaitOutTheCallersDeadline(t *testing.T) {
	s := start(t)
	s.Append(t, noon, events.Tick{})
	hub, proxy := behindProxy(t, s)
	proxy.cutBefore(t, toClient, "stream_info_response")
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	Must(hub.Log(ctx))(t)
}

func TestAReaderDoesNotCarryOnInARecreatedStream(t *testing.T) {
	s := start(t)
	s.Append(t, noon, events.Tick{})
	log, next := Must(s.Hub.Log(t.Context()))(t), follow(t, s.Hub, events.Position{})
	Must(next())(t)
	Must(next())(t)
	Check(t, s.JetStream.DeleteStream(t.Context(), factStream))
	_, err := log.Fact(t.Context(), 1)
	expectError(t, err, eventlog.ErrReplaced)

	s.Append(t, noon, objects("new", 5)...)
	_, err = next()
	expectError(t, err, eventlog.ErrReplaced)
	_, err = log.Fact(t.Context(), 9)
	expectError(t, err, eventlog.ErrReplaced)
	_, err = log.Head(t.Context())
	expectError(t, err, eventlog.ErrReplaced)
	_, err = drain(log.FactsOn(t.Context(), 0, 5, ">"))
	expectError(t, err, eventlog.ErrReplaced)
}

func TestAFollowerEndsWithItsContext(t *testing.T) {
	s := start(t)
	head := s.Append(t, noon, events.Tick{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var last error
	for fact, err := range Must(s.Hub.Log(ctx))(t).Facts(ctx, events.Position{}, eventlog.Follow) {
		last = err
		if fact.Hash == head.Hash {
			cancel()
		}
	}
	expectError(t, last, context.Canceled)
}

func TestAShortReadMayHoldMoreBytesThanItsBuffer(t *testing.T) {
	s := Start(t)
	large := events.ObjectChange{Change: events.ObjectChanged, Error: strings.Repeat("x", 800<<10)}
	head := s.Append(t, time.Unix(0, 0), slices.Repeat([]events.Body{large}, 24)...)
	if facts := s.Facts(t); uint64(len(facts)) != head.Sequence {
		t.Errorf("read %d of %d facts", len(facts), head.Sequence)
	}
}
