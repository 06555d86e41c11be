package eventlog_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"iter"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"go.uber.org/goleak"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
)

func TestMain(m *testing.M) {
	// These tests mostly wait, for a lease to expire or a read to fall silent. The command line still wins.
	_ = flag.Set("test.parallel", "8")
	goleak.VerifyTestMain(m)
}

const (
	factStream      = "fleetfold_default_facts"
	placementStream = "fleetfold_default_placement"
)

var (
	noon   = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	origin = events.Origin{
		Log: uuid.MustParse("6f1c1a52-3c1e-4b7d-9a55-0d2b7c9e8f10"), Projection: events.ProjectionPlacement,
		Epoch: events.Epoch(1, 0), RulesVersion: 1, Fact: 2, Time: noon,
	}
)

func start(t *testing.T) *Server {
	t.Helper()
	t.Parallel()
	return Start(t)
}

// reopen stops the server, lets meanwhile work on its folder, and starts another.
func reopen(t *testing.T, s *Server, meanwhile func()) *Server {
	t.Helper()
	s.Folder.Close()
	meanwhile()
	return Open(t, s.Dir, eventlog.Options{})
}

func connect(t *testing.T, url string) *nats.Conn {
	t.Helper()
	conn := Must(nats.Connect(url, nats.MaxReconnects(-1), nats.ReconnectWait(10*time.Millisecond), nats.ReconnectJitter(0, 0),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
	t.Cleanup(conn.Close)
	return conn
}

func hubOn(t *testing.T, conn *nats.Conn, options eventlog.Options) *eventlog.Hub {
	t.Helper()
	return Must(Must(eventlog.Open(conn, options))(t).Hub(events.DefaultHub))(t)
}

func object(name, content string) events.ObjectChange {
	return events.ObjectChange{
		Change: events.ObjectAdded, Ref: events.Ref{Kind: events.KindPolicy, Name: name}, Object: fmt.Appendf(nil, `{"content":%q}`, content),
	}
}

// objects returns facts about PREFIX0, PREFIX1 and so on.
func objects(prefix string, count int) []events.Body {
	bodies := make([]events.Body, count)
	for i := range bodies {
		bodies[i] = object(fmt.Sprint(prefix, i), fmt.Sprintf("<%s%d>", prefix, i))
	}
	return bodies
}

func placement(name, fault string) events.Change {
	return events.NewChange(events.Key{Entity: events.EntityPlacement, Name: name}, nil, &events.Placement{Fault: fault})
}

func placements(count int) []events.Change {
	changes := make([]events.Change, count)
	for i := range changes {
		changes[i] = placement(fmt.Sprint("p", i), fmt.Sprintf("<p%d>", i))
	}
	return changes
}

func add(t *testing.T, appender *eventlog.Appender, bodies ...events.Body) *eventlog.Appender {
	t.Helper()
	for _, body := range bodies {
		Must(appender.Add(noon, body))(t)
	}
	return appender
}

// expectHead checks that the log is one whole chain up to a position, and ends there.
func expectHead(t *testing.T, hub *eventlog.Hub, want events.Position) []events.Fact {
	t.Helper()
	log := Must(hub.Log(t.Context()))(t)
	if head := Must(log.Head(t.Context()))(t); head.Hash != want.Hash {
		t.Fatalf("the log ends at %+v, want %+v", head, want)
	}
	return Collect(t, log.Facts(t.Context(), events.Position{}, want.Sequence))
}

func expectError(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func expectMessage(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

// drain returns how many events a read yields, and the error that ends it.
func drain[T any](read iter.Seq2[T, error]) (count int, err error) {
	for _, err := range read {
		if err != nil {
			return count, err
		}
		count++
	}
	return count, nil
}

// follow returns a function that waits for the next fact of the hub's log.
func follow(t *testing.T, hub *eventlog.Hub, after events.Position) func() (events.Fact, error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	next, stop := iter.Pull2(Must(hub.Log(ctx))(t).Facts(ctx, after, eventlog.Follow))
	t.Cleanup(func() {
		cancel()
		stop()
	})
	return func() (events.Fact, error) {
		fact, err, _ := next()
		return fact, err
	}
}
