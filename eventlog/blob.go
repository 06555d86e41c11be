package eventlog

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go/jetstream"
)

// Lines is the lines of a base, or the records of a snapshot, which may hold any bytes. Each is valid
// until the next is yielded.
type Lines = iter.Seq2[[]byte, error]

// A framing keeps the lines of an object apart.
type framing struct {
	frame func(buffer, line []byte) []byte
	split bufio.SplitFunc
}

var (
	byLineFeed = framing{func(buffer, line []byte) []byte { return append(append(buffer, line...), '\n') }, bufio.ScanLines}
	byLength   = framing{func(buffer, line []byte) []byte {
		return append(binary.AppendUvarint(buffer, uint64(len(line))), line...)
	}, splitByLength}
)

func splitByLength(data []byte, atEOF bool) (advance int, line []byte, _ error) {
	length, size := binary.Uvarint(data)
	if rest := data[max(size, 0):]; size > 0 && length <= uint64(len(rest)) {
		line = rest[:length]
	} else if atEOF && len(data) > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	} else {
		return 0, nil, nil
	}
	return size + len(line), line, nil
}

// blobTimeout bounds one transfer, which the client would otherwise give only a few seconds.
const blobTimeout = 10 * time.Minute

// openBlobs returns nil if there is no such object store.
func (s *Store) openBlobs(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	blobs, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.ObjectStore, error) { return s.js.ObjectStore(ctx, name) })
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("open object store %s: %w", name, err)
	}
	return blobs, nil
}

func (s *Store) ensureBlobs(ctx context.Context, name string) (jetstream.ObjectStore, error) {
	if blobs, err := s.openBlobs(ctx, name); blobs != nil || err != nil {
		return blobs, err
	}
	blobs, err := retry(ctx, s.js, func(ctx context.Context) (jetstream.ObjectStore, error) {
		return s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: name, Replicas: s.options.Replicas})
	})
	if err != nil {
		return nil, fmt.Errorf("create object store %s: %w", name, err)
	}
	return blobs, nil
}

// listBlobs returns an object store and its objects by name, or nil if there is no such store.
func (s *Store) listBlobs(ctx context.Context, name string) (jetstream.ObjectStore, map[string]*jetstream.ObjectInfo, error) {
	blobs, err := s.openBlobs(ctx, name)
	if blobs == nil {
		return nil, nil, err
	}
	stream, err := s.openStream(ctx, "OBJ_"+name)
	if stream == nil {
		return nil, nil, err
	}
	// The client's own listing waits for good on a damaged entry.
	latest := map[string]*jetstream.ObjectInfo{}
	for msg, err := range stream.read(ctx, query{through: Follow - 1, filters: []string{"$O." + name + ".M.>"}}) {
		if err != nil {
			return nil, nil, err
		}
		if object := new(jetstream.ObjectInfo); json.Unmarshal(msg.payload, object) == nil {
			latest[object.Name] = object
		}
	}
	maps.DeleteFunc(latest, func(_ string, object *jetstream.ObjectInfo) bool { return object.Deleted })
	return blobs, latest, nil
}

// putLines stores lines as one object, compressed with Zstandard.
func putLines(ctx context.Context, blobs jetstream.ObjectStore, meta jetstream.ObjectMeta, lines Lines, f framing) error {
	var compressed bytes.Buffer
	w, err := zstd.NewWriter(&compressed, zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	var framed []byte
	for line, err := range lines {
		if err == nil {
			framed = f.frame(framed[:0], line)
			_, err = w.Write(framed)
		}
		if err != nil {
			return err
		}
	}
	if err := w.Close(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	_, err = blobs.Put(ctx, meta, &compressed)
	return err
}

// getLines yields an object's lines. It fetches the chunks as a stream read, because the client's
// own reader waits out its whole timeout when the last chunk is damaged. Zstandard's checksum and
// framing expose any that are missing.
func (s *Store) getLines(ctx context.Context, info *jetstream.ObjectInfo, f framing) Lines {
	return func(yield func([]byte, error) bool) {
		compressed, err := s.getChunks(ctx, info)
		var r *zstd.Decoder
		if err == nil {
			r, err = zstd.NewReader(compressed)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		defer r.Close()
		scanner := bufio.NewScanner(r)
		scanner.Buffer(make([]byte, 0, 1<<20), maxInflated)
		scanner.Split(f.split)
		for scanner.Scan() {
			if !yield(scanner.Bytes(), nil) {
				return
			}
		}
		if err := scanner.Err(); err != nil {
			yield(nil, err)
		}
	}
}

func (s *Store) getChunks(ctx context.Context, info *jetstream.ObjectInfo) (io.Reader, error) {
	stream, err := s.openStream(ctx, "OBJ_"+info.Bucket)
	if err != nil {
		return nil, err
	}
	var content bytes.Buffer
	if stream != nil {
		for chunk, err := range stream.read(ctx, query{through: Follow - 1, filters: []string{"$O." + info.Bucket + ".C." + info.NUID}}) {
			if err != nil {
				return nil, err
			}
			content.Write(chunk.payload)
		}
	}
	if uint64(content.Len()) != info.Size { //nolint:gosec // A length is not negative.
		return nil, fmt.Errorf("object %s has %d of its %d bytes", info.Name, content.Len(), info.Size)
	}
	return &content, nil
}
