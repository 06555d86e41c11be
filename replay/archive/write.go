package archive

import (
	"bufio"
	"compress/gzip"
	"io"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/atomicfile"
)

// writeFile gives path all that write produces, compressed as its name says, or else leaves it as it was.
func writeFile(path string, write func(io.Writer) error) error {
	return atomicfile.Write(path, 0o600, func(w io.Writer) error { return compressed(w, path, write) })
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
	index := 0
	for line, err := range e.base.All() {
		if err == nil {
			err = w.line(baseEvent(e.base, index, line).Structured())
		}
		if err != nil {
			return err
		}
		index++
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
