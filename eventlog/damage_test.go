package eventlog_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
)

func storeFile(dir, stream, name string) string {
	return filepath.Join(dir, "jetstream", "$G", "streams", stream, "msgs", name)
}

// flip changes one bit of the last place where a stream's only block file holds a text.
func flip(t *testing.T, dir, stream, text string) {
	t.Helper()
	block := storeFile(dir, stream, "1.blk")
	content := Must(os.ReadFile(block))(t)
	at := bytes.LastIndex(content, []byte(text))
	if at < 0 {
		t.Fatalf("%s does not hold %q", block, text)
	}
	content[at+1] ^= 1
	Check(t, os.WriteFile(block, content, 0o600))
}

// damaged returns a store of 10 facts and 10 decisions, caused by the last, in which one of each is damaged.
func damaged(t *testing.T, sequence int, meanwhile func(dir string)) *Server {
	t.Helper()
	s, last := start(t), origin
	last.Fact = s.Append(t, noon, objects("a", 9)...).Sequence
	s.Decide(t, last, placements(10)...)
	return reopen(t, s, func() {
		flip(t, s.Dir, factStream, fmt.Sprintf("<a%d>", sequence-2))
		flip(t, s.Dir, placementStream, fmt.Sprintf("<p%d>", sequence-1))
		meanwhile(s.Dir)
	})
}

func TestADamagedEventIsNamed(t *testing.T) {
	t.Parallel()
	for _, sequence := range []int{4, 10} {
		t.Run(fmt.Sprint(sequence, " of 10"), func(t *testing.T) {
			s, ctx := damaged(t, sequence, func(string) {}), t.Context()
			log, decisions := Must(s.Hub.Log(ctx))(t), Must(s.Hub.Decisions(ctx, events.ProjectionPlacement))(t)
			expectStop := func(what string) func(int, error) {
				return func(count int, err error) {
					if want := fmt.Sprintf("%s %d is missing", what, sequence); count != sequence-1 || !strings.Contains(fmt.Sprint(err), want) {
						t.Errorf("a read gave %d events and %v, want %d and %q", count, err, sequence-1, want)
					}
				}
			}
			// Each read takes a while to be sure of a silence, so they run together.
			var reads sync.WaitGroup
			for _, through := range []uint64{10, eventlog.Follow} {
				reads.Go(func() { expectStop("fact")(drain(log.Facts(ctx, events.Position{}, through))) })
				reads.Go(func() { expectStop("placement decision")(drain(decisions.Read(ctx, 0, through))) })
			}
			subject := events.FactSubject(objects("a", 9)[sequence-2])
			for i, search := range []func() (any, error){
				func() (any, error) { return drain(log.FactsOn(ctx, 0, 10, "object.>")) },
				func() (any, error) { return drain(log.FactsOn(ctx, 0, 10, subject)) },
				func() (any, error) { return log.LastFact(ctx, subject) },
				func() (any, error) { return drain(decisions.Read(ctx, 0, 10, "placement.>")) },
				func() (any, error) { return drain(decisions.Read(ctx, 0, eventlog.Follow, "placement.>")) },
				func() (any, error) { return decisions.LastOn(ctx, placements(10)[sequence-1].Key) },
			} {
				reads.Go(func() {
					if got, err := search(); !strings.Contains(fmt.Sprint(err), fmt.Sprintf(" %d is missing", sequence)) {
						t.Errorf("search %d by subject gave %v and %v", i, got, err)
					}
				})
			}
			reads.Wait()
		})
	}
}

func TestNoWriterFollowsADamagedEvent(t *testing.T) {
	s := damaged(t, 10, func(string) {})
	_, err := s.Hub.Appender(t.Context())
	expectMessage(t, err, "fact 10 is missing")
	_, err = s.Hub.Publisher(t.Context(), events.ProjectionPlacement)
	expectMessage(t, err, "placement decision 10 is missing")
}

// A server that starts without a stream's index, as after a crash, drops everything from the damage on.
func TestALogThatWasCutShortIsNotContinued(t *testing.T) {
	s := damaged(t, 4, func(dir string) { Check(t, os.Remove(storeFile(dir, factStream, "index.db"))) })
	_, err := s.Hub.Log(t.Context())
	expectMessage(t, err, "fact 4 is missing or damaged in stream "+factStream+", which now ends at 3 and had reached 10")
	_, err = s.Hub.Appender(t.Context())
	expectError(t, err, eventlog.ErrFactsLost)

	// From here on it is like an external server, which keeps no record of the head.
	s = reopen(t, s, func() { Check(t, embedded.CutFacts(s.Dir, events.DefaultHub, 3)) })
	log := Must(s.Hub.Log(t.Context()))(t)
	_, err = drain(log.Facts(t.Context(), events.Position{}, 10))
	expectMessage(t, err, "fact 4 is missing")
	_, err = drain(log.Facts(t.Context(), events.Position{Sequence: 10}, eventlog.Follow))
	expectMessage(t, err, "now ends at 3")
	_, err = s.Hub.Appender(t.Context())
	expectError(t, err, eventlog.ErrFactsLost)

	Check(t, s.JetStream.DeleteStream(t.Context(), placementStream))
	expectHead(t, s.Hub, s.Append(t, noon, events.Tick{}))
}

