package segment

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
)

// BlockSize is how much is compressed at once, and so has to be inflated for one event. Tests lower it.
var BlockSize = 4 << 20

// Content is what a segment is written from.
type Content struct {
	// After is the fact before the first.
	After     events.Position
	Facts     iter.Seq2[events.Fact, error]
	Decisions map[events.Projection]iter.Seq2[Decision, error]
	// Opening, unless nil, describes Base and Kept.
	Opening *Opening
	Base    *events.Base
	Kept    map[events.Projection]iter.Seq2[Decision, error]
}

// Append writes the next segment, and returns a catalog that has it too. The same content gives the same file, so
// an attempt that is repeated leaves no second one.
func (c *Catalog) Append(ctx context.Context, archive Archive, content Content) (*Catalog, error) {
	// The name depends on the content, and a bucket wants to know the size first.
	spool, err := os.CreateTemp("", "fleetfold-segment-")
	if err != nil {
		return nil, err
	}
	// Where a file can go while it is open, not even a kill leaves it behind.
	if os.Remove(spool.Name()) != nil {
		defer os.Remove(spool.Name())
	}
	defer spool.Close()
	w := &writer{file: spool, offset: int64(headerSize), catalog: c.clone()}
	if w.compressor, err = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedBetterCompression), zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false)); err != nil {
		return nil, err
	}
	entry, err := w.write(content)
	if err != nil {
		return nil, err
	}
	if err := archive.Put(ctx, entry.Name, io.NewSectionReader(spool, 0, entry.Size())); err != nil {
		return nil, fmt.Errorf("store a segment in %s: %w", archive.Place(), err)
	}
	w.catalog.Segments = append(w.catalog.Segments, entry)
	return w.catalog, nil
}

// A writer keeps the first error of its file.
type writer struct {
	file       *os.File
	offset     int64
	compressor *zstd.Encoder
	catalog    *Catalog
	table      table
	err        error
}

func (w *writer) write(content Content) (Entry, error) {
	w.table = table{
		Format: Format, Own: Entry{Opening: content.Opening, Streams: map[events.Projection]uint64{}},
		Decisions: map[events.Projection][]decisionBlock{}, Kept: map[events.Projection][]decisionBlock{},
	}
	if n := len(w.catalog.Segments); n > 0 {
		w.table.Previous = &w.catalog.Segments[n-1]
		maps.Copy(w.table.Own.Streams, w.table.Previous.Streams)
	}
	if err := w.writeOpening(content); err != nil {
		return Entry{}, err
	}
	if err := w.writeFacts(content); err != nil {
		return Entry{}, err
	}
	for _, projection := range events.Projections() {
		if decisions := content.Decisions[projection]; decisions != nil {
			if err := w.writeDecisions(projection, decisions); err != nil {
				return Entry{}, err
			}
		}
	}
	encoded, err := events.Marshal(w.table)
	if err != nil {
		return Entry{}, err
	}
	entry := w.table.Own
	entry.Table = w.block(encoded)
	// The digest keeps a fork of the log from replacing the file.
	entry.Name = fmt.Sprintf("%s/%012d-%012d-%x.segment", entry.Through.Log, entry.After.Sequence+1, entry.Through.Sequence, entry.Table.Digest[:6])
	_, err = w.file.WriteAt(entry.header(), 0)
	return entry, errors.Join(w.err, err)
}

func (e *Entry) header() []byte {
	header, _ := binary.Append([]byte(magic), binary.BigEndian, e.Table) // An extent has a fixed size.
	return header
}

func (w *writer) block(data []byte) Extent {
	compressed := w.compressor.EncodeAll(data, nil)
	extent := Extent{Offset: w.offset, Size: int64(len(compressed)), Digest: sha256.Sum256(compressed)}
	if w.err == nil {
		_, w.err = w.file.WriteAt(compressed, w.offset)
	}
	w.offset += extent.Size
	return extent
}

func (w *writer) writeOpening(content Content) error {
	if content.Opening == nil {
		return nil
	}
	var e encoder
	for line, err := range content.Base.All() {
		if err != nil {
			return err
		}
		if len(e.data) >= BlockSize {
			w.table.Base, e.data = append(w.table.Base, w.block(e.data)), e.data[:0]
		}
		e.bytes(line)
	}
	w.table.Base = append(w.table.Base, w.block(e.data))
	for _, projection := range events.Projections() {
		if content.Kept[projection] == nil {
			continue
		}
		blocks := decisionBlocks{writer: w}
		for decision, err := range content.Kept[projection] {
			if err != nil {
				return err
			}
			blocks.add(decision)
			w.table.Own.Streams[projection] = decision.Sequence
			if w.table.Previous == nil {
				w.catalog.noteDecision(decision)
			}
		}
		if kept := blocks.flush(); kept != nil {
			w.table.Kept[projection] = kept
		}
	}
	if w.table.Previous != nil {
		return nil
	}
	return w.catalog.noteBase(content.Base)
}

func (w *writer) writeFacts(content Content) error {
	var e encoder
	own, after, seen := &w.table.Own, content.After, terms{}
	flush := func() {
		if len(e.data) > 0 {
			after.Log = own.Through.Log
			w.table.Facts = append(w.table.Facts, factBlock{w.block(e.data), after, own.Through, seen.summary()})
			e, after, seen = encoder{data: e.data[:0]}, own.Through, terms{}
		}
	}
	for fact, err := range content.Facts {
		if err != nil {
			return err
		}
		e.addFact(fact)
		seen.add(fact.Type, fact.Subject)
		w.catalog.noteFact(fact)
		own.Through = fact.Position
		own.Events++
		if len(e.data) >= BlockSize {
			flush()
		}
	}
	flush()
	if len(w.table.Facts) == 0 {
		return errors.New("a segment needs a fact")
	}
	own.After = w.table.Facts[0].After
	return nil
}

func (w *writer) writeDecisions(projection events.Projection, decisions iter.Seq2[Decision, error]) error {
	blocks := decisionBlocks{writer: w}
	for decision, err := range decisions {
		if err != nil {
			return err
		}
		blocks.add(decision)
		w.catalog.noteDecision(decision)
		w.table.Own.Streams[projection] = decision.Sequence
		w.table.Own.Events++
	}
	if written := blocks.flush(); written != nil {
		w.table.Decisions[projection] = written
	}
	return nil
}

// decisionBlocks writes decisions of one stream.
type decisionBlocks struct {
	*writer
	encoder
	firstFact uint64
	seen      terms
	written   []decisionBlock
}

func (b *decisionBlocks) add(decision Decision) {
	if len(b.data) == 0 {
		b.firstFact, b.seen = decision.Fact, terms{}
	}
	b.addDecision(decision)
	b.seen.add(decision.Type, decision.Subject)
	if len(b.data) >= BlockSize {
		b.flush()
	}
}

func (b *decisionBlocks) flush() []decisionBlock {
	if len(b.data) > 0 {
		b.written = append(b.written, decisionBlock{b.block(b.data), b.sequence, b.firstFact, b.fact, b.seen.summary()})
		b.encoder = encoder{data: b.data[:0]}
	}
	return b.written
}
