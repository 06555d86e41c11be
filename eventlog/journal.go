package eventlog

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// A Journal holds what one receiver is owed from one projection. It is not safe for concurrent use.
//
// Deprecated: internal to fleetfold. [Hub.Receivers] says how the receivers stand.
type Journal struct {
	stream  *stream
	subject string
	// last is the sequence of the last entry that was read or written. Every write names it.
	last uint64
}

// A JournalEntry is the notifier's own data, under a heading that is all that others read.
//
// Deprecated: internal to fleetfold.
type JournalEntry struct {
	// Cursor is the last decision that has been dealt with.
	Cursor Cursor `json:"cursor"`
	Deliveries
	Data []byte `json:"-"`
}

// Deliveries says how a receiver's notifications are going.
type Deliveries struct {
	// Firing counts the episodes that have fired and not resolved, and Waiting the notifications that are being delivered.
	Firing  int `json:"firing"`
	Waiting int `json:"waiting"`
	// Delivered counts those that the receiver has taken, the last of them at LastDelivery.
	Delivered    uint64    `json:"delivered"`
	LastDelivery time.Time `json:"lastDelivery,omitzero"`
	// FailingSince is set while nothing can be delivered. The last error stays after that has passed.
	FailingSince time.Time `json:"failingSince,omitzero"`
	LastError    string    `json:"lastError,omitempty"`
	LastErrorAt  time.Time `json:"lastErrorAt,omitzero"`
	// SkippedAt is when the receiver last had to go on from the present state, since the decisions before that were gone.
	SkippedAt time.Time `json:"skippedAt,omitzero"`
}

func (h *Hub) receiverPrefix() string { return "fleetfold." + h.name + ".receivers." }

// Journal opens a receiver's journal, which is to be read to its end before it is written. A receiver is named as a hub is.
//
// Deprecated: internal to fleetfold.
func (h *Hub) Journal(ctx context.Context, receiver string, projection events.Projection) (*Journal, error) {
	config := h.store.streamConfig(streams.Receivers, streams.ReceiverSubjects)
	// Every purge would compress its blocks again.
	config.Compression = jetstream.NoCompression
	stream, err := h.store.ensureStream(ctx, config)
	return &Journal{stream: stream, subject: h.receiverPrefix() + receiver + "." + string(projection)}, err
}

// Entries yields all, oldest first.
func (j *Journal) Entries(ctx context.Context) iter.Seq2[JournalEntry, error] {
	return flow.Map(j.stream.read(ctx, query{through: Follow - 1, filters: []string{j.subject}, firstFault: damagedJournal}), func(msg *message) (JournalEntry, error) {
		j.last = msg.sequence
		return parseJournalEntry(msg)
	})
}

func damagedJournal(context.Context, uint64) error {
	return fmt.Errorf(`stream %s lacks a part of a receiver's journal: "fleetfold notify forget" starts the receiver anew`, streams.Receivers)
}

func parseJournalEntry(msg *message) (entry JournalEntry, _ error) {
	data, err := msg.data()
	heading, rest, _ := bytes.Cut(data, []byte("\n"))
	if err == nil {
		err = json.Unmarshal(heading, &entry)
	}
	if err != nil {
		return entry, fmt.Errorf("message %d of stream %s: %w", msg.sequence, streams.Receivers, err)
	}
	entry.Data = rest
	return entry, nil
}

// Append stores an entry and returns its sequence. After an error the entry may be stored or not, and the journal is to be opened again.
func (j *Journal) Append(ctx context.Context, entry JournalEntry) (uint64, error) {
	heading, err := events.Marshal(entry)
	if err != nil {
		return 0, err
	}
	msg, err := pack(j.subject, events.Header{}, slices.Concat(heading, []byte("\n"), entry.Data), payloadLimit(j.stream.js))
	if err != nil {
		return 0, err
	}
	ack, err := try(ctx, j.stream.js, writeTimeout, func(ctx context.Context) (*jetstream.PubAck, error) {
		return j.stream.js.PublishMsg(ctx, msg, jetstream.WithExpectLastSequencePerSubject(j.last), jetstream.WithRetryAttempts(0))
	})
	if isRevisionConflict(err) {
		err = ErrConflict
	}
	if err != nil {
		return 0, fmt.Errorf("write to stream %s: %w", streams.Receivers, asFull(err))
	}
	j.last = ack.Sequence
	return j.last, nil
}

// PurgeBefore removes the entries before a sequence.
func (j *Journal) PurgeBefore(ctx context.Context, sequence uint64) error {
	return j.stream.purgeBefore(ctx, sequence, jetstream.WithPurgeSubject(j.subject))
}

// Clear removes all entries.
func (j *Journal) Clear(ctx context.Context) error {
	j.last = 0
	return j.stream.purge(ctx, jetstream.WithPurgeSubject(j.subject))
}
