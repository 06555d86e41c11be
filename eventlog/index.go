package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/plain"
)

// To find the messages on a subject, a server inflates and scans every block of the stream that
// could hold one. So that one name's history does not cost that, the index keeps the decisions
// again, in runs that are divided by name, where they compress to a few dozen bytes each. Runs are
// merged as they pile up, so a reader visits only a few blocks however long the stream is.
//
// It is only a cache. A reader takes from the stream itself whatever it does not find there.
const indexPart = "index"

var indexFormat = fmt.Sprintf("3.%08x", crc32.ChecksumIEEE([]byte(plain.Layout(reflect.TypeFor[events.Origin]()))))

// An index is one projection's part of the hub's index stream.
type index struct {
	decisions *Decisions
	stream    *stream
	codec     lineCodec
}

// A catalog lists the runs, which follow each other without a gap. Storing it is what makes a run count.
type catalog struct {
	Format string `json:"format"`
	Runs   []run  `json:"runs"`
}

// A run is a stretch of a decision stream. The index has its shelves in order, in consecutive
// messages. A shelf is its bundles, as compressed lines that are cut into chunks.
type run struct {
	// After is the sequence before its first decision, and Through is its last.
	After   uint64 `json:"after"`
	Through Cursor `json:"through"`
	// Level counts the merges that it has been through.
	Level int `json:"level"`
	// First is the sequence of its first chunk, and Chunks has their number for each shelf.
	First  uint64          `json:"first"`
	Chunks [shelves]uint64 `json:"chunks"`
}

func (h *Hub) indexPrefix() string { return "fleetfold." + h.name + "." + indexPart + "." }

func (x *index) subject(token string) string {
	return x.decisions.hub.indexPrefix() + string(x.decisions.projection) + "." + token
}

func (x *index) catalogSubject() string  { return x.subject("catalog") }
func (x *index) runSubject(r run) string { return x.subject(strconv.FormatUint(r.First, 10)) }

// runs returns none if the catalog is damaged, or is of another format, stream or pruning. The first
// begins after floor, where the stream is pruned.
func (x *index) runs(ctx context.Context) (_ []run, floor uint64, _ error) {
	pruning, err := x.decisions.hub.Pruning(ctx)
	if err == nil {
		floor, err = x.decisions.Floor(ctx, pruning)
	}
	if err != nil {
		return nil, 0, err
	}
	msg, err := x.stream.lastOn(ctx, x.catalogSubject())
	var c catalog
	if msg == nil || json.Unmarshal(msg.payload, &c) != nil || c.Format != indexFormat || len(c.Runs) == 0 || c.Runs[0].After != floor {
		return nil, floor, err
	}
	last := c.Runs[len(c.Runs)-1].Through
	decision, err := x.decisions.At(ctx, last.Sequence)
	if _, missing := errors.AsType[*DecisionError](err); missing {
		return nil, floor, nil
	}
	if err != nil || decision.Cursor() != last {
		return nil, floor, err
	}
	return c.Runs, floor, nil
}

var errRunDamaged = errors.New("a part of the index is missing or damaged")

// shelf yields the bundles that a run has on a shelf.
func (x *index) shelf(ctx context.Context, r run, shelf int) Lines {
	chunks := &chunkReader{next: r.First, fetch: func(sequence uint64) ([]byte, error) {
		msg, err := x.stream.at(ctx, sequence)
		if err != nil {
			return nil, err
		}
		if msg == nil || msg.subject != x.runSubject(r) {
			return nil, errRunDamaged
		}
		return msg.payload, nil
	}}
	for _, count := range r.Chunks[:shelf] {
		chunks.next += count
	}
	chunks.end = chunks.next + r.Chunks[shelf]
	return x.codec.inflate(chunks, byLength)
}

// A chunkReader joins the payloads of the messages from next up to end.
type chunkReader struct {
	next, end uint64
	fetch     func(sequence uint64) ([]byte, error)
	chunk     bytes.Reader
}

func (c *chunkReader) Read(into []byte) (int, error) {
	for ; c.chunk.Len() == 0 && c.next < c.end; c.next++ {
		payload, err := c.fetch(c.next)
		if err != nil {
			return 0, err
		}
		c.chunk.Reset(payload)
	}
	return c.chunk.Read(into)
}

// dropIndex removes the copies of decisions that a pruning has removed, with all the others.
func (h *Hub) dropIndex(ctx context.Context) error {
	index, err := h.store.openStream(ctx, resourceName(h.name, indexPart))
	if index == nil {
		return err
	}
	return index.purge(ctx)
}
