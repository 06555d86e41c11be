package embedded

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

const (
	apiPrefix       = "$JS.API."
	ackPrefix       = "$JS.ACK."
	positionsPrefix = "$KV." + streams.Positions + "."
	positionsStream = "KV_" + streams.Positions
)

// gated is all that a subscriber may publish to.
var gated = []string{apiPrefix + ">", ackPrefix + ">", positionsPrefix + ">"}

// positionsConfig replaces what a subscriber asks for, if that comes before any worker has made the bucket.
var positionsConfig = server.StreamConfig{
	Name: positionsStream, Subjects: []string{positionsPrefix + ">"}, Storage: server.FileStorage, Discard: server.DiscardNew,
	MaxMsgsPer: 1, AllowRollup: true, DenyDelete: true, AllowDirect: true,
}

// A gate is the only way from the subscribers' account to the store's. Permissions alone would not do: they cannot
// name the streams of hubs to come, nor look into a request, such as for a consumer that delivers into a stream.
//
// It passes a request on under a prefix that no client knows, so neither a reply nor a trace can be aimed there.
// Answers go straight back.
type gate struct{ prefix string }

// admitSubscribers makes their account, whose requests go nowhere until the gate is open.
func admitSubscribers(srv *server.Server) (*server.Account, gate, error) {
	g, store := gate{prefix: rand.Text() + "."}, srv.GlobalAccount()
	account, err := srv.RegisterAccount("SUBSCRIBERS")
	for _, subject := range gated {
		if err == nil {
			err = store.AddServiceExportWithResponse(subject, server.Streamed, []*server.Account{account})
		}
		if err == nil {
			err = account.AddServiceImport(store, g.prefix+subject, subject)
		}
	}
	return account, g, err
}

func subscriberPermissions(dir string) *server.Permissions {
	// The gate refuses these too, but an earlier release's subscriber does without the facts only after a refusal of this sort.
	denied := []string{apiPrefix + "STREAM.INFO." + streams.Name(events.DefaultHub, streams.Facts)}
	for _, name := range listStreams(dir) {
		if (stream{name: name}).holdsFacts() {
			denied = append(denied, apiPrefix+"STREAM.INFO."+name)
		}
	}
	return &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: gated, Deny: denied},
		Subscribe: &server.SubjectPermission{Allow: []string{nats.InboxPrefix + ">"}},
	}
}

// open returns the connection on which the gate works.
func (g gate) open(srv *server.Server, password string) (*nats.Conn, error) {
	conn, err := nats.Connect("", nats.InProcessServer(srv), nats.UserInfo(gateUser, password), nats.NoReconnect(),
		nats.Timeout(authTimeout), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	if err != nil {
		return nil, err
	}
	for _, subject := range gated {
		_, subscribeErr := conn.Subscribe(subject, func(msg *nats.Msg) { g.pass(conn, msg) })
		err = errors.Join(err, subscribeErr)
	}
	if err = errors.Join(err, conn.Flush()); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// pass ignores a failure to publish, which the subscriber meets as a timeout.
func (g gate) pass(conn *nats.Conn, msg *nats.Msg) {
	if msg.Reply != "" && !strings.HasPrefix(msg.Reply, nats.InboxPrefix) {
		return
	}
	data, err := vet(msg.Subject, msg.Data)
	if err != nil {
		refusal := &server.ApiError{Code: http.StatusForbidden, Description: fmt.Sprintf("%s: %v", msg.Subject, err)}
		answer, _ := json.Marshal(server.ApiResponse{Error: refusal}) // It holds only text and numbers.
		_ = msg.Respond(answer)
		return
	}
	passed := &nats.Msg{Subject: g.prefix + msg.Subject, Reply: msg.Reply, Data: data, Header: nats.Header{}}
	// Others could, for one, erase all positions at once.
	for _, name := range []string{server.JSExpectedLastSubjSeq, "KV-Operation"} {
		if value := msg.Header.Get(name); value != "" {
			passed.Header.Set(name, value)
		}
	}
	_ = conn.PublishMsg(passed)
}

var errSubscribeOnly = errors.New("this address only lets clients follow decisions")

// vet returns what to pass on of a request, or why it is refused.
func vet(subject string, data []byte) ([]byte, error) {
	request, isAPI := strings.CutPrefix(subject, apiPrefix)
	if !isAPI || request == "INFO" {
		return data, nil
	}
	on := func(verb string) (name string) {
		if rest, ok := strings.CutPrefix(request, verb+"."); ok {
			name, _, _ = strings.Cut(rest, ".")
		}
		return name
	}
	switch {
	case on("CONSUMER.CREATE") != "", on("CONSUMER.DURABLE.CREATE") != "":
		return vetConsumer(data)
	case on("STREAM.CREATE") == positionsStream:
		return json.Marshal(positionsConfig)
	// The name of a consumer of facts is known only to its maker.
	case on("CONSUMER.MSG.NEXT") != "",
		on("STREAM.INFO") == positionsStream, on("DIRECT.GET") == positionsStream,
		holdsDecisions(on("STREAM.INFO")), holdsDecisions(on("STREAM.MSG.GET")),
		holdsDecisions(on("CONSUMER.INFO")), holdsDecisions(on("CONSUMER.DELETE")):
		return data, nil
	}
	return nil, errSubscribeOnly
}

// vetConsumer encodes the request anew, so that the server reads just what was checked. That compares its stream with the subject's.
func vetConsumer(data []byte) ([]byte, error) {
	var request server.CreateConsumerRequest
	if err := json.Unmarshal(data, &request); err != nil {
		return nil, err
	}
	config := request.Config
	if config.DeliverSubject != "" || config.Direct || config.Sourcing {
		return nil, errors.New("this address allows only pull consumers")
	}
	// Of the facts, a subscriber needs the one that says how far the log is pruned.
	hub, part := streams.Split(request.Stream)
	pruned := part == streams.Facts && len(config.FilterSubjects) == 0 && config.FilterSubject == events.FactPrefix(hub)+events.FactSubject(events.Pruned{})
	if !pruned && !holdsDecisions(request.Stream) {
		return nil, errSubscribeOnly
	}
	return json.Marshal(request)
}

func holdsDecisions(name string) bool {
	_, part := streams.Split(name)
	return slices.Contains(events.Projections(), events.Projection(part))
}
