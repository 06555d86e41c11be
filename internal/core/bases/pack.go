// Package bases holds and reads a base, which is as large as the fleet, in a fraction of its size.
package bases

import (
	"bytes"
	"iter"

	"github.com/klauspost/compress/s2"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/linesum"
)

const blockSize = 1 << 20

// Pack is [events.NewBase] for lines that are lent to it. The base holds them compressed, and has no Lines.
func Pack(lines iter.Seq2[[]byte, error]) (*events.Base, error) {
	var (
		sum           linesum.Sum
		first, blocks [][]byte
		text, scratch []byte
	)
	flush := func() {
		scratch = s2.Encode(scratch[:cap(scratch)], text)
		blocks, text = append(blocks, bytes.Clone(scratch)), text[:0]
	}
	for line, err := range lines {
		if err != nil {
			return nil, err
		}
		if first == nil {
			first = [][]byte{bytes.Clone(line)}
		}
		sum.Add(line)
		text = append(append(text, line...), '\n')
		if len(text) >= blockSize {
			flush()
		}
	}
	flush()
	base, err := events.NewBase(first)
	if err != nil {
		return nil, err
	}
	return &events.Base{BaseHeader: base.BaseHeader, Digest: sum.Digest(), Packed: unpack(blocks)}, nil
}

func unpack(blocks [][]byte) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		var text []byte
		for _, block := range blocks {
			var err error
			if text, err = s2.Decode(text[:cap(text)], block); err != nil {
				yield(nil, err)
				return
			}
			for line := range bytes.Lines(text) {
				if !yield(line[:len(line)-1], nil) {
					return
				}
			}
		}
	}
}

// Collect is [events.NewBase] for lines that are lent to it.
func Collect(lines iter.Seq2[[]byte, error]) (*events.Base, error) {
	var all [][]byte
	for line, err := range lines {
		if err != nil {
			return nil, err
		}
		all = append(all, bytes.Clone(line))
	}
	return events.NewBase(all)
}
