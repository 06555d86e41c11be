package eventlog

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const (
	signedBucket = "fleetfold_signed"
	// copyKey is the metadata of a fact stream that a restore has created.
	copyKey = "fleetfold.copy"
)

// CopyID sets a log that was restored from an archive apart from the original, whose id is empty, and from other copies.
func (l *Log) CopyID() string { return l.stream.info.Config.Metadata[copyKey] }

// Signed decodes the record of the hub's last signed checkpoint, and returns its revision, or 0 if there is none.
//
// Deprecated: internal to fleetfold.
func (h *Hub) Signed(ctx context.Context, record any) (revision uint64, err error) {
	return h.store.readKey(ctx, signedBucket, h.name, record)
}

// SetSigned replaces that record. It returns [ErrConflict] if it no longer has the revision.
//
// Deprecated: internal to fleetfold.
func (h *Hub) SetSigned(ctx context.Context, record any, revision uint64) error {
	value, err := events.Marshal(record)
	if err != nil {
		return err
	}
	bucket, err := h.store.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: signedBucket})
	if err != nil {
		return err
	}
	_, err = retry(ctx, h.store.js, func(ctx context.Context) (uint64, error) {
		if revision == 0 {
			return bucket.Create(ctx, h.name, value)
		}
		return bucket.Update(ctx, h.name, value, revision)
	})
	if isRevisionConflict(err) {
		err = ErrConflict
	}
	if err != nil {
		return fmt.Errorf("store the signed checkpoint of hub %q: %w", h.name, err)
	}
	return nil
}
