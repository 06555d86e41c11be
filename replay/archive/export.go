package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// Export writes a log as an archive, up to the head that it has now, and verifies it on the way.
// Decisions that do not follow from the facts are evidence, so they are written too, and the report
// names the first. A store that cannot be read whole gives an error.
func Export(ctx context.Context, log *eventlog.Log, w io.Writer, progress Progress) (Report, error) {
	return ExportThrough(ctx, log, eventlog.Follow, w, progress)
}

// ExportThrough is [Export] up to an earlier fact. It goes on to the one that commits a pruned log to its base.
func ExportThrough(ctx context.Context, log *eventlog.Log, through uint64, w io.Writer, progress Progress) (Report, error) {
	c, err := cutAtHead(ctx, log)
	if err != nil {
		return Report{}, err
	}
	if through < c.through {
		// The worker's note is about decisions beyond this cut.
		c.through, c.noted = max(through, c.pruning.Fact), eventlog.ProgressNote{}
	}
	return c.export(ctx, w, progress)
}

// ExportFile is [Export] to a file, compressed if its name ends in .gz or .zst. The name never
// stands for a part of an archive. It does not replace one that holds facts which the log has pruned.
func ExportFile(ctx context.Context, log *eventlog.Log, path string, progress Progress) (report Report, err error) {
	c, err := cutAtHead(ctx, log)
	if err != nil {
		return Report{}, err
	}
	if err := c.checkNotOnlyCopy(path); err != nil {
		return Report{}, err
	}
	err = writeFile(path, func(w io.Writer) (err error) {
		report, err = c.export(ctx, w, progress)
		return err
	})
	return report, err
}

// ExportSegments writes a segment and all before it as an archive, and verifies them on the way. It needs no
// store. The name is the file's within the archive.
func ExportSegments(ctx context.Context, from eventlog.Archive, name string, w io.Writer, progress Progress) (Report, error) {
	sealed, err := segment.Recover(ctx, from, name)
	if err != nil {
		return Report{}, err
	}
	r, err := recordFrom(ctx, sealed, &sealed.Segments[0])
	if err != nil {
		return Report{}, err
	}
	v := newVerifier(VerifyOptions{Progress: progress})
	v.total = r.head
	report, err := v.export(r.merge, w)
	if err == nil && !v.committed {
		err = errors.New("the log was pruned before it was sealed, and these segments end before the fact that says so: name a later one")
	}
	return report, err
}

// ExportSegmentsFile is [ExportSegments] to a new file, as [ExportFile] writes one.
func ExportSegmentsFile(ctx context.Context, from eventlog.Archive, name, path string, progress Progress) (report Report, err error) {
	// Without the store, nothing says whether that is the only copy of a pruned past.
	if _, err := os.Stat(path); err == nil {
		return Report{}, fmt.Errorf("%s exists, so it is not replaced: name another file", path)
	}
	err = writeFile(path, func(w io.Writer) (err error) {
		report, err = ExportSegments(ctx, from, name, w, progress)
		return err
	})
	return report, err
}

func (c cut) export(ctx context.Context, w io.Writer, progress Progress) (Report, error) {
	v := newVerifier(VerifyOptions{Progress: progress})
	v.total, v.noted = c.through, c.noted
	return v.export(func(take func(entry) error) error { return c.merge(ctx, take) }, w)
}

func (v *verifier) export(all entries, w io.Writer) (Report, error) {
	v.step = "Exporting facts"
	lines := newLineWriter(w)
	var finding error
	err := all(func(e entry) error {
		if finding == nil {
			finding = v.take(e)
		}
		return lines.entry(e)
	})
	if err != nil {
		return Report{}, err
	}
	if finding == nil {
		finding = v.end()
	}
	report, err := v.conclude(finding)
	if err == nil {
		err = lines.backlog(report)
	}
	if err != nil {
		return Report{}, err
	}
	return report, lines.Flush()
}

// checkNotOnlyCopy refuses a path at which an archive of this log begins before the log does now.
func (c cut) checkNotOnlyCopy(path string) error {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || c.pruning.Fact == 0 {
		return nil // Writing reports what is wrong with the path.
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	base := c.pruning.Through
	var first entry
	// A file that does not begin with a sound entry is no such archive.
	_ = readFile(file)(func(e entry) error {
		first = e
		return io.EOF
	})
	if first.fact != nil && first.fact.Log == base.Log || first.base != nil && first.base.Through.Log == base.Log && first.base.Through.Sequence < base.Sequence {
		return fmt.Errorf("%s holds facts that were pruned from the store, so it is not replaced: name another file", path)
	}
	return nil
}
