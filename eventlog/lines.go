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
	if rest := data[max(size, 0):]; size > 0 && length <= uint64(len(rest)) {
		line = rest[:length]
	} else if atEOF && len(data) > 0 {
		return 0, nil, io.ErrUnexpectedEOF
	} else {
		return 0, nil, nil
	}
	return size + len(line), line, nil
}

// lineWindow is how far back compression looks. An encoder takes twice that in memory.
const lineWindow = 2 << 20

// A lineCodec turns lines into Zstandard and back. It keeps its buffers from one use to the next,
// and serves one use in each direction at a time. The zero value is ready.
type lineCodec struct {
	encoder         *zstd.Encoder
	decoder         *zstd.Decoder
	framed, scanned []byte
}

// compress writes nothing if there are no lines.
func (c *lineCodec) compress(to io.Writer, lines Lines, f framing) (err error) {
	if c.encoder == nil {
		if c.encoder, err = zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(lineWindow), zstd.WithZeroFrames(false)); err != nil {
			return err
		}
	}
	c.encoder.Reset(to)
	for line, err := range lines {
		if err == nil {
			c.framed = f.frame(c.framed[:0], line)
			_, err = c.encoder.Write(c.framed)
		}
		if err != nil {
			return err
		}
	}
	return c.encoder.Close()
}

func (c *lineCodec) inflate(from io.Reader, f framing) Lines {
	return func(yield func([]byte, error) bool) {
		var err error
		if c.decoder == nil {
			c.scanned = make([]byte, 1<<20)
			// With no concurrency it starts no goroutine, and needs no closing.
			c.decoder, err = zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
		} else {
			err = c.decoder.Reset(from)
		}
		if err != nil {
			yield(nil, err)
			return
		}
		scanner := bufio.NewScanner(c.decoder)
		scanner.Buffer(c.scanned, maxInflated)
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
