package embedded_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // Nearly every line calls Must or Check.
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/subscribe"
)

const (
	placementStream = "fleetfold_prod_placement"
	positionsStream = "KV_fleetfold_positions"
)

// A gated store is subscribe-only. Its subscriber has connected before the hub "prod" exists, so no permission names that.
type gated struct {
	*Server
	subscriber *nats.Conn
}

func startGated(t *testing.T) gated {
	t.Helper()
	t.Parallel()
	dir := t.TempDir()
	folder := open(t, embedded.Options{Dir: dir, Listen: anyPort, SubscribeOnly: true, Throwaway: true})
	g := gated{Open(t, dir, eventlog.Options{}), connect(t, folder.URL())}
	g.Hub = Must(g.Store.Hub("prod"))(t)
	return g
}

func (g gated) decide(t *testing.T, name string) events.Decision {
	t.Helper()
	head := g.Append(t, time.Now(), events.Tick{})
	origin := events.Origin{Log: head.Log, Projection: events.ProjectionPlacement, Epoch: events.Epoch(1, 0), RulesVersion: 1, Fact: head.Sequence, Time: head.Time}
	return g.Decide(t, origin, events.NewChange(events.Key{Entity: events.EntityMalformed, Name: name}, nil, &events.Malformed{}))[0]
}

