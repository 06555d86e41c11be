package eventlog_test

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
)

func TestFlushesOfEverySizeKeepTheChain(t *testing.T) {
	s := start(t)
	appender := Must(s.Hub.Appender(t.Context()))(t)
	for _, count := range []int{1, 0, 7, 8, 1003} {
		Check(t, add(t, appender, objects("a", count)...).Flush(t.Context()))
	}
	if facts := expectHead(t, s.Hub, appender.Head()); len(facts) != 1020 || appender.Pending() != 0 {
		t.Errorf("%d facts are stored and %d pending", len(facts), appender.Pending())
	}
}

func TestOneOfRacingAppendersWins(t *testing.T) {
	s := start(t)
	// The first round races for the opening fact; lone writes race with batches in the others.
	for round := range 12 {
		appenders, errs := make([]*eventlog.Appender, 3), make([]error, 3)
		for i := range appenders {
			count := []int{1, 3, 20}[(round+i*(round/3))%3]
			appenders[i] = add(t, Must(s.Hub.Appender(t.Context()))(t), objects(fmt.Sprintf("r%dw%d-", round, i), count)...)
		}
		var racers sync.WaitGroup
		for i, appender := range appenders {
			racers.Go(func() { errs[i] = appender.Flush(t.Context()) })
		}
		racers.Wait()
		winners := 0
		for i, err := range errs {
			if err == nil {
				winners++
				expectHead(t, s.Hub, appenders[i].Head())
			} else {
				expectError(t, err, eventlog.ErrConflict)
			}
		}
		if winners != 1 {
			t.Fatalf("round %d had %d winners", round, winners)
		}
	}
}

func TestRacingPublishersOfTheSameDecisionsStoreEachOnce(t *testing.T) {
	s := start(t)
	want := Collect(t, origin.DecideAll(placements(60)))
	var racers sync.WaitGroup
	for _, stride := range []int{1, 5, 11} {
		racers.Go(func() {
			for done := false; !done; {
				publisher, err := s.Hub.Publisher(t.Context(), events.ProjectionPlacement)
				if err != nil {
					t.Error(err)
					return
				}
				rest := want[publisher.End().Sequence:]
				for _, decision := range rest[:min(stride, len(rest))] {
					err = errors.Join(err, publisher.Add(decision))
				}
				if err := errors.Join(err, publisher.Flush(t.Context())); err != nil && !errors.Is(err, eventlog.ErrConflict) {
					t.Error(err)
					return
				}
				done = len(rest) == 0
			}
		})
	}
	racers.Wait()
	got := s.Decisions(t, events.ProjectionPlacement)
	if len(got) != len(want) {
		t.Fatalf("%d decisions are stored, want %d", len(got), len(want))
	}
	for i := range got {
		if !got[i].Equal(want[i]) {
			t.Errorf("decision %d is about %s", i+1, got[i].Subject)
		}
	}
}

func TestACutConnectionStoresEachFactOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		count     int
		direction direction
		marker    string
	}{
		"in a lone write":                 {3, toServer, "<a1>"},
		"before a lone write's answer":    {3, toClient, `"seq":4`},
		"before the last write's answer":  {3, toClient, `"seq":5`},
		"in the middle of a batch":        {50, toServer, "<a25>"},
		"in a batch's commit":             {50, toServer, "<a49>"},
		"before a batch's answer":         {50, toClient, `"seq":52`},
		"before the first batch's answer": {1010, toClient, `"seq":1002`},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			s.Append(t, noon, events.Tick{})
			hub, proxy := behindProxy(t, s)
			appender := add(t, Must(hub.Appender(t.Context()))(t), objects("a", c.count)...)
			proxy.cutBefore(t, c.direction, c.marker)
			Check(t, appender.Flush(t.Context()))
			Check(t, add(t, appender, events.Tick{}).Flush(t.Context()))
			if facts := expectHead(t, s.Hub, appender.Head()); len(facts) != c.count+3 {
				t.Errorf("%d facts are stored, want %d", len(facts), c.count+3)
			}
		})
	}
}

func TestALostAnswerStoresEachDecisionOnce(t *testing.T) {
	s := start(t)
	hub, proxy := behindProxy(t, s)
	publisher := Must(hub.Publisher(t.Context(), events.ProjectionPlacement))(t)
	for _, decision := range Collect(t, origin.DecideAll(placements(3))) {
		Check(t, publisher.Add(decision))
	}
	proxy.cutBefore(t, toClient, `"seq":2`)
	Check(t, publisher.Flush(t.Context()))
	if got := s.Decisions(t, events.ProjectionPlacement); len(got) != 3 || !got[2].Equal(publisher.End().Decision) {
		t.Errorf("the stream holds %+v", got)
	}
}

func TestAnInterruptedFlushMayBeRepeated(t *testing.T) {
	s := start(t)
	appender := add(t, Must(s.Hub.Appender(t.Context()))(t), objects("a", 20)...)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	expectError(t, appender.Flush(ctx), context.Canceled)
	Check(t, appender.Flush(t.Context()))
	expectHead(t, s.Hub, appender.Head())
}

func TestAWriterDoesNotCarryOnInARecreatedStream(t *testing.T) {
	s := start(t)
	stale := Must(s.Hub.Appender(t.Context()))(t)
	Check(t, add(t, stale, objects("old", 2)...).Flush(t.Context()))
	Check(t, s.JetStream.DeleteStream(t.Context(), factStream))
	expectError(t, add(t, stale, events.Tick{}).Flush(t.Context()), eventlog.ErrReplaced)

	// The new log is just as long, so the expected sequence alone would let the stale writer in.
	head := s.Append(t, noon, objects("new", 2)...)
	expectError(t, stale.Flush(t.Context()), eventlog.ErrReplaced)
	expectHead(t, s.Hub, head)
}

