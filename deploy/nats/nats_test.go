package nats_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/subscribe"
)

// An example is a server that runs nats.conf, with a connection for each of its users.
type example struct {
	*Server
	writer, subscriber *nats.Conn
}

func start(t *testing.T) *example {
	t.Helper()
	t.Setenv("FLEETFOLD_WRITER_PASSWORD", "writer-password")
	t.Setenv("FLEETFOLD_SUBSCRIBER_PASSWORD", "subscriber-password")
	options := Must(server.ProcessConfigFile("nats.conf"))(t)
	if !options.JetStream || !options.SyncAlways {
		t.Error("the example does not sync each write")
	}
	url := Serve(t, options).ClientURL()
	if _, err := nats.Connect(url); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("connecting without a user gave %v", err)
	}
	connect := func(user string) *nats.Conn {
		conn := Must(nats.Connect(url, nats.UserInfo(user, user+"-password"), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))(t)
		t.Cleanup(conn.Close)
		return conn
	}
	e := &example{Server: new(Server), writer: connect("writer"), subscriber: connect("subscriber")}
	e.Store = Must(eventlog.Open(e.writer, eventlog.Options{}))(t)
	e.Hub = Must(e.Store.Hub(events.DefaultHub))(t)
	return e
}

// decide appends a fact, and a decision about a name in every projection.
func (e *example) decide(t *testing.T, name string) (decisions []events.Decision) {
	t.Helper()
	head := e.Append(t, time.Now(), events.Tick{})
	for _, projection := range events.Projections() {
		origin := events.Origin{Log: head.Log, Projection: projection, Epoch: events.Epoch(1, 0), RulesVersion: 1, Fact: head.Sequence, Time: head.Time}
		change := events.NewChange(events.Key{Entity: events.EntityMalformed, Name: name}, nil, &events.Malformed{})
		decisions = append(decisions, e.Decide(t, origin, change)...)
	}
	return decisions
}

// expect runs a subscriber until it has had one decision about a name from each projection.
func (e *example) expect(t *testing.T, options subscribe.Options, name string) {
	t.Helper()
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	seen := map[events.Projection]bool{}
	options.Filter.Projections = events.Projections()
	Check(t, Must(subscribe.New(e.subscriber, options))(t).Run(ctx, func(_ context.Context, d subscribe.Delivery) error {
		if d.Change.Name != name || seen[d.Decision.Projection] {
			return fmt.Errorf("got %s from %s, want %s once", d.Change.Name, d.Decision.Projection, name)
		}
		seen[d.Decision.Projection] = true
		if len(seen) == len(events.Projections()) {
			stop()
		}
		return nil
	}))
	if len(seen) != len(events.Projections()) {
		t.Fatalf("%s came only from %v", name, seen)
	}
}

func TestASubscriberReadsDecisionsAndKeepsItsPosition(t *testing.T) {
	e := start(t)
	durable := subscribe.Options{Durable: "pager"}
	e.decide(t, "a")
	e.expect(t, durable, "a")
	second := e.decide(t, "b")
	e.expect(t, durable, "b")

	filter := subscribe.Filter{Entities: []events.Entity{events.EntityMalformed}}
	e.expect(t, subscribe.Options{Start: subscribe.FromFact(second[0].Fact), Filter: filter}, "b")

	Check(t, Must(subscribe.New(e.subscriber, durable))(t).Forget(t.Context()))
	durable.Start = subscribe.FromFact(e.decide(t, "c")[0].Fact)
	e.expect(t, durable, "c")
	if err := e.subscriber.LastError(); err != nil {
		t.Errorf("the subscriber lacks a permission: %v", err)
	}
}

func TestASubscriberLearnsOfAPruning(t *testing.T) {
	e := start(t)
	e.decide(t, "a")
	e.Append(t, time.Now(), events.Pruned{Through: e.Append(t, time.Now(), events.Tick{}), Archive: "past.jsonl", Format: events.Format})
	err := Must(subscribe.New(e.subscriber, subscribe.Options{Start: subscribe.FromFact(2)}))(t).Run(t.Context(), nil)
	if !errors.Is(err, subscribe.ErrPositionGone) || !strings.Contains(err.Error(), "past.jsonl") {
		t.Errorf("starting before the base gave %v", err)
	}
}

func TestAPlainClientKeepsADurableConsumer(t *testing.T) {
	e := start(t)
	e.decide(t, "a")
	js := Must(jetstream.New(e.subscriber))(t)
	Must(js.AccountInfo(t.Context()))(t)
	consumer := Must(js.CreateConsumer(t.Context(), "fleetfold_default_placement", jetstream.ConsumerConfig{Durable: "plain"}))(t)
	Check(t, Must(consumer.Next())(t).DoubleAck(t.Context()))
	Eventually(t, "the consumer has moved on", func() bool { return Must(consumer.Info(t.Context()))(t).AckFloor.Stream == 1 })
}

