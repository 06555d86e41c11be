package eventlog

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"
)

// To find the messages on a subject, a server inflates and scans every block of the stream that
// could hold one. So that one name's history does not cost that, the index keeps the decisions
// again, sorted by name within each segment, where they compress to a few dozen bytes each.
//
// It is only a cache. A bundle says which stretch of the stream it stands for, and a reader takes
// any stretch for which it finds none from the stream itself.
const (
	indexPart = "index"
	// SegmentLength is how many decisions [Decisions.Index] takes at a time, and so about how many
	// [Decisions.Find] has the server look through.
	SegmentLength = 1 << 15
	// maxBundled ends a segment early, so that a bundle fits a message even if one name has all the decisions.
	maxBundled = 1 << 13
)

func (h *Hub) indexPrefix() string { return "fleetfold." + h.name + "." + indexPart + "." }

// Index brings the index up to date with a stream, but for its last decisions, which are fewer than
// length. Several callers at once do no harm, though all but one may fail.
func (d *Decisions) Index(ctx context.Context, length uint64) error {
	tail, err := d.Tail(ctx)
	if err != nil || tail.Sequence < length {
		return err
	}
	config := d.hub.store.streamConfig(resourceName(d.hub.name, indexPart), d.hub.indexPrefix()+">")
	// A cap would be reserved, and bundles are compressed already.
	config.MaxBytes, config.Compression = 0, jetstream.NoCompression
	index, err := d.hub.store.ensureStream(ctx, config)
	if err != nil {
		return err
	}
	last, floor, err := d.indexed(ctx, index)
	if err == nil && last.Sequence == 0 {
		// Whatever is there belongs to an earlier stream, or is of another format.
		err = index.purge(ctx, jetstream.WithPurgeSubject(d.shelfSubject("*")))
	}
	for after := max(last.Sequence, floor); err == nil && after+length <= tail.Sequence; {
		after, err = d.indexSegment(ctx, index, after, after+length)
	}
	if err != nil {
		return fmt.Errorf("index the %s decisions: %w", d.projection, err)
	}
	return nil
}

// indexed returns the last decision in the index, or the zero value if the index has none of this
// stream's. The index is of no use up to floor, where the stream is pruned.
func (d *Decisions) indexed(ctx context.Context, index *stream) (last Cursor, floor uint64, _ error) {
	pruning, err := d.hub.Pruning(ctx)
	if err == nil {
		floor, err = d.Floor(ctx, pruning)
	}
	if err != nil {
		return Cursor{}, 0, err
	}
	msg, err := index.lastOn(ctx, d.shelfSubject("*"))
	if msg == nil {
		return Cursor{}, floor, err
	}
	s, ok := segmentOf(msg)
	if !ok {
		return Cursor{}, floor, nil
	}
	decision, err := d.At(ctx, s.Through.Sequence)
	if _, missing := errors.AsType[*DecisionError](err); missing || decision.Cursor() != s.Through && err == nil {
		return Cursor{}, floor, nil
	}
	return decision.Cursor(), floor, err
}

// indexSegment returns where the segment ended, which is at the latest at through.
func (d *Decisions) indexSegment(ctx context.Context, index *stream, after, through uint64) (uint64, error) {
	s, bundles := segment{Format: bundleFormat, After: after}, make([]bundle, shelves)
	for decision, err := range d.Read(ctx, after, through) {
		if err != nil {
			return 0, err
		}
		shelf, _ := shelfOf(decision.Subject)
		s.Through = decision.Cursor()
		if bundles[shelf].add(decision); bundles[shelf].count == maxBundled {
			break
		}
	}
	info, err := index.current(ctx)
	if err != nil {
		return 0, err
	}
	w := writer{stream: index, last: info.State.LastSeq}
	for shelf := range bundles {
		msg, err := d.bundleMessage(s, shelf, &bundles[shelf])
		if err != nil {
			return 0, err
		}
		if int64(len(msg.Data)) <= w.payloadLimit() {
			w.pending = append(w.pending, msg)
		}
	}
	return s.Through.Sequence, w.flush(ctx)
}

// dropIndex removes the copies of decisions that a pruning has removed, with all the others.
func (h *Hub) dropIndex(ctx context.Context) error {
	index, err := h.store.openStream(ctx, resourceName(h.name, indexPart))
	if index == nil {
		return err
	}
	return index.purge(ctx)
}
