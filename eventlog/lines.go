package eventlog

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"

	"github.com/klauspost/compress/zstd"
)

// Lines is the lines of a base, or the records of a snapshot, which may hold any bytes. Each is valid
// until the next is yielded.
type Lines = iter.Seq2[[]byte, error]

// A framing keeps lines apart.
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
	if size > 0 && length <= uint64(len(data[size:])) {
		line = data[size:][:length]
		return size + len(line), line, nil
	}
	if atEOF && len(data) > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	}
	return 0, nil, nil
}

// lineWindow is how far back compression looks. An encoder takes twice that in memory.
const lineWindow = 2 << 20

// compress writes lines as Zstandard, and nothing if there are none.
func (f framing) compress(to io.Writer, lines Lines) error {
	encoder, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(lineWindow), zstd.WithZeroFrames(false))
	if err != nil {
		return err
	}
	var framed []byte
	for line, err := range lines {
		if err == nil {
			framed = f.frame(framed[:0], line)
			_, err = encoder.Write(framed)
		}
		if err != nil {
			return err
		}
	}
	return encoder.Close()
}

// inflate undoes [framing.compress].
func (f framing) inflate(from io.Reader, yield func([]byte, error) bool) error {
	// With no concurrency it starts no goroutine, and needs no closing.
	decoder, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	scanner := bufio.NewScanner(decoder)
	scanner.Buffer(make([]byte, 1<<20), maxInflated)
	scanner.Split(f.split)
	for scanner.Scan() {
		if !yield(scanner.Bytes(), nil) {
			return nil
		}
	}
	return scanner.Err()
}