func TestASubscriberWaitsOutARebuildWithoutTheFacts(t *testing.T) {
	e := start(t)
	first := e.decide(t, "a")
	e.expect(t, subscribe.Options{Durable: "pager"}, "a")
	Must(e.writer.Request("$JS.API.STREAM.DELETE.fleetfold_default_placement", nil, time.Minute))(t)

	rebuilt := func(context.Context, subscribe.Position) error { return context.Canceled }
	subscriber := Must(subscribe.New(e.subscriber, subscribe.Options{
		Durable: "pager", Filter: subscribe.Filter{Projections: events.Projections()}, CaughtUp: rebuilt,
	}))(t)
	result := make(chan error, 1)
	go func() {
		result <- subscriber.Run(t.Context(), func(context.Context, subscribe.Delivery) error { return errors.New("a decision came again") })
	}()
	Eventually(t, "the subscriber has asked for the facts", func() bool { return e.subscriber.LastError() != nil })
	e.Publish(t, first[0])
	if err := <-result; !errors.Is(err, context.Canceled) {
		t.Errorf("the run ended with %v", err)
	}
}

func TestASubscriberMayDoNothingElse(t *testing.T) {
	e := start(t)
	e.decide(t, "a")
	expectRefusal := func(subject string, err error) {
		t.Helper()
		Check(t, errors.Join(err, e.subscriber.Flush()))
		if last := e.subscriber.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), `"`+subject+`"`) {
			t.Errorf("%s was not refused", subject)
		}
	}
	subjects := []string{
		"fleetfold.default.facts.tick", "fleetfold.default.decisions.placement.placement.a",
		"$KV.fleetfold_leases.hub.default.worker", "$KV.fleetfold_progress.default", "$KV.fleetfold_positions.other.pager",
		"$JS.API.STREAM.LIST", "$JS.API.STREAM.CREATE.copy",
	}
	private := []string{"fleetfold_default_facts", "OBJ_fleetfold_default_snapshots", "fleetfold_other_placement"}
	for _, stream := range private {
		for _, read := range []string{"STREAM.INFO.%s", "STREAM.MSG.GET.%s", "DIRECT.GET.%s", "CONSUMER.CREATE.%s.c", "CONSUMER.CREATE.%s.c.fleetfold.default.facts.tick"} {
			subjects = append(subjects, "$JS.API."+fmt.Sprintf(read, stream))
		}
	}
	streams := append([]string{"KV_fleetfold_positions"}, private...)
	for _, projection := range events.Projections() {
		streams = append(streams, "fleetfold_default_"+string(projection))
	}
	for _, stream := range streams {
		for _, change := range []string{"CREATE", "UPDATE", "DELETE", "PURGE", "MSG.DELETE", "SNAPSHOT", "RESTORE"} {
			subjects = append(subjects, "$JS.API.STREAM."+change+"."+stream)
		}
	}
	for _, subject := range subjects {
		expectRefusal(subject, e.subscriber.Publish(subject, nil))
	}
	for _, subject := range []string{">", "fleetfold.default.facts.>"} {
		_, err := e.subscriber.SubscribeSync(subject)
		expectRefusal(subject, err)
	}

	wider := `{"stream_name": "fleetfold_default_facts", "config": {"name": "c", "filter_subject": "fleetfold.default.facts.>"}}`
	answer := Must(e.subscriber.Request("$JS.API.CONSUMER.CREATE.fleetfold_default_facts.c.fleetfold.default.facts.pruned", []byte(wider), time.Minute))(t)
	if !strings.Contains(string(answer.Data), "did not match") {
		t.Errorf("a consumer of all facts gave %s", answer.Data)
	}

	// The writer's replies hold facts, on subjects like those of the subscriber's own.
	replies := Must(e.subscriber.SubscribeSync("_INBOX.>"))(t)
	Check(t, e.subscriber.Flush())
	e.Facts(t)
	Check(t, e.subscriber.Flush())
	if count, _, err := replies.Pending(); count > 0 || err != nil {
		t.Errorf("the subscriber has %d of the writer's replies, and %v", count, err)
	}

	err := Must(subscribe.New(e.subscriber, subscribe.Options{Hub: "other"}))(t).Run(t.Context(), nil)
	if !errors.Is(err, subscribe.ErrDenied) || !strings.Contains(err.Error(), "fleetfold_other_") {
		t.Errorf("subscribing to another hub gave %v", err)
	}
}
