package eventlog

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
)

const positionsBucket = streams.Positions

// ErrSuperseded means that another process has claimed a durable name, or removed its position.
var ErrSuperseded = errors.New("another process has taken over the durable name")

// A Cursor is the last decision that a reader has dealt with in one stream. The zero value precedes
// every stream.
type Cursor struct {
	Log      uuid.UUID `json:"log,omitzero"`
	Epoch    string    `json:"epoch,omitempty"`
	Sequence uint64    `json:"sequence"`
	// Fact and Time are the decision's. They tell a stream that is being rebuilt from one whose log
	// was restored from an older backup.
	Fact uint64    `json:"fact,omitzero"`
	Time time.Time `json:"time,omitzero"`
}

// Cursor returns the place of a reader that has dealt with the decision.
func (d StoredDecision) Cursor() Cursor {
	return Cursor{Log: d.Log, Epoch: d.Epoch, Sequence: d.Sequence, Fact: d.Fact, Time: d.Time}
}

// A Bookmark is how far a subscriber has come in a hub's decisions.
type Bookmark struct {
	// Streams lacks the projections whose present state is still to be delivered.
	Streams map[events.Projection]Cursor `json:"streams"`
	// Filter describes what the subscriber asked for. It has passed over everything else.
	Filter string `json:"filter,omitempty"`
	// FromFact and FromTime are where it was asked to start, which the streams may not have reached.
	FromFact uint64    `json:"fromFact,omitzero"`
	FromTime time.Time `json:"fromTime,omitzero"`
}

// A Durable keeps one named subscriber's bookmark. It is not safe for concurrent use.
//
// Deprecated: internal to fleetfold. Use subscribe.Options.Durable.
type Durable struct {
	hub      *Hub
	name     string
	bucket   jetstream.KeyValue
	record   durableRecord
	revision uint64
}

type durableRecord struct {
	// Owner is new for every claim, so that a writer can recognise a write whose answer it lost.
	Owner    uuid.UUID `json:"owner"`
	Bookmark Bookmark  `json:"position"`
}

// ClaimDurable takes a durable name over, creating it if need be. Whoever had it before gets
// [ErrSuperseded] from its next save. If accept refuses the saved bookmark, nothing changes.
//
// Deprecated: internal to fleetfold. Use subscribe.Options.Durable.
func (h *Hub) ClaimDurable(ctx context.Context, name string, accept func(Bookmark) error) (*Durable, error) {
	bucket, err := h.store.ensurePositions(ctx)
	if err != nil {
		return nil, err
	}
	for {
		d := &Durable{hub: h, name: name, bucket: bucket}
		if d.revision, err = h.store.readKey(ctx, positionsBucket, h.durableKey(name), &d.record); err != nil {
			return nil, err
		}
		if err := accept(d.record.Bookmark); err != nil {
			return nil, err
		}
		d.record.Owner = uuid.New()
		if err := d.Save(ctx, d.record.Bookmark); err == nil {
			return d, nil
		} else if !errors.Is(err, ErrSuperseded) {
			return nil, err
		}
	}
}

func (s *Store) ensurePositions(ctx context.Context) (jetstream.KeyValue, error) {
	return s.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: positionsBucket})
}

// Bookmark returns what was last saved, or the zero value.
func (d *Durable) Bookmark() Bookmark { return d.record.Bookmark }

// Save stores a bookmark, unless the name has been claimed again.
func (d *Durable) Save(ctx context.Context, bookmark Bookmark) error {
	record, key := durableRecord{Owner: d.record.Owner, Bookmark: bookmark}, d.hub.durableKey(d.name)
	value, err := events.Marshal(record)
	if err != nil {
		return err
	}
	for {
		revision, err := retry(ctx, d.hub.store.js, func(ctx context.Context) (uint64, error) {
			if d.revision == 0 {
				return d.bucket.Create(ctx, key, value)
			}
			return d.bucket.Update(ctx, key, value, d.revision)
		})
		if err == nil {
			d.record, d.revision = record, revision
			return nil
		}
		if isRevisionConflict(err) {
			err = d.adoptOwnWrite(ctx, key)
		}
		if err != nil {
			return fmt.Errorf("save the position of %q: %w", d.name, err)
		}
	}
}

// adoptOwnWrite explains a conflict: an earlier save may have been stored without an answer.
func (d *Durable) adoptOwnWrite(ctx context.Context, key string) error {
	var stored durableRecord
	revision, err := d.hub.store.readKey(ctx, positionsBucket, key, &stored)
	if err != nil {
		return err
	}
	if stored.Owner != d.record.Owner {
		return ErrSuperseded
	}
	d.revision = revision
	return nil
}

// ForgetDurable removes a durable name's bookmark, if it has one.
//
// Deprecated: internal to fleetfold. Use subscribe.Subscriber.Forget.
func (h *Hub) ForgetDurable(ctx context.Context, name string) error {
	bucket, err := h.store.openBucket(ctx, positionsBucket)
	if bucket == nil {
		return err
	}
	if _, err := retry(ctx, h.store.js, func(ctx context.Context) (any, error) { return nil, bucket.Delete(ctx, h.durableKey(name)) }); err != nil {
		return fmt.Errorf("forget the position of %q: %w", name, err)
	}
	return nil
}

func (h *Hub) durableKey(name string) string { return h.name + "." + events.Escape(name) }
