package eventlog

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const progressBucket = "fleetfold_progress"

// SetProgress notes that the decisions of all facts up to a position are stored. The streams alone
// cannot say so, since most facts cause none. The note informs; nothing's correctness rests on it.
func (h *Hub) SetProgress(ctx context.Context, position events.Position) error {
	value, err := events.Marshal(position)
	if err != nil {
		return err
	}
	put := func(bucket jetstream.KeyValue) error {
		_, err := try(ctx, h.store.js, requestTimeout, func(ctx context.Context) (uint64, error) { return bucket.Put(ctx, h.name, value) })
		return err
	}
	if known := h.store.progress.Load(); known != nil && put(*known) == nil {
		return nil
	}
	bucket, err := h.store.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: progressBucket})
	if err == nil {
		h.store.progress.Store(&bucket)
		err = put(bucket)
	}
	if err != nil {
		return fmt.Errorf("note the progress of hub %q: %w", h.name, err)
	}
	return nil
}

// Progress returns the position last given to [Hub.SetProgress], or the zero value.
func (h *Hub) Progress(ctx context.Context) (events.Position, error) {
	var position events.Position
	_, err := h.store.readKey(ctx, progressBucket, h.name, &position)
	return position, err
}