// The server would wait for good at a block that it cannot inflate.
func TestNoReadHangsAtADamagedBlock(t *testing.T) {
	t.Parallel()
	// A stream keeps the small blocks of a low cap when that is raised.
	s := Open(t, t.TempDir(), eventlog.Options{MaxStreamBytes: 100_000})
	s.Append(t, noon, events.Tick{})
	s.Hub = Must(Must(eventlog.Open(s.Folder.Conn(), eventlog.Options{MaxStreamBytes: 1 << 30}))(t).Hub(events.DefaultHub))(t)
	head, block := s.Append(t, noon, objects("a", 200)...), storeFile(s.Dir, factStream, "2.blk")
	Eventually(t, "the block is compressed", func() bool { return bytes.HasPrefix(Must(os.ReadFile(block))(t), []byte("cmp")) })
	s = reopen(t, s, func() {
		content, info := Must(os.ReadFile(block))(t), Must(os.Stat(block))(t)
		content[len(content)/2] ^= 1
		Check(t, os.WriteFile(block, content, 0o600))
		Check(t, os.Chtimes(block, time.Time{}, info.ModTime()))
	})
	log := Must(s.Hub.Log(t.Context()))(t)
	var reads sync.WaitGroup
	for _, through := range []uint64{head.Sequence, eventlog.Follow} {
		reads.Go(func() {
			if count, err := drain(log.Facts(t.Context(), events.Position{}, through)); !strings.Contains(fmt.Sprint(err), fmt.Sprintf("fact %d is missing", count+1)) {
				t.Errorf("a read gave %d facts and %v", count, err)
			}
		})
	}
	if _, err := drain(log.FactsOn(t.Context(), 0, head.Sequence, "object.>")); !strings.Contains(fmt.Sprint(err), factStream) {
		t.Errorf("a filtered read gave %v", err)
	}
	reads.Wait()
}

func TestOrphanedChunksGoWithTheNextSnapshot(t *testing.T) {
	const chunks = "$O.fleetfold_default_snapshots.C."
	s, ctx := start(t), t.Context()
	save := func() {
		snapshot := eventlog.Snapshot{Position: s.Append(t, noon, events.Tick{}), Rules: "r"}
		Check(t, s.Hub.AddSnapshot(ctx, snapshot, func(yield func([]byte, error) bool) { yield([]byte("a"), nil) }))
	}
	save()
	Must(s.JetStream.Publish(ctx, chunks+"killed", []byte("part")))(t)
	save()
	info := Must(Must(s.JetStream.Stream(ctx, "OBJ_fleetfold_default_snapshots"))(t).Info(ctx, jetstream.WithSubjectFilter(chunks+">")))(t)
	if left := info.State.Subjects; len(left) != 2 || left[chunks+"killed"] > 0 {
		t.Errorf("the chunks are %v", left)
	}
}

// forge stores a fact as another program could.
func forge(t *testing.T, s *Server, fact events.Fact) {
	t.Helper()
	msg := &nats.Msg{Subject: events.FactPrefix(events.DefaultHub) + fact.Subject, Header: fact.Header(), Data: fact.Data}
	Must(s.JetStream.PublishMsg(t.Context(), msg))(t)
}

func TestAFactThatWasNotOursIsNamed(t *testing.T) {
	t.Parallel()
	for problem, bend := range map[string]func(head events.Position) (events.Fact, error){
		"fact 3 is damaged: its content does not match its hash": func(head events.Position) (events.Fact, error) {
			fact, err := head.Next(noon, events.Tick{})
			fact.Data = []byte("{}")
			return fact, err
		},
		"fact 3 does not carry the hash": func(head events.Position) (events.Fact, error) {
			head.Hash[0]++
			return head.Next(noon, events.Tick{})
		},
		"fact 3 is damaged: it is stored under another sequence": func(head events.Position) (events.Fact, error) {
			head.Sequence++
			return head.Next(noon, events.Tick{})
		},
	} {
		t.Run(problem, func(t *testing.T) {
			s := start(t)
			forge(t, s, Must(bend(s.Append(t, noon, events.Tick{})))(t))
			_, err := drain(Must(s.Hub.Log(t.Context()))(t).Facts(t.Context(), events.Position{}, 3))
			expectMessage(t, err, problem)
		})
	}
}

func TestAFactOfALaterReleaseStaysInTheChain(t *testing.T) {
	s := start(t)
	later := Must(s.Append(t, noon, events.Tick{}).Next(noon, events.Tick{}))(t)
	later.Type, later.Subject, later.Data = "fleetfold.fact.forecast.v1", "forecast", []byte(`[1]`)
	later.Hash = sha256.Sum256(fmt.Appendf(nil, "3\nurn:uuid:%s\n%s\nforecast\n2026-03-01T12:00:00Z\n%s\n[1]", later.Log, later.Type, later.Previous))
	forge(t, s, later)
	facts := expectHead(t, s.Hub, s.Append(t, noon, events.Tick{}))
	if body, err := facts[2].Body(); len(facts) != 4 || facts[2].Type != later.Type || body != nil || err != nil {
		t.Errorf("fact 3 of %d is a %s, with the body %v and %v", len(facts), facts[2].Type, body, err)
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	s := start(t)
	Must(s.Hub.Appender(t.Context()))(t)
	forge(t, s, Must(events.Position{}.Next(noon, events.LogOpened{Log: origin.Log, Format: events.Format + 1}))(t))
	_, err := s.Hub.Log(t.Context())
	expectError(t, err, events.ErrNewerFormat)
	_, err = s.Hub.Appender(t.Context())
	expectError(t, err, events.ErrNewerFormat)
}
