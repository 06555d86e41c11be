package eventlog

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const (
	// SegmentLength is how many decisions [Decisions.Index] takes at a time, and so about how many
	// [Decisions.Find] has the server look through.
	SegmentLength = 1 << 14
	// maxSegmentBytes ends a segment of large decisions early.
	maxSegmentBytes = 32 << 20
	// mergeWidth is how many runs of one level become one of the next.
	mergeWidth = 4
	chunkSize  = 256 << 10
)

// Index brings the index up to date with a stream, but for its last decisions, which are fewer than
// length. It returns the sequence up to which the index goes. Several callers at once do no harm,
// though all but one may fail.
func (d *Decisions) Index(ctx context.Context, length uint64) (uint64, error) {
	tail, err := d.Tail(ctx)
	if err != nil || tail.Sequence < length {
		return 0, err
	}
	x, err := d.openIndexer(ctx)
	for err == nil && x.end+length <= tail.Sequence {
		err = x.addSegment(ctx, x.end+length)
	}
	if errors.Is(err, errRunDamaged) {
		// The next call begins anew.
		err = errors.Join(err, x.stream.purge(ctx, jetstream.WithPurgeSubject(x.catalogSubject())))
	}
	if err != nil {
		return 0, fmt.Errorf("index the %s decisions: %w", d.projection, err)
	}
	return x.end, nil
}

// An indexer adds to an index. Its writer's fence keeps a rival's messages out of a run, and a
// catalog from replacing one that it did not start from.
type indexer struct {
	index
	writer writer
	listed []run
	// end is the sequence of the decision before the next segment.
	end uint64
}

func (d *Decisions) openIndexer(ctx context.Context) (*indexer, error) {
	config := d.hub.store.streamConfig(resourceName(d.hub.name, indexPart), d.hub.indexPrefix()+">")
	// A cap would be reserved, and chunks are compressed already.
	config.MaxBytes, config.Compression = 0, jetstream.NoCompression
	stored, err := d.hub.store.ensureStream(ctx, config)
	if err != nil {
		return nil, err
	}
	x := &indexer{index: index{decisions: d, stream: stored}, writer: writer{stream: stored, last: stored.info.State.LastSeq}}
	if x.listed, x.end, err = x.runs(ctx); len(x.listed) > 0 {
		x.end = x.listed[len(x.listed)-1].Through.Sequence
	}
	return x, err
}

// addSegment indexes decisions up to through at the latest.
func (x *indexer) addSegment(ctx context.Context, through uint64) error {
	segment, bundles, size := run{After: x.end}, make([]bundle, shelves), 0
	for decision, err := range x.decisions.Read(ctx, x.end, through) {
		if err != nil {
			return err
		}
		shelf, _ := shelfOf(decision.Subject)
		bundles[shelf].add(decision)
		if segment.Through, size = decision.Cursor(), size+len(decision.Data); size > maxSegmentBytes {
			break
		}
	}
	// The runs that the segment would fill a level with are merged with it at once.
	kept := len(x.listed)
	for kept >= mergeWidth-1 && x.listed[kept-(mergeWidth-1)].Level == segment.Level {
		kept -= mergeWidth - 1
		segment.After, segment.Level = x.listed[kept].After, segment.Level+1
	}
	merged, err := x.writeRun(ctx, segment, x.listed[kept:], bundles)
	if err != nil {
		return err
	}
	x.listed, x.end = append(x.listed[:kept], merged), merged.Through.Sequence
	return x.commit(ctx)
}

// writeRun fills each shelf of a run from some earlier runs, and then with a bundle.
func (x *indexer) writeRun(ctx context.Context, r run, earlier []run, bundles []bundle) (run, error) {
	r.First = x.writer.last + 1
	var shelf int
	chunks := bufio.NewWriterSize(writerFunc(func(data []byte) (int, error) {
		for chunk := range slices.Chunk(data, chunkSize) {
			r.Chunks[shelf]++
			x.queue(x.runSubject(r), slices.Clone(chunk))
		}
		if len(x.writer.nextBatch()) == len(x.writer.pending) {
			return len(data), nil
		}
		return len(data), x.writer.flush(ctx)
	}), chunkSize)
	for shelf = range shelves {
		var parts []Lines
		for _, from := range earlier {
			parts = append(parts, x.shelf(ctx, from, shelf))
		}
		if err := x.codec.compress(chunks, joined(append(parts, bundles[shelf].lines)), byLength); err != nil {
			return run{}, err
		}
		if err := chunks.Flush(); err != nil {
			return run{}, err
		}
	}
	return r, nil
}

func (x *indexer) queue(subject string, data []byte) {
	x.writer.pending = append(x.writer.pending, &nats.Msg{Subject: subject, Header: nats.Header{}, Data: data})
}

// commit stores the catalog, and removes all before it that it does not list.
func (x *indexer) commit(ctx context.Context) error {
	data, err := events.Marshal(catalog{Format: indexFormat, Runs: x.listed})
	if err != nil {
		return err
	}
	x.queue(x.catalogSubject(), data)
	if err := x.writer.flush(ctx); err != nil {
		return err
	}
	subjects, err := x.stream.subjectsOn(ctx, x.subject("*"))
	for _, subject := range subjects {
		if err == nil && !slices.ContainsFunc(x.listed, func(r run) bool { return x.runSubject(r) == subject }) {
			err = x.stream.purgeBefore(ctx, x.writer.last, jetstream.WithPurgeSubject(subject))
		}
	}
	return err
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

func joined(parts []Lines) Lines {
	return func(yield func([]byte, error) bool) {
		for _, part := range parts {
			for line, err := range part {
				if !yield(line, err) {
					return
				}
			}
		}
	}
}
