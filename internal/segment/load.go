package segment

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// maxPart bounds a block or a table, compressed or not, far above any that is written.
	maxPart = 512 << 20
	// A reader remembers tables up to cachedTables bytes, and its last cachedBlocks blocks.
	cachedTables = 64 << 20
	cachedBlocks = 8
)

var decompressor = sync.OnceValues(func() (*zstd.Decoder, error) { return zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxPart)) })

// A Reader reads the segments of a catalog, for the length of one question. It is safe for concurrent use.
type Reader struct {
	*Catalog
	*cache
	archive Archive
	// after is the fact before the first segment that is read.
	after uint64
}

type cache struct {
	baseFacts atomic.Pointer[cachedBlock]

	mu         sync.Mutex
	tables     map[events.Hash]*table
	tableBytes int64
	blocks     []cachedBlock
}

type cachedBlock struct {
	digest events.Hash
	events any
}

// NewReader reads nothing yet.
func NewReader(catalog *Catalog, archive Archive) *Reader {
	return &Reader{Catalog: catalog, archive: archive, cache: &cache{tables: map[events.Hash]*table{}}}
}

// Recover returns a reader of a segment and all before it, which needs no store. Its catalog lists only the segments.
func Recover(ctx context.Context, archive Archive, name string) (*Reader, error) {
	r, entry, header := NewReader(&Catalog{}, archive), &Entry{Name: name}, make([]byte, headerSize)
	err := archive.ReadAt(ctx, name, header, 0)
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && string(header[:len(magic)]) != magic {
		return nil, fmt.Errorf("%s/%s is not a segment", archive.Place(), name)
	}
	if err != nil {
		return nil, r.fault(entry, err)
	}
	_, _ = binary.Decode(header[len(magic):], binary.BigEndian, &entry.Table) // The header has its size.
	for entry != nil {
		t, err := r.table(ctx, entry)
		if err != nil {
			return nil, err
		}
		found := t.Own
		found.Name, found.Table = entry.Name, entry.Table
		r.Segments, entry = append(r.Segments, found), t.Previous
		if entry != nil {
			// The log's folder may have been renamed.
			entry.Name = path.Join(path.Dir(name), path.Base(entry.Name))
		}
	}
	slices.Reverse(r.Segments)
	return r, nil
}

func (r *Reader) fault(entry *Entry, err error) error {
	return &Error{Place: r.archive.Place(), Entry: *entry, Err: err}
}

func (r *Reader) damaged(entry *Entry, cause error) error {
	return r.fault(entry, fmt.Errorf("%w: %w", ErrDamaged, cause))
}

// part appends an extent's content, checked and inflated.
func (r *Reader) part(ctx context.Context, entry *Entry, extent Extent, into []byte) ([]byte, error) {
	if extent.Offset < 0 || extent.Size <= 0 || extent.Size > maxPart {
		return nil, r.damaged(entry, errors.New("it names a part that cannot be"))
	}
	compressed := make([]byte, extent.Size)
	switch err := r.archive.ReadAt(ctx, entry.Name, compressed, extent.Offset); {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, r.damaged(entry, errors.New("it is cut short"))
	case err != nil:
		return nil, r.fault(entry, err)
	case sha256.Sum256(compressed) != extent.Digest:
		return nil, r.damaged(entry, fmt.Errorf("the %d bytes at offset %d do not match their digest", extent.Size, extent.Offset))
	}
	decoder, err := decompressor()
	if err != nil {
		return nil, err
	}
	data, err := decoder.DecodeAll(compressed, into)
	if err != nil {
		return nil, r.damaged(entry, err)
	}
	return data, nil
}

func (r *Reader) table(ctx context.Context, entry *Entry) (*table, error) {
	r.mu.Lock()
	t := r.tables[entry.Table.Digest]
	r.mu.Unlock()
	if t != nil {
		return t, nil
	}
	data, err := r.part(ctx, entry, entry.Table, nil)
	if err != nil {
		return nil, err
	}
	t = new(table)
	if err = json.Unmarshal(data, t); t.Format > Format {
		return nil, r.fault(entry, fmt.Errorf("its format is %d: %w", t.Format, events.ErrNewerFormat))
	} else if err != nil {
		return nil, r.damaged(entry, err)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.tableBytes < cachedTables {
		r.tables[entry.Table.Digest], r.tableBytes = t, r.tableBytes+entry.Table.Size
	}
	return t, nil
}

// load returns a block's events. A search remembers it, since a question's next one often comes back to it.
func load[T any](ctx context.Context, r *Reader, entry *Entry, extent Extent, search bool, decode func([]byte) ([]T, error)) ([]T, error) {
	r.mu.Lock()
	blocks := r.blocks
	r.mu.Unlock()
	for _, block := range blocks {
		if known, ok := block.events.([]T); ok && block.digest == extent.Digest {
			return known, nil
		}
	}
	data, err := r.part(ctx, entry, extent, nil)
	if err != nil {
		return nil, err
	}
	decoded, err := decode(data)
	if err != nil {
		return nil, r.damaged(entry, err)
	}
	if search {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.blocks = append([]cachedBlock{{extent.Digest, decoded}}, r.blocks[:min(len(r.blocks), cachedBlocks-1)]...)
	}
	return decoded, nil
}

// CheckHeaders is [Reader.CheckHeader] for every segment.
func (r *Reader) CheckHeaders(ctx context.Context) error {
	for i := range r.Segments {
		if err := r.CheckHeader(ctx, &r.Segments[i]); err != nil {
			return err
		}
	}
	return nil
}

// CheckHeader holds a segment's header, which only [Recover] relies on, against its entry.
func (r *Reader) CheckHeader(ctx context.Context, entry *Entry) error {
	header := make([]byte, headerSize)
	err := r.archive.ReadAt(ctx, entry.Name, header, 0)
	if errors.Is(err, io.ErrUnexpectedEOF) || err == nil && string(header) != string(entry.header()) {
		return r.damaged(entry, errors.New("its header is not the one that was written"))
	}
	if err != nil {
		return r.fault(entry, err)
	}
	return nil
}
