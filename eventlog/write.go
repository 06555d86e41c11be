package eventlog

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/fleetfold/fleetfold/internal/core/wait"
)

const (
	// An atomic batch costs about six syncs and a lone message one, so short runs go one by one.
	minBatch = 8
	// maxBatch is the server's limit by default.
	maxBatch      = 1000
	maxBatchBytes = 8 << 20
	writeTimeout  = 10 * time.Second
	// Nobody deletes a stream, creates it again and fills it to longStream messages within regrowthTime.
	longStream   = 1000
	regrowthTime = 100 * time.Millisecond
)

// A writer appends to a stream exactly once.
type writer struct {
	stream *stream
	// last is the sequence of the last message known to be stored. pending follows it directly.
	last    uint64
	pending []*nats.Msg
	// confirmed is when the last write was sent, if it was acknowledged.
	confirmed time.Time
	// batchLimit, unless 0, replaces maxBatch for a server that has refused a batch for its length.
	batchLimit int
}

func (w *writer) payloadLimit() int64 { return payloadLimit(w.stream.js) }

func payloadLimit(js jetstream.JetStream) int64 {
	return max(js.Conn().MaxPayload(), minPayload) - headerRoom
}

// flush stores the pending messages. After an error, those that are not known to be stored stay pending.
func (w *writer) flush(ctx context.Context) error {
	if len(w.pending) == 0 {
		return nil
	}
	// The expected sequence would also fit a stream that was recreated and has grown as long.
	if w.last < longStream || time.Since(w.confirmed) > regrowthTime {
		if _, err := w.stream.current(ctx); err != nil {
			return err
		}
	}
	deadline, wasRefused := time.Now().Add(retryTimeout), false
	var denied denials
	for len(w.pending) > 0 {
		sent := time.Now()
		count, sendErr := try(ctx, w.stream.js, writeTimeout, func(ctx context.Context) (int, error) {
			// A lone message shows a refusal sooner.
			return w.send(ctx, denied > 0)
		})
		forbidden := denied.final(sendErr)
		w.confirmed = sent
		if sendErr != nil {
			w.confirmed = time.Time{}
			// The failed write may be stored whole, in part or not at all.
			var err error
			if count, err = w.countStored(ctx); err != nil {
				return err
			}
		}
		if count > 0 {
			clear(w.pending[:count])
			w.pending, w.last = w.pending[count:], w.last+uint64(count)
			deadline, wasRefused = time.Now().Add(retryTimeout), false
			continue
		}
		// A store that is closing refuses with the code of a full one, but only once.
		if wasRefused && refusedForRoom(sendErr) {
			return fmt.Errorf("stream %s: %w (%w)", w.stream.name(), ErrFull, sendErr)
		}
		wasRefused = refusedForRoom(sendErr)
		if forbidden || time.Now().After(deadline) {
			return fmt.Errorf("write to stream %s: %w", w.stream.name(), sendErr)
		}
		if err := wait.For(ctx, retryPause); err != nil {
			return err
		}
	}
	return nil
}

// send writes one message or one atomic batch, fenced by the sequence that it must follow. Only
// one write is ever in flight: pipelined writes could line up again behind a rival's.
func (w *writer) send(ctx context.Context, alone bool) (int, error) {
	batch := w.nextBatch()
	batch[0].Header.Set(jetstream.ExpectedLastSeqHeader, strconv.FormatUint(w.last, 10))
	if alone || len(batch) < minBatch {
		_, err := w.stream.js.PublishMsg(ctx, batch[0], jetstream.WithRetryAttempts(0))
		return 1, err
	}
	_, err := jetstreamext.PublishMsgBatch(ctx, w.stream.js, batch)
	if hasCode(err, codeBatchTooLarge) {
		w.batchLimit = len(batch) / 2
	}
	return len(batch), err
}

func (w *writer) nextBatch() []*nats.Msg {
	count, size := 0, 0
	for count < min(len(w.pending), cmp.Or(w.batchLimit, maxBatch)) && size < maxBatchBytes {
		size += len(w.pending[count].Data)
		count++
	}
	return w.pending[:count]
}

// countStored reports how many of the pending messages the stream already holds.
func (w *writer) countStored(ctx context.Context) (int, error) {
	info, err := w.stream.current(ctx)
	if err != nil {
		return 0, err
	}
	end := info.State.LastSeq
	if end == w.last {
		return 0, nil
	}
	if w.last < end && end-w.last <= uint64(len(w.pending)) {
		count := int(end - w.last) //nolint:gosec // It is at most len(w.pending).
		tail, err := w.stream.get(ctx, end)
		if err != nil {
			return 0, err
		}
		if tail != nil && sameEvent(tail, w.pending[count-1]) {
			return count, nil
		}
	}
	return 0, fmt.Errorf("stream %s ends at %d, not %d: %w", w.stream.name(), end, w.last, ErrConflict)
}

// sameEvent tells our own write from a rival's. Equal events imply equal predecessors: a fact's hash
// covers them, and a decision's id fixes its place.
func sameEvent(stored *message, sent *nats.Msg) bool {
	return stored.subject == sent.Subject && stored.header.Get("ce-id") == sent.Header.Get("ce-id") &&
		stored.header.Get("ce-hash") == sent.Header.Get("ce-hash") &&
		bytes.Equal(stored.payload, sent.Data)
}