func TestNoNewLogBeginsUnderOldDecisions(t *testing.T) {
	s := start(t)
	s.Decide(t, origin, placement("web", ""))
	_, err := s.Hub.Appender(t.Context())
	expectError(t, err, eventlog.ErrForeignDecisions)
}

func noise(size int) string {
	raw := make([]byte, size/2)
	_, _ = rand.NewChaCha8([32]byte{}).Read(raw)
	return hex.EncodeToString(raw)
}

func TestDataBeyondTheServersPayloadLimit(t *testing.T) {
	t.Parallel()
	conn := connect(t, Serve(t, &server.Options{}).ClientURL())
	hub, js := hubOn(t, conn, eventlog.Options{}), Must(jetstream.New(conn))(t)
	large, hopeless := strings.Repeat("spec ", 300_000), noise(2_200_000)

	appender := add(t, Must(hub.Appender(t.Context()))(t), object("small", ""), object("large", large))
	_, err := appender.Add(noon, object("hopeless", hopeless))
	expectError(t, err, eventlog.ErrTooLarge)
	Check(t, add(t, appender, events.Tick{}).Flush(t.Context()))
	if facts := expectHead(t, hub, appender.Head()); len(facts) != 4 || !strings.Contains(string(facts[2].Data), large) {
		t.Errorf("%d facts came back, or the large one is not whole", len(facts))
	}
	stream := Must(js.Stream(t.Context(), factStream))(t)
	for sequence, want := range map[uint64]string{2: "", 3: "gzip"} {
		if got := Must(stream.GetMsg(t.Context(), sequence))(t).Header.Get("Content-Encoding"); got != want {
			t.Errorf("fact %d has the encoding %q, want %q", sequence, got, want)
		}
	}

	publisher := Must(hub.Publisher(t.Context(), events.ProjectionPlacement))(t)
	expectError(t, publisher.Add(Must(origin.Decide(placement("hopeless", hopeless)))(t)), eventlog.ErrTooLarge)
	// The second is the largest that goes uncompressed, under the longest subject.
	longest := strings.Repeat(":", 253)
	edge := events.Key{Entity: events.EntityPlacementCluster, Namespace: longest, Name: longest, Cluster: longest, Item: longest}
	want := Collect(t, origin.DecideAll([]events.Change{placement("large", large), events.NewChange(edge, nil, &events.PlacementCluster{})}))
	want[1].Data = append(want[1].Data, strings.Repeat(" ", 1<<20-8<<10-len(want[1].Data))...)
	Check(t, errors.Join(publisher.Add(want[0]), publisher.Add(want[1]), publisher.Flush(t.Context())))
	if got := Collect(t, publisher.Read(t.Context(), 0, 2)); !got[0].Equal(want[0]) || !got[1].Equal(want[1]) {
		t.Error("the decisions came back changed")
	}
}

func TestAFullStreamRefusesStaysReadableAndResumes(t *testing.T) {
	t.Parallel()
	for _, count := range []int{3, 30} {
		t.Run(fmt.Sprint(count, " at a time"), func(t *testing.T) {
			t.Parallel()
			s := Open(t, t.TempDir(), eventlog.Options{MaxStreamBytes: 32 << 10})
			appender := Must(s.Hub.Appender(t.Context()))(t)
			var err error
			for range 100 {
				if err = add(t, appender, objects("a", count)...).Flush(t.Context()); err != nil {
					break
				}
			}
			expectError(t, err, eventlog.ErrFull)
			if stored := len(s.Facts(t)); stored < count || uint64(stored+appender.Pending()) != appender.Head().Sequence { //nolint:gosec // Counts.
				t.Fatalf("%d facts are stored and %d pending, of %d", stored, appender.Pending(), appender.Head().Sequence)
			}

			Must(hubOn(t, s.Folder.Conn(), eventlog.Options{MaxStreamBytes: 1 << 20}).Appender(t.Context()))(t)
			Check(t, appender.Flush(t.Context()))
			expectHead(t, s.Hub, appender.Head())
			Must(s.Hub.Appender(t.Context()))(t)
			if size := Must(Must(s.Hub.Log(t.Context()))(t).Size(t.Context()))(t); size.MaxBytes != 1<<20 {
				t.Errorf("a lower cap took the raised one's place: %+v", size)
			}
		})
	}
}

func TestAnAppenderYieldsToAPruneAndToNoOtherWriter(t *testing.T) {
	s := start(t)
	appender := add(t, Must(s.Hub.Appender(t.Context()))(t), objects("a", 3)...)
	Check(t, appender.Flush(t.Context()))
	for _, count := range []int{1, 20} {
		s.Append(t, noon, events.Pruned{})
		if err := add(t, appender, objects("b", count)...).Flush(t.Context()); !errors.Is(err, eventlog.ErrConflict) {
			t.Fatalf("got %v", err)
		}
		Check(t, appender.Yield(t.Context()))
		Check(t, appender.Flush(t.Context()))
	}
	if facts := expectHead(t, s.Hub, appender.Head()); len(facts) != 1+3+1+1+1+20 {
		t.Errorf("%d facts are stored", len(facts))
	}
	rival := s.Append(t, noon, events.Pruned{}, events.Tick{})
	if err := add(t, appender, objects("c", 1)...).Flush(t.Context()); !errors.Is(err, eventlog.ErrConflict) || !errors.Is(appender.Yield(t.Context()), eventlog.ErrConflict) {
		t.Errorf("after a rival's fact, got %v and no conflict from yielding", err)
	}
	expectHead(t, s.Hub, rival)
}
