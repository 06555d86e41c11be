package embedded

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash"
	"io"
	"iter"
	"os"
	"slices"

	"github.com/minio/highwayhash"
	"github.com/nats-io/nats-server/v2/server"
)

// The server stores a message as a record: its length (4 bytes), sequence (8), time (8) and the length of its
// subject (2), then the subject, the length of the headers (4) if it has any, the content and a checksum (8).
const (
	recordHeader = 22
	checksumSize = 8
	hasHeaders   = 1 << 31
	// sequenceFlags mark a record that is erased, or that stands for the removal of another.
	sequenceFlags = 3 << 62
)

// A block is one file of a stream's records.
type block struct {
	stream, path string
	number       int
}

// newChecksum returns the server's hash for a key.
func newChecksum(key string) hash.Hash64 {
	sum := sha256.Sum256([]byte(key))
	checksum, _ := highwayhash.New64(sum[:]) // The key has the right length.
	return checksum
}

func (b block) compressed() bool {
	file, err := os.Open(b.path)
	if err != nil {
		return false // Reading it reports why.
	}
	defer file.Close()
	start := make([]byte, 4+binary.MaxVarintLen64)
	n, _ := io.ReadFull(file, start)
	length, err := new(server.CompressionInfo).UnmarshalMetadata(start[:n])
	return err == nil && length > 0
}

// inflate returns the records in a block's content, unless it is compressed and damaged.
func inflate(content []byte) (records []byte, ok bool) {
	var info server.CompressionInfo
	length, err := info.UnmarshalMetadata(content)
	if err == nil && length > 0 {
		content, err = info.Algorithm.Decompress(content[length:])
	}
	return content, err == nil
}

// A record is where a message lies among a block's records.
type record struct {
	start, end int
	sequence   uint64
	// removal is set if the record only says that the message is gone.
	removal bool
}

func recordAt(records []byte, start int) (r record, fits bool) {
	if start+recordHeader+checksumSize > len(records) {
		return record{}, false
	}
	length, sequence := int(binary.LittleEndian.Uint32(records[start:])&^hasHeaders), binary.LittleEndian.Uint64(records[start+4:])
	r = record{start: start, end: start + length, sequence: sequence &^ sequenceFlags, removal: sequence&sequenceFlags != 0}
	return r, length >= recordHeader+checksumSize && length <= len(records)-start
}

// matches reports whether some bytes are one record with the right checksum, whatever length it claims.
func matches(checksum hash.Hash64, data []byte) bool {
	subjectEnd, end := recordHeader+int(binary.LittleEndian.Uint16(data[20:])), len(data)-checksumSize
	content := subjectEnd
	if binary.LittleEndian.Uint32(data)&hasHeaders != 0 {
		content += 4
	}
	if content > end {
		return false
	}
	checksum.Reset()
	for _, part := range [][]byte{data[4:20], data[recordHeader:subjectEnd], data[content:end]} {
		_, _ = checksum.Write(part) // A hash takes anything.
	}
	var sum [checksumSize]byte
	return bytes.Equal(checksum.Sum(sum[:0]), data[end:])
}

func (b block) checksum() hash.Hash64 { return newChecksum(fmt.Sprint(b.stream, "-", b.number)) }

// sound yields the records that match their checksums, and finds its way past those that do not.
func (b block) sound(records []byte) iter.Seq[record] {
	// No stream gets this long, so the search passes over nearly every place without hashing.
	const maxSequence = 1 << 40
	return func(yield func(record) bool) {
		checksum := b.checksum()
		for at := 0; at < len(records); at++ {
			r, fits := recordAt(records, at)
			if !fits || r.sequence >= maxSequence || !matches(checksum, records[r.start:r.end]) {
				continue
			}
			if !yield(r) {
				return
			}
			at = r.end - 1
		}
	}
}

// A condition is what a look at a block has found. Each is worse than the one before.
type condition int

const (
	whole condition = iota
	// badContent is damage within messages, which the server passes over.
	badContent
	// badFraming is damage to a length or a sequence. If the server meets it in a block that it believes
	// whole, it cuts the block there, or takes all memory for a sequence that is far too high.
	badFraming
	// unreadable is damage to a compressed block, for which the server would not load the stream.
	unreadable
)

// examine returns a block's condition, and the sequence that the stream has reached by its end, given that by its start.
func (b block) examine(content []byte, reached uint64) (condition, uint64) {
	records, ok := inflate(content)
	if !ok {
		return unreadable, reached + 1
	}
	found, at := whole, 0
	skip := func(end int) {
		if r, _ := recordAt(records, at); r.end == end && r.sequence == reached+1 && !r.removal {
			found = max(found, badContent)
		} else {
			found = badFraming
		}
	}
	for r := range b.sound(records) {
		if r.start > at {
			skip(r.start)
		}
		at, reached = r.end, max(reached, r.sequence)
	}
	if at < len(records) {
		skip(len(records))
		if !b.torn(records[at:]) {
			reached++
		}
	}
	return found, reached
}

// torn reports whether the bytes that end a block may be a write that was interrupted, and so never acknowledged.
func (b block) torn(rest []byte) bool {
	if len(rest) < recordHeader+checksumSize || !slices.ContainsFunc(rest, func(c byte) bool { return c != 0 }) {
		return true
	}
	r, _ := recordAt(rest, 0)
	return r.end > len(rest) && !matches(b.checksum(), rest)
}
