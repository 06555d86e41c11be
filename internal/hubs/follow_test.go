package hubs

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/subscribe"
)

var compliance = events.Filter{Projections: []events.Projection{events.ProjectionCompliance}}

// A witness keeps what a follower has said.
type witness struct {
	mu        sync.Mutex
	delivered map[string][]uuid.UUID
	coverage  map[string]Coverage
	caughtUp  map[string]bool
}

func watch(t *testing.T, conn *nats.Conn, from *replay.Point) *witness {
	w := &witness{delivered: map[string][]uuid.UUID{}, coverage: map[string]Coverage{}, caughtUp: map[string]bool{}}
	keep := func(do func()) error {
		w.mu.Lock()
		defer w.mu.Unlock()
		do()
		return nil
	}
	store := logtest.Must(eventlog.Open(conn, eventlog.Options{}))(t)
	f := &Follower{
		Conn: conn, Store: store, Options: subscribe.Options{Filter: compliance}, From: from, interval: 200 * time.Millisecond,
		Deliver: func(hub string, d subscribe.Delivery) error {
			return keep(func() { w.delivered[hub] = append(w.delivered[hub], d.Decision.ID()) })
		},
		Report:   func(c Coverage) error { return keep(func() { w.coverage[c.Hub] = c }) },
		CaughtUp: func(hub string) error { return keep(func() { w.caughtUp[hub] = true }) },
	}
	names := logtest.Must(store.Hubs(t.Context()))(t)
	var running sync.WaitGroup
	running.Go(func() {
		if _, err := f.Run(t.Context(), names); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return w
}

func (w *witness) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	logtest.Eventually(t, what, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return done()
	})
}

func stored(t *testing.T, hub *eventlog.Hub) (ids []uuid.UUID) {
	for _, entry := range logtest.Collect(t, replay.History(t.Context(), hub, replay.Query{Filter: compliance})) {
		ids = append(ids, entry.ID())
	}
	return ids
}

func TestAFollowerGoesOnPastAFaultyHubAndTakesItUpWhenItIsMended(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	simtest.Play(t, s.Hub, calm)
	before := len(stored(t, s.Hub))
	w := watch(t, s.Folder.Conn(), new(replay.Point))
	w.await(t, "the hub is followed", func() bool { return w.caughtUp["default"] && w.coverage["default"].State == Stale })

	logtest.Must(s.JetStream.Publish(t.Context(), events.DecisionPrefix("default")+"compliance.policy.a.b", []byte("no decision")))(t)
	w.await(t, "the fault is named", func() bool { return strings.Contains(w.coverage["default"].Reason, "cannot be followed") })

	late := logtest.Must(s.Store.Hub("late"))(t)
	simtest.Record(t, late, calm)
	w.await(t, "the new hub is behind", func() bool { return w.coverage["late"].State == Behind })
	simtest.Play(t, late, troubled)
	want := stored(t, late)
	w.await(t, "all its decisions have come", func() bool { return slices.Equal(w.delivered["late"], want) && w.coverage["late"].State == Stale })

	logtest.Check(t, s.JetStream.DeleteStream(t.Context(), "fleetfold_default_compliance"))
	simtest.Play(t, s.Hub, troubled)
	want = stored(t, s.Hub)[before:]
	w.await(t, "the mended hub's new decisions have come once", func() bool {
		return slices.Equal(w.delivered["default"], want) && w.coverage["default"].State == Stale
	})
}

func TestAUserWhoMayNotReadTheFactsStillGetsDecisions(t *testing.T) {
	t.Parallel()
	srv := logtest.Serve(t, &server.Options{Users: []*server.User{
		{Username: "writer", Password: "w"},
		{Username: "reader", Password: "r", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.INFO.fleetfold_default_facts"}},
		}},
		{Username: "subscriber", Password: "s", Permissions: &server.Permissions{
			Publish: &server.SubjectPermission{Deny: []string{"$JS.API.STREAM.NAMES"}},
		}},
	}})
	connect := func(user string) *nats.Conn {
		conn := logtest.Must(nats.Connect(srv.ClientURL(), nats.UserInfo(user, user[:1]), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
		t.Cleanup(conn.Close)
		return conn
	}
	simtest.Play(t, logtest.Must(logtest.Must(eventlog.Open(connect("writer"), eventlog.Options{}))(t).Hub("default"))(t), calm)
	w := watch(t, connect("reader"), nil)
	w.await(t, "the present state has come", func() bool { return len(w.delivered["default"]) > 0 && w.coverage["default"].State == Unchecked })

	_, err := logtest.Must(eventlog.Open(connect("subscriber"), eventlog.Options{}))(t).KnownHubs(t.Context())
	if !errors.Is(err, eventlog.ErrDenied) || !strings.Contains(err.Error(), "$JS.API.STREAM.NAMES") {
		t.Errorf("a user who may not list the hubs is told %v", err)
	}
}

func TestAnErrorOfTheCallerEndsTheRun(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	simtest.Play(t, s.Hub, calm)
	f := &Follower{
		Conn: s.Folder.Conn(), Store: s.Store,
		Deliver: func(string, subscribe.Delivery) error { return context.DeadlineExceeded },
		Report:  func(Coverage) error { return nil },
	}
	if _, err := f.Run(t.Context(), []string{"default"}); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("the run ends with %v", err)
	}
}