// expect runs a subscriber until it has caught up.
func (g gated) expect(t *testing.T, options subscribe.Options, want string) {
	t.Helper()
	got := ""
	options.Hub, options.CaughtUp = "prod", func(context.Context, subscribe.Position) error { return context.Canceled }
	err := Must(subscribe.New(g.subscriber, options))(t).Run(t.Context(), func(_ context.Context, d subscribe.Delivery) error {
		got += d.Change.Name
		return nil
	})
	if !errors.Is(err, context.Canceled) || got != want {
		t.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

// contents is the last sequence and the number of messages of each stream.
func (g gated) contents(t *testing.T) map[string][2]uint64 {
	t.Helper()
	contents, list := map[string][2]uint64{}, g.JetStream.ListStreams(t.Context())
	for info := range list.Info() {
		contents[info.Config.Name] = [2]uint64{info.State.LastSeq, info.State.Msgs}
	}
	Check(t, list.Err())
	return contents
}

func TestASubscriberFollowsAndKeepsItsPosition(t *testing.T) {
	g, durable := startGated(t), subscribe.Options{Durable: "pager"}
	g.expect(t, durable, "")
	g.decide(t, "a")
	g.expect(t, durable, "a")
	second := g.decide(t, "b")
	g.expect(t, durable, "b")
	g.expect(t, subscribe.Options{Start: subscribe.FromFact(second.Fact), Filter: subscribe.Filter{Entities: []events.Entity{events.EntityMalformed}}}, "b")
	Check(t, Must(subscribe.New(g.subscriber, subscribe.Options{Hub: "prod", Durable: "pager"}))(t).Forget(t.Context()))
	g.expect(t, durable, "ab")

	g.Append(t, time.Now(), events.Pruned{Through: g.Append(t, time.Now(), events.Tick{}), Archive: "past.jsonl", Format: events.Format})
	err := Must(subscribe.New(g.subscriber, subscribe.Options{Hub: "prod", Start: subscribe.FromFact(2)}))(t).Run(t.Context(), nil)
	if !errors.Is(err, subscribe.ErrPositionGone) || !strings.Contains(err.Error(), "past.jsonl") {
		t.Errorf("starting before the base gave %v", err)
	}
}

func TestASubscriberThatComesFirstGetsTheBucketThatAWorkerMakes(t *testing.T) {
	g := startGated(t)
	config := func() jetstream.StreamConfig {
		return Must(g.JetStream.Stream(t.Context(), positionsStream))(t).CachedInfo().Config
	}
	copying := `{"name": "KV_fleetfold_positions", "sources": [{"name": "fleetfold_prod_facts"}]}`
	Must(g.subscriber.Request("$JS.API.STREAM.CREATE."+positionsStream, []byte(copying), time.Minute))(t)
	got := config()
	Check(t, g.JetStream.DeleteStream(t.Context(), positionsStream))
	g.decide(t, "a")
	if want := config(); !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

// These are the steps of the Node.js example.
func TestAPlainClientKeepsADurableConsumer(t *testing.T) {
	g := startGated(t)
	g.decide(t, "a")
	js := Must(jetstream.New(g.subscriber))(t)
	Must(js.AccountInfo(t.Context()))(t)
	Must(js.CreateConsumer(t.Context(), placementStream, jetstream.ConsumerConfig{
		Durable: "plain", FilterSubject: "fleetfold.prod.decisions.>", DeliverPolicy: jetstream.DeliverLastPerSubjectPolicy, MaxAckPending: 1,
	}))(t)
	consumer := Must(js.Consumer(t.Context(), placementStream, "plain"))(t)
	Check(t, Must(consumer.Next())(t).DoubleAck(t.Context()))
	Eventually(t, "the consumer has moved on", func() bool { return Must(consumer.Info(t.Context()))(t).AckFloor.Stream == 1 })
}

func TestASubscriberIsToldThatTheFactsAreDenied(t *testing.T) {
	g := startGated(t)
	g.decide(t, "a")
	later := connect(t, g.Folder.URL())
	for _, conn := range []*nats.Conn{g.subscriber, later} {
		_, err := Must(Must(eventlog.Open(conn, eventlog.Options{}))(t).Hub("prod"))(t).Log(t.Context())
		if !errors.Is(err, eventlog.ErrDenied) {
			t.Errorf("opening the log gave %v", err)
		}
	}
	if !errors.Is(later.LastError(), nats.ErrPermissionViolation) {
		t.Error("an earlier release would not know the refusal")
	}
}

func TestASubscriberIsRefusedAllElse(t *testing.T) {
	g := startGated(t)
	g.decide(t, "a")
	before := g.contents(t)
	requests := map[string]string{"STREAM.LIST": "", "STREAM.NAMES": "", "STREAM.CREATE.copy": `{"name": "copy"}`, "ACCOUNT.PURGE.$G": ""}
	for stream := range before {
		for _, verb := range []string{"STREAM.UPDATE", "STREAM.DELETE", "STREAM.PURGE", "STREAM.MSG.DELETE", "STREAM.SNAPSHOT", "STREAM.RESTORE", "CONSUMER.LIST", "CONSUMER.NAMES"} {
			requests[verb+"."+stream] = ""
		}
	}
	for _, verb := range []string{"STREAM.INFO.%s", "STREAM.MSG.GET.%s", "DIRECT.GET.%s", "CONSUMER.INFO.%s.c", "CONSUMER.DELETE.%s.c"} {
		requests[fmt.Sprintf(verb, "fleetfold_prod_facts")] = ""
	}
	for i, consumer := range [][2]string{
		{"fleetfold_prod_facts", `"filter_subject": "fleetfold.prod.facts.>"`},
		{"fleetfold_prod_facts", `"filter_subject": "fleetfold.prod.facts.pruned", "filter_subjects": ["fleetfold.prod.facts.tick"]`},
		{"fleetfold_prod_facts", `"filter_subject": "fleetfold.prod.facts.pruned", "deliver_subject": "fleetfold.prod.decisions.placement.x"`},
		{positionsStream, `"deliver_subject": "$JS.API.STREAM.PURGE.fleetfold_prod_facts"`},
		{placementStream, `"deliver_subject": "fleetfold.prod.facts.tick"`},
		{placementStream, `"deliver_subject": "", "DELIVER_SUBJECT": "fleetfold.prod.facts.>"`},
		{placementStream, `"direct": true`},
		{placementStream, `"sourcing": true`},
	} {
		for _, subject := range []string{"CONSUMER.CREATE.%s.c%d", "CONSUMER.DURABLE.CREATE.%s.c%d"} {
			requests[fmt.Sprintf(subject, consumer[0], i)] = fmt.Sprintf(`{"stream_name": %q, "config": {%s}}`, consumer[0], consumer[1])
		}
	}
	ask := func(subject, body string) *server.ApiError {
		var answer server.ApiResponse
		Check(t, json.Unmarshal(Must(g.subscriber.Request("$JS.API."+subject, []byte(body), time.Minute))(t).Data, &answer))
		return answer.Error
	}
	for subject, body := range requests {
		if refusal := ask(subject, body); refusal == nil || refusal.Code != http.StatusForbidden {
			t.Errorf("%s %s gave %v", subject, body, refusal)
		}
	}
	if ask("CONSUMER.CREATE.fleetfold_prod_facts.c", `{"stream_name": "fleetfold_prod_placement", "config": {}}`) == nil {
		t.Error("the request's stream need not be the subject's")
	}

	expectViolation := func(subject string, err error) {
		Check(t, errors.Join(err, g.subscriber.Flush()))
		if last := g.subscriber.LastError(); !errors.Is(last, nats.ErrPermissionViolation) || !strings.Contains(last.Error(), `"`+subject+`"`) {
			t.Errorf("%s was not refused", subject)
		}
	}
	for _, subject := range []string{"fleetfold.prod.facts.tick", "fleetfold.prod.decisions.placement.x", "$KV.fleetfold_leases.hub.prod.bridge", "_FLEETFOLD.queries.prod.x", "$SYS.REQ.SERVER.PING"} {
		expectViolation(subject, g.subscriber.Publish(subject, nil))
	}
	for _, subject := range []string{">", "*.$JS.API.>", "fleetfold.>"} {
		_, err := g.subscriber.SubscribeSync(subject)
		expectViolation(subject, err)
	}
	if after := g.contents(t); !maps.Equal(before, after) {
		t.Errorf("the streams went from %v to %v", before, after)
	}
}

func TestASubscriberCannotHaveTheServerWriteForIt(t *testing.T) {
	g := startGated(t)
	g.decide(t, "a")
	g.expect(t, subscribe.Options{Durable: "pager"}, "a")
	g.decide(t, "b")
	consumer := Must(Must(jetstream.New(g.subscriber))(t).CreateConsumer(t.Context(), placementStream, jetstream.ConsumerConfig{Durable: "mine"}))(t)
	ack := Must(consumer.Next())(t).Reply()
	before := g.contents(t)

	// An answer, a delivery, an acknowledgement, a refusal and a trace each go to a subject of the asker's choice.
	for _, target := range []string{
		"fleetfold.prod.facts.tick", "fleetfold.prod.decisions.placement.x", "$KV.fleetfold_leases.hub.prod.bridge",
		"$JS.API.STREAM.PURGE.fleetfold_prod_facts", "$JS.API.STREAM.DELETE." + placementStream,
	} {
		for _, subject := range []string{
			"$JS.API.STREAM.INFO." + placementStream, "$JS.API.CONSUMER.MSG.NEXT." + placementStream + ".mine",
			ack, "$JS.API.STREAM.LIST",
		} {
			Check(t, g.subscriber.PublishRequest(subject, target, nil))
			Check(t, g.subscriber.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{server.MsgTraceDest: {target}}}))
		}
	}
	// The gate keeps to the order of each sort of subject, so these answers come after all that.
	Must(g.subscriber.Request(ack, nil, time.Minute))(t)
	Must(g.subscriber.Request("$JS.API.INFO", nil, time.Minute))(t)
	rollup := &nats.Msg{Subject: "$KV.fleetfold_positions.prod.other", Header: nats.Header{server.JSMsgRollup: {server.JSMsgRollupAll}}}
	Must(g.subscriber.RequestMsg(rollup, time.Minute))(t)
	before[positionsStream] = [2]uint64{before[positionsStream][0] + 1, 2}
	if after := g.contents(t); !maps.Equal(before, after) {
		t.Errorf("got the streams %v, want %v", after, before)
	}

	// The owner's answers hold facts, on subjects like the subscriber's own.
	answers := Must(g.subscriber.SubscribeSync("_INBOX.>"))(t)
	Check(t, g.subscriber.Flush())
	g.Facts(t)
	Check(t, g.subscriber.Flush())
	if count, _, err := answers.Pending(); count > 0 || err != nil {
		t.Errorf("the subscriber has %d of the owner's answers, and %v", count, err)
	}
}
