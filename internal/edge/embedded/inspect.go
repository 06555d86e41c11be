package embedded

import (
	"fmt"
	"log/slog"
	"maps"
	"os"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// inspect looks at a folder's files before the server does, which cuts off or passes over whatever is damaged.
func inspect(data string, known heads, progress *recovery, logger *slog.Logger) error {
	names := slices.AppendSeq(listStreams(data), maps.Keys(known.Reached))
	slices.Sort(names)
	names = slices.Compact(names)
	blocks := 0
	for _, name := range names {
		blocks += len(stream{data, name}.blocks())
	}
	progress.begin("checking blocks", blocks)
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, name := range names {
		group.Go(func() error { return stream{data, name}.inspect(known, progress, logger) })
	}
	return group.Wait()
}

func (s stream) inspect(known heads, progress *recovery, logger *slog.Logger) error {
	if err := s.mendDescription(logger); err != nil {
		return err
	}
	untouched := known.Stopped[s.name] == s.fingerprint()
	found, reached, err := s.examine(!untouched, progress, logger)
	if err == nil && untouched && found >= badFraming {
		found, reached, err = s.examine(true, progress, logger)
	}
	if err != nil || !s.holdsFacts() || found == whole && reached >= known.Reached[s.name] {
		return err
	}
	return s.markReached(func(marked uint64) uint64 { return max(marked, reached, known.Reached[s.name]) })
}

// examine sets damaged blocks aside, and returns the worst that it found and the highest sequence.
//
// Of a stream that is untouched since a clean stop, it need not read all: the server then loads a block only
// to read from it, and never cuts one that it cannot inflate.
func (s stream) examine(all bool, progress *recovery, logger *slog.Logger) (worst condition, reached uint64, _ error) {
	blocks := s.blocks()
	for i, b := range blocks {
		progress.advance()
		if !all && i < len(blocks)-1 && (s.isCache() || b.compressed()) {
			continue
		}
		content, err := os.ReadFile(b.path)
		if err != nil {
			return 0, 0, fmt.Errorf("stream %s: %w", s.name, err)
		}
		var found condition
		found, reached = b.examine(content, reached)
		if found == whole {
			continue
		}
		worst = max(worst, found)
		kept, err := s.setAside(b.path, content)
		if kept != "" {
			logger.Warn("a block of a stream is damaged, and a copy of it is set aside", "stream", s.name, "copy", kept)
		}
		if err == nil && found >= badFraming {
			err = s.forgetState()
		}
		if err == nil && found == unreadable {
			err = os.Remove(b.path)
		}
		if err != nil {
			return 0, 0, err
		}
	}
	return worst, reached, nil
}
