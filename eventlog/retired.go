package eventlog

import (
	"context"
	"iter"
)

// indexPart names the stream in which the workers of format 1 kept an index.
const indexPart = "index"

// SegmentLength was the number of decisions that were indexed at a time.
//
// Deprecated: the store holds no index.
const SegmentLength = 16384

// Find is [Decisions.Read].
//
// Deprecated: use that.
func (d *Decisions) Find(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	return d.Read(ctx, after, through, filters...)
}

// Index returns the stream's last sequence.
//
// Deprecated: the store holds no index.
func (d *Decisions) Index(ctx context.Context, _ uint64) (uint64, error) {
	tail, err := d.Tail(ctx)
	return tail.Sequence, err
}

// dropIndex frees the room that such an index takes.
func (h *Hub) dropIndex(ctx context.Context) error {
	retired, err := h.store.openStream(ctx, resourceName(h.name, indexPart))
	if retired == nil {
		return err
	}
	return h.store.js.DeleteStream(ctx, retired.name())
}
