// Package linesum gives what [events.SumLines] does, for lines that are too many to hold.
package linesum

import (
	"crypto/sha256"
	"hash"

	"github.com/fleetfold/fleetfold/events"
)

// A Sum has taken in some lines. The zero value is ready to use.
type Sum struct {
	Lines uint64
	state hash.Hash
}

// Add takes in a line without its line feed.
func (s *Sum) Add(line []byte) {
	if s.state == nil {
		s.state = sha256.New()
	}
	s.Lines++
	s.state.Write(line)
	s.state.Write([]byte{'\n'})
}

// Digest returns that of the lines so far.
func (s *Sum) Digest() events.Hash {
	if s.state == nil {
		return events.SumLines(nil)
	}
	return events.Hash(s.state.Sum(nil))
}
