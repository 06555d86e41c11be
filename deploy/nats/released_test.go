package nats_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/subscribe"
	"github.com/fleetfold/fleetfold/workers"
)

func TestAnAccountThatWasSetUpForFiveProjectionsGoesOn(t *testing.T) {
	var denied []string
	for _, projection := range events.Projections() {
		if projection.Optional() {
			denied = append(denied, "$JS.API.STREAM.INFO.fleetfold_default_"+string(projection))
		}
	}
	account := server.NewAccount("FLEETFOLD")
	srv := logtest.Serve(t, &server.Options{Accounts: []*server.Account{account}, Users: []*server.User{
		{Username: "writer", Account: account},
		{Username: "subscriber", Account: account, Permissions: &server.Permissions{Publish: &server.SubjectPermission{Deny: denied}}},
	}})
	account = logtest.Must(srv.LookupAccount("FLEETFOLD"))(t)
	limit := func(streams int) map[string]server.JetStreamAccountLimits {
		return map[string]server.JetStreamAccountLimits{"": {MaxMemory: -1, MaxStore: -1, MaxConsumers: -1, MaxStreams: streams}}
	}
	logtest.Check(t, account.EnableJetStream(limit(-1), nil))
	connect := func(user string) *nats.Conn {
		conn := logtest.Must(nats.Connect(srv.ClientURL(), nats.UserInfo(user, "")))(t)
		t.Cleanup(conn.Close)
		return conn
	}
	writer := connect("writer")
	hub := logtest.Must(logtest.Must(eventlog.Open(writer, eventlog.Options{}))(t).Hub(events.DefaultHub))(t)

	simulated := sim.NewHub(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	placement := simulated.Place("", "web", sim.PickAll(), "east")
	simtest.Play(t, hub, simulated.Recording())
	var streams []string
	for name := range logtest.Must(jetstream.New(writer))(t).StreamNames(t.Context()).Name() {
		streams = append(streams, name)
	}
	if slices.Contains(streams, "fleetfold_default_runs") {
		t.Fatal("a hub without runs has a stream for them")
	}
	logtest.Check(t, account.UpdateJetStreamLimits(limit(len(streams))))

	simulated.Wait(time.Minute)
	placement.StartRun("web-1", sim.Stage{Name: "all", Clusters: []string{"east"}}).Begin("east")
	head := simtest.Record(t, hub, simulated.Recording())
	err := workers.CatchUp(t.Context(), hub, head.Sequence, workers.Options{Isolate: true})
	if !errors.Is(err, eventlog.ErrFull) || !strings.Contains(err.Error(), "raise its limits") {
		t.Fatalf("one stream too many gave %v", err)
	}
	if reached := logtest.Must(hub.ProgressNote(t.Context()))(t).Projections[events.ProjectionPlacement]; reached.Through.Sequence != head.Sequence {
		t.Errorf("the placement projection stopped at fact %d of %d", reached.Through.Sequence, head.Sequence)
	}

	logtest.Check(t, account.UpdateJetStreamLimits(limit(-1)))
	logtest.Check(t, workers.CatchUp(t.Context(), hub, head.Sequence, workers.Options{Isolate: true}))
	follow := func(conn *nats.Conn, filter subscribe.Filter) (runs int) {
		done := errors.New("caught up")
		options := subscribe.Options{Filter: filter, CaughtUp: func(context.Context, subscribe.Position) error { return done }}
		if err := logtest.Must(subscribe.New(conn, options))(t).Run(t.Context(), func(_ context.Context, d subscribe.Delivery) error {
			if d.Decision.Projection.Optional() {
				runs++
			}
			return nil
		}); !errors.Is(err, done) {
			t.Fatal(err)
		}
		return runs
	}
	if got := follow(connect("subscriber"), subscribe.Filter{}); got > 0 {
		t.Errorf("a subscriber that did not ask got %d optional decisions", got)
	}
	if got := follow(writer, subscribe.Filter{Entities: []events.Entity{events.EntityRun}}); got != 1 {
		t.Errorf("a subscriber that asked got %d decisions on one run", got)
	}
}
