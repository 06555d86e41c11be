package archive

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
)

// partialSuffix ends the name under which an archive is written. The name is fixed, so that the
// next attempt replaces what a killed one left.
const partialSuffix = ".partial"

// writeFile gives path all that write produces, compressed as its name says, or else leaves it as it was.
func writeFile(path string, write func(io.Writer) error) (err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	partial := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+partialSuffix)
	lock := flock.New(partial)
	if locked, err := lock.TryLock(); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: its folder does not exist", path)
	} else if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	} else if !locked {
		return fmt.Errorf("another process is writing %s", path)
	}
	defer lock.Close()
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_TRUNC, 0)
	if err != nil {
		return err
	}
	if err = compressed(file, path, write); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial) // The next attempt replaces it anyway.
		return err
	}
	return syncFolder(filepath.Dir(path))
}

func compressed(w io.Writer, name string, write func(io.Writer) error) (err error) {
	var compressor io.WriteCloser
	switch strings.ToLower(filepath.Ext(name)) {
	case ".gz":
		compressor = gzip.NewWriter(w)
	case ".zst":
		if compressor, err = zstd.NewWriter(w); err != nil {
			return err
		}
	default:
		return write(w)
	}
	if err = write(compressor); err != nil {
		_ = compressor.Close() // This only ends its goroutines.
		return err
	}
	return compressor.Close()
}

// syncFolder makes a rename outlast a power failure, since a purge may follow it.
func syncFolder(path string) error {
	folder, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// A lineWriter writes entries as JSON Lines.
type lineWriter struct{ *bufio.Writer }

func newLineWriter(w io.Writer) lineWriter { return lineWriter{bufio.NewWriterSize(w, 256<<10)} }

func (w lineWriter) entry(e entry) error {
	switch {
	case e.fact != nil:
		return w.line(e.fact.Structured())
	case e.decision != nil:
		return w.line(e.decision.Structured())
	}
	for i := range e.base.Lines {
		if err := w.line(baseEvent(e.base, i).Structured()); err != nil {
			return err
		}
	}
	return nil
}

// backlog ends an archive with the notice of what it lacks, if it lacks anything.
func (w lineWriter) backlog(report Report) error {
	if len(report.Undecided) == 0 {
		return nil
	}
	undecided := events.Undecided{Decisions: map[events.Projection]uint64{}}
	for _, backlog := range report.Undecided {
		undecided.Decisions[backlog.Projection] = backlog.Decisions
	}
	event, err := undecidedEvent(report.Head, undecided)
	if err != nil {
		return err
	}
	return w.line(event.Structured())
}

func (w lineWriter) line(event []byte, err error) error {
	if err == nil {
		_, err = w.Write(append(event, '\n'))
	}
	return err
}
