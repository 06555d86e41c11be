// Package plaintext reads a file as it may have been saved.
package plaintext

import (
	"bufio"
	"compress/gzip"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const bufferSize = 64 << 10

// NewReader undoes gzip and UTF-16.
func NewReader(raw io.Reader) (*bufio.Reader, error) {
	buffered := bufio.NewReaderSize(raw, bufferSize)
	content := io.Reader(buffered)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" {
		var err error
		content, err = gzip.NewReader(buffered)
		if err != nil {
			return nil, err
		}
	}
	return bufio.NewReaderSize(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), bufferSize), nil
}
