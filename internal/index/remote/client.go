package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/query"
)

// ErrLost means that the process which had the index has failed or gone.
var ErrLost = errors.New("the process that has the index did not answer")

const (
	// openTimeout covers the update that opens the queries. A server that refuses the subject does so in silence.
	openTimeout = 3 * time.Second
	pageTimeout = 30 * time.Second
)

// A Client is queries that another process answers.
type Client struct {
	conn    *nats.Conn
	subject string
	reach   query.Reach
}

// Open returns [ErrLost] if no process offers the hub's index.
func Open(ctx context.Context, conn *nats.Conn, hub string) (*Client, error) {
	limited, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	refusal := conn.LastError()
	go func() {
		_ = wait.Until(limited, 10*time.Millisecond, func() bool { return conn.LastError() != refusal }) //nolint:errorlint // Each refusal is a new value.
		cancel()
	}()
	msg, err := conn.RequestWithContext(limited, subjectOf(hub), nil)
	if err != nil || !bytes.HasPrefix(msg.Data, []byte{markEnd}) {
		return nil, cmp.Or(context.Cause(ctx), ErrLost)
	}
	c, reach := &Client{conn: conn, subject: msg.Reply}, codec.NewDecoder(msg.Data[1:])
	reach.Value(&c.reach)
	return c, reach.Err()
}

// Close lets the other process forget the queries, as it would by itself in time.
func (c *Client) Close() { _ = c.conn.Publish(c.subject, nil) }

// Reach implements [query.Queries].
func (c *Client) Reach() query.Reach { return c.reach }

// Locate implements [query.Queries].
func (c *Client) Locate(ctx context.Context, bound query.Bound) (events.Position, error) {
	return query.First(receive(ctx, c, reflected[events.Position](), request{Method: "Locate", Bound: bound}))
}

// History implements [query.Queries].
func (c *Client) History(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return receive(ctx, c, rows, request{Method: "History", Selection: selection})
}

// Tracks implements [query.Queries].
func (c *Client) Tracks(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return receive(ctx, c, rows, request{Method: "Tracks", Selection: selection})
}

// Facts implements [query.Queries].
func (c *Client) Facts(ctx context.Context, selection query.FactSelection) iter.Seq2[events.Fact, error] {
	facts := receive(ctx, c, reflected[query.FlatFact](), request{Method: "Facts", Facts: selection})
	return flow.Map(facts, func(fact query.FlatFact) (events.Fact, error) { return fact.Fact(), nil })
}

// Tallies implements [query.Queries].
func (c *Client) Tallies(ctx context.Context, at query.Selection) iter.Seq2[query.Tally, error] {
	return receive(ctx, c, reflected[query.Tally](), request{Method: "Tallies", Selection: at})
}

func receive[T any](ctx context.Context, c *Client, w wire[T], r request) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var encoded codec.Encoder
		encoded.Value(&r)
		for subject, data, last := c.subject, encoded.Bytes(), false; !last; data = nil {
			var (
				page *codec.Decoder
				err  error
			)
			page, subject, last, err = c.page(ctx, subject, data)
			for item := new(T); err == nil && page.More(); {
				w.read(page, item)
				err = page.Err()
				if err == nil && !yield(*item, nil) {
					_ = c.conn.Publish(subject, nil) // The other process would give up in time.
					return
				}
			}
			if err != nil {
				yield(*new(T), err)
				return
			}
		}
	}
}

// page asks on a subject, and returns the subject of the next page too.
func (c *Client) page(ctx context.Context, subject string, request []byte) (_ *codec.Decoder, next string, last bool, _ error) {
	limited, cancel := context.WithTimeout(ctx, pageTimeout)
	defer cancel()
	var data []byte
	for {
		msg, err := c.conn.RequestWithContext(limited, subject, request)
		if err != nil || len(msg.Data) == 0 {
			return nil, "", true, cmp.Or(context.Cause(ctx), ErrLost)
		}
		data = append(data, msg.Data[1:]...)
		switch mark := msg.Data[0]; mark {
		case markPart:
			subject, request = msg.Reply, nil
		case markError:
			return nil, "", true, fmt.Errorf("%w: %s", ErrLost, data)
		default:
			page, err := s2.Decode(nil, data)
			return codec.NewDecoder(page), msg.Reply, mark == markEnd, err
		}
	}
}
