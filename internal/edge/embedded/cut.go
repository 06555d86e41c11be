package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	"github.com/fleetfold/fleetfold/internal/core/streams"
)

// CutFacts makes a hub's log end at a fact, and forgets that it went further. Every block that it
// changes or removes is set aside first. No process may have the folder open.
func CutFacts(dir, hub string, last uint64) error {
	lock := flock.New(filepath.Join(dir, lockFile))
	if locked, err := lock.TryLock(); !locked {
		return errors.Join(fmt.Errorf("data folder %s is in use: stop the processes that have it open", dir), err)
	}
	defer lock.Close()
	s := stream{dir, streams.Name(hub, streams.Facts)}
	known, err := readHeads(dir, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	if err := s.cut(last); err != nil {
		return fmt.Errorf("cut stream %s: %w", s.name, err)
	}
	delete(known.Reached, s.name)
	if err := replaceFile(filepath.Join(dir, headsFile), known.encode()); err != nil {
		return err
	}
	return s.markReached(func(uint64) uint64 { return 0 })
}

// cut changes nothing unless it finds the message that is to be the last.
func (s stream) cut(last uint64) error {
	blocks := s.blocks()
	for i, b := range slices.Backward(blocks) {
		content, err := os.ReadFile(b.path)
		if err != nil {
			return err
		}
		records, _ := inflate(content) // A block that cannot be inflated has no records.
		for r := range b.sound(records) {
			if r.sequence == last && !r.removal {
				return s.replaceBlocks(blocks[i:], records[:r.end])
			}
		}
	}
	return fmt.Errorf("no block holds message %d", last)
}

// replaceBlocks leaves some records in the first of the blocks, and removes the others.
func (s stream) replaceBlocks(blocks []block, records []byte) error {
	if err := s.forgetState(); err != nil {
		return err
	}
	for i, b := range slices.Backward(blocks) {
		content, err := os.ReadFile(b.path)
		if err == nil {
			_, err = s.setAside(b.path, content)
		}
		if err == nil && i > 0 {
			err = os.Remove(b.path)
		}
		if err != nil {
			return err
		}
	}
	return replaceFile(blocks[0].path, records)
}
