package eventlog

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const progressBucket = "fleetfold_progress"

// A ProgressNote says how far a worker has got. The streams alone cannot, since most facts cause no decision.
type ProgressNote struct {
	// Position is the last fact whose decisions are stored in every stream.
	events.Position
	Projections map[events.Projection]ProjectionProgress `json:"projections,omitempty"`
}

// ProjectionProgress is one projection's part of a [ProgressNote].
type ProjectionProgress struct {
	// Through is the last fact whose decisions are stored. It holds only of a stream that reaches Stream.
	Through events.Position `json:"through"`
	Stream  StreamMark      `json:"stream"`
	// RulesVersion is that of the worker, which an empty stream does not show.
	RulesVersion int `json:"rulesVersion,omitzero"`
	// Fault, unless empty, says why the projection has stopped.
	Fault string `json:"fault,omitempty"`
}

// SetProgress notes that the decisions of all facts up to a position are stored.
//
// Deprecated: internal to fleetfold.
func (h *Hub) SetProgress(ctx context.Context, position events.Position) error {
	return h.SetProgressNote(ctx, ProgressNote{Position: position})
}

// SetProgressNote replaces the hub's note.
//
// Deprecated: internal to fleetfold.
func (h *Hub) SetProgressNote(ctx context.Context, note ProgressNote) error {
	value, err := events.Marshal(note)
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

// Progress returns the position of the hub's note.
func (h *Hub) Progress(ctx context.Context) (events.Position, error) {
	note, err := h.ProgressNote(ctx)
	return note.Position, err
}

// ProgressNote returns the hub's note, or the zero value.
func (h *Hub) ProgressNote(ctx context.Context) (note ProgressNote, err error) {
	_, err = h.store.readKey(ctx, progressBucket, h.name, &note)
	return note, err
}
