package subscribe_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/subscribe"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var noon = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

// A hub stands in for a bridge and a worker. Fact N is dated N minutes after noon.
type hub struct {
	*logtest.Server
	t    *testing.T
	head events.Position
}

func newHub(t *testing.T) *hub {
	t.Helper()
	t.Parallel()
	return &hub{Server: logtest.Start(t), t: t}
}

// decide appends a fact and publishes changes of one projection as its decisions.
func (h *hub) decide(changes ...events.Change) []events.Decision {
	h.t.Helper()
	at := h.head.Time.Add(time.Minute)
	if h.head.Sequence == 0 {
		at = noon.Add(2 * time.Minute)
	}
	h.head = h.Append(h.t, at, events.Tick{})
	return h.Decide(h.t, events.Origin{
		Log: h.head.Log, Projection: changes[0].Entity.Projections()[0], Epoch: events.Epoch(1, 0), RulesVersion: 1,
		Fact: h.head.Sequence, Time: h.head.Time,
	}, changes...)
}

func (h *hub) deleteStreams(parts ...string) {
	h.t.Helper()
	for _, part := range parts {
		logtest.Check(h.t, h.JetStream.DeleteStream(h.t.Context(), "fleetfold_default_"+part))
	}
}

func placement(name string, phase events.Phase) events.Change {
	return events.NewChange(events.Key{Entity: events.EntityPlacement, Name: name}, nil, &events.Placement{Phase: phase})
}

func available(name string) events.Change { return placement(name, events.PhaseAvailable) }

func policy(name string) events.Change {
	return events.NewChange(events.Key{Entity: events.EntityPolicy, Name: name}, nil, &events.Policy{Compliant: events.Compliant})
}

func removed(change events.Change) events.Change {
	return events.NewChange(change.Key, change.Value, nil)
}

const caughtUp = "caught up"

func line(d subscribe.Delivery) string {
	text := d.Change.Name
	if d.Change.Value == nil {
		text += " removed"
	} else if d.Change.State != "Available" && d.Change.State != "Compliant" {
		text += " " + d.Change.Value.State()
	}
	if d.Present {
		text += " (present)"
	}
	return text
}

// A service is a running subscriber that reports one line for each call that it gets.
type service struct {
	t      *testing.T
	lines  chan string
	cancel context.CancelFunc
	// err and position may be read once lines is closed.
	err      error
	position subscribe.Position
}

func (h *hub) subscriber(options subscribe.Options) *subscribe.Subscriber {
	h.t.Helper()
	return logtest.Must(subscribe.New(h.Folder.Conn(), options))(h.t)
}

func (h *hub) start(options subscribe.Options) *service {
	h.t.Helper()
	ctx, cancel := context.WithCancel(h.t.Context())
	s := &service{t: h.t, lines: make(chan string, 4096), cancel: cancel}
	options.CaughtUp = func(_ context.Context, position subscribe.Position) error {
		s.position = position
		s.lines <- caughtUp
		return nil
	}
	subscriber := h.subscriber(options)
	go func() {
		defer close(s.lines)
		s.err = subscriber.Run(ctx, func(_ context.Context, d subscribe.Delivery) error {
			s.position = d.Position
			s.lines <- line(d)
			return nil
		})
	}()
	h.t.Cleanup(func() {
		cancel()
		for range s.lines { //nolint:revive // It waits for the run to end.
		}
	})
	return s
}

func (s *service) next() (string, bool) {
	s.t.Helper()
	select {
	case line, ok := <-s.lines:
		return line, ok
	case <-time.After(2 * time.Minute):
		s.t.Fatal("the subscriber is silent")
		return "", false
	}
}

func (s *service) expect(want ...string) *service {
	s.t.Helper()
	for i := range want {
		got, ok := s.next()
		if !ok {
			got = fmt.Sprint("the run's end: ", s.err)
		}
		if got != want[i] {
			s.t.Fatalf("after %q came %q, want %q", want[:i], got, want[i])
		}
	}
	return s
}

// result waits for the run's end, before which nothing more may be delivered.
func (s *service) result() error {
	s.t.Helper()
	if line, ok := s.next(); ok {
		s.t.Fatalf("unexpected call: %s", line)
	}
	return s.err
}

func (s *service) stop() subscribe.Position {
	s.t.Helper()
	s.cancel()
	logtest.Check(s.t, s.result())
	return s.position
}

func (h *hub) saved(name string) subscribe.Position {
	h.t.Helper()
	var saved subscribe.Position
	// Refusing the claim leaves the name with its owner.
	_, _ = h.Hub.ClaimDurable(h.t.Context(), name, func(bookmark eventlog.Bookmark) error {
		saved = bookmark
		return context.Canceled
	})
	return saved
}

func equal(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
