// Package remote lets a command ask the process that has a hub's index, through the NATS server that they share.
//
// The command asks on the hub's subject, and the process that answers first gives it a subject of its
// own for the queries that it has opened. An answer comes in pages, each of which says where to ask for the next.
package remote

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"reflect"
	"sync"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nuid"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/query"
)

// protocol keeps releases apart whose messages differ. It changes by itself with their types.
var protocol = fmt.Sprintf("2-%08x", crc32.ChecksumIEEE([]byte(codec.Layout(reflect.TypeFor[struct {
	Request request
	Reach   query.Reach
	Row     query.Row
	Fact    query.FlatFact
	Tally   query.Tally
}]()))))

func subjectOf(hub string) string { return "_FLEETFOLD.queries." + hub + "." + protocol }

// A request names a method of [query.Queries], and has its argument.
type request struct {
	Method    string
	Bound     query.Bound
	Selection query.Selection
	Facts     query.FactSelection
}

// A message begins with one of these.
const (
	// markPart is followed by a part of a page, and markPage by its last. markEnd ends the last page.
	markPart = iota
	markPage
	markEnd
	// markError is followed by an error's text.
	markError
)

const (
	// A first page has few items, since many who ask want only one. maxPage is in bytes.
	firstPage, pageGrowth, maxPage = 8, 8, 512 << 10
	// idleTimeout is how long a command may be silent, as while its output is read in a pager.
	idleTimeout = 10 * time.Minute
	// maxAskers bounds the commands that are served at once. Further ones do without.
	maxAskers = 256
)

// Serve answers for a hub until the context ends.
func Serve(ctx context.Context, conn *nats.Conn, hub string, open func(context.Context) (query.Queries, error)) error {
	subscription, err := conn.QueueSubscribeSync(subjectOf(hub), "index")
	if err != nil {
		return err
	}
	defer subscription.Unsubscribe() //nolint:errcheck // It ends with the connection too.
	var askers errgroup.Group
	askers.SetLimit(maxAskers)
	defer askers.Wait() //nolint:errcheck // None fails.
	for {
		msg, err := subscription.NextMsgWithContext(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		askers.TryGo(func() error {
			s := server{conn, subjectOf(hub)}
			s.session(ctx, msg, open)
			return nil
		})
	}
}

type server struct {
	conn    *nats.Conn
	subject string
}

// exchange sends a message, and returns the answer to it, or nil if there is none.
func (s server) exchange(ctx context.Context, inbox *nats.Subscription, to *nats.Msg, data []byte) *nats.Msg {
	if data != nil && s.conn.PublishRequest(to.Reply, inbox.Subject, data) != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, idleTimeout)
	defer cancel()
	// An asker that has done sends a message that wants no answer.
	if msg, err := inbox.NextMsgWithContext(ctx); err == nil && msg.Reply != "" {
		return msg
	}
	return nil
}

func (s server) inbox() (*nats.Subscription, func()) {
	inbox, _ := s.conn.SubscribeSync(s.subject + "." + nuid.Next()) // Without one, the first wait fails.
	return inbox, func() { _ = inbox.Unsubscribe() }
}

func (s server) session(ctx context.Context, first *nats.Msg, open func(context.Context) (query.Queries, error)) {
	inbox, leave := s.inbox()
	defer leave()
	queries, err := open(ctx)
	if err != nil || !queries.Reach().Indexed {
		// The asker meets the same error, or scans as well as this process would.
		_ = first.Respond([]byte{markError})
		return
	}
	var answers sync.WaitGroup
	defer answers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reach codec.Encoder
	reach.Value(new(queries.Reach()))
	for msg := s.exchange(ctx, inbox, first, append([]byte{markEnd}, reach.Bytes()...)); msg != nil; msg = s.exchange(ctx, inbox, nil, nil) {
		answers.Go(func() { s.answer(ctx, queries, msg) })
	}
}

func (s server) answer(ctx context.Context, queries query.Queries, msg *nats.Msg) {
	var r request
	codec.NewDecoder(msg.Data).Value(&r)
	switch r.Method {
	case "Locate":
		send(ctx, s, msg, reflected[events.Position](), func(yield func(events.Position, error) bool) { yield(queries.Locate(ctx, r.Bound)) })
	case "History":
		send(ctx, s, msg, rows, queries.History(ctx, r.Selection))
	case "Tracks":
		send(ctx, s, msg, rows, queries.Tracks(ctx, r.Selection))
	case "Facts":
		send(ctx, s, msg, reflected[query.FlatFact](), flow.Map(queries.Facts(ctx, r.Facts), func(fact events.Fact) (query.FlatFact, error) { return query.Flatten(fact), nil }))
	case "Tallies":
		send(ctx, s, msg, reflected[query.Tally](), queries.Tallies(ctx, r.Selection))
	default:
		send(ctx, s, msg, reflected[int](), query.Failed[int](errors.New("the request is not understood")))
	}
}

// send gathers each page while the asker is busy with the one before.
func send[T any](ctx context.Context, s server, asked *nats.Msg, w wire[T], items iter.Seq2[T, error]) {
	inbox, leave := s.inbox()
	defer leave()
	var message, compressed []byte
	post := func(mark byte, data []byte) bool {
		if asked == nil {
			asked = s.exchange(ctx, inbox, nil, nil)
		}
		message = append(append(message[:0], mark), data...)
		sent := asked != nil && s.conn.PublishRequest(asked.Reply, inbox.Subject, message) == nil
		asked = nil
		return sent
	}
	postPage := func(mark byte, data []byte) bool {
		compressed = s2.Encode(compressed[:cap(compressed)], data)
		for data = compressed; len(data) > maxPage; data = data[maxPage:] {
			if !post(markPart, data[:maxPage]) {
				return false
			}
		}
		return post(mark, data)
	}
	page, count, limit := new(codec.Encoder), 0, firstPage
	var item, before T
	for next, err := range items {
		if err != nil {
			post(markError, []byte(err.Error()))
			return
		}
		item = next
		w.write(page, &item, &before)
		before = item
		count++
		if count < limit && len(page.Bytes()) < maxPage/2 {
			continue
		}
		if !postPage(markPage, page.Bytes()) {
			return
		}
		page.Reset()
		before, count, limit = *new(T), 0, min(limit*pageGrowth, maxPage)
	}
	postPage(markEnd, page.Bytes())
}
