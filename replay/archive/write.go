package archive

import (
	"bufio"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
)

// writeFile gives path all that write produces, compressed as its name says, or else leaves it as it was.
func writeFile(path string, write func(io.Writer) error) (err error) {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is not a regular file", path)
	}
	file, err := createPartial(path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err = compressed(file, path, write); err == nil {
		err = file.Sync()
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), path)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // The next attempt removes it anyway.
		return err
	}
	return syncFolder(filepath.Dir(path))
}

// createPartial first removes what a killed attempt left. If that one is alive after all, its rename fails.
func createPartial(path string) (*os.File, error) {
	folder, prefix := filepath.Dir(path), "."+filepath.Base(path)+".partial-"
	neighbours, err := os.ReadDir(folder)
	if errors.Is(err, os.ErrNotExist) {
		return nil, errors.New("its folder does not exist")
	}
	for _, neighbour := range neighbours {
		if strings.HasPrefix(neighbour.Name(), prefix) {
			_ = os.Remove(filepath.Join(folder, neighbour.Name())) // It only takes up room.
		}
	}
	return os.CreateTemp(folder, prefix)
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
	if runtime.GOOS == "windows" {
		// It cannot sync a folder.
		return nil
	}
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
