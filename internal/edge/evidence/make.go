package evidence

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/klauspost/compress/zstd"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/workers"
)

// An UnsoundError means that the log is not the one that its checkpoint vouches for.
type UnsoundError struct{ error }

func (e UnsoundError) Unwrap() error { return e.error }

// A NotCoveredError means that the last checkpoint is too early for a bundle.
type NotCoveredError struct {
	Needed     uint64
	Checkpoint events.Position
}

func (e *NotCoveredError) Error() string {
	return fmt.Sprintf("the bundle needs the log up to fact %d, and its last checkpoint is of fact %d, %s",
		e.Needed, e.Checkpoint.Sequence, render.Time(e.Checkpoint.Time))
}

// CheckCovers refuses a checkpoint that would leave out a part of the range which the log has, or the log's base.
func CheckCovers(ctx context.Context, log *eventlog.Log, checkpoint events.Position, to replay.Point) error {
	pruning, err := log.Beginning(ctx)
	needed := pruning.Fact
	if err == nil && !to.IsHead() {
		var last uint64
		last, err = to.Resolve(ctx, log)
		needed = max(needed, last)
	}
	if err == nil && needed > checkpoint.Sequence {
		return &NotCoveredError{needed, checkpoint}
	}
	return err
}

// A Maker does the work that writing and checking a bundle share. It needs room for the whole log in the temporary folder.
type Maker struct {
	Logger *slog.Logger
	// Progress may be nil.
	Progress archive.Progress
}

// Write computes the report from the archive and not from the store, just as a check will. It writes nothing before it has that.
func (m Maker) Write(ctx context.Context, w io.Writer, log *eventlog.Log, checkpoint signed.Published, manifest Manifest) (none report.ComplianceReport, _ error) {
	temporary, err := os.CreateTemp("", "fleetfold-archive-")
	if err != nil {
		return none, err
	}
	defer os.Remove(temporary.Name())
	defer temporary.Close()
	size, err := m.export(ctx, temporary, log, checkpoint.Head)
	if err != nil {
		return none, err
	}
	result, err := m.Recompute(ctx, manifest, io.NewSectionReader(temporary, 0, size))
	if err != nil {
		return none, err
	}
	return result, Write(w, manifest, result, checkpoint.Note, io.NewSectionReader(temporary, 0, size))
}

func (m Maker) export(ctx context.Context, file *os.File, log *eventlog.Log, checkpoint events.Position) (size int64, _ error) {
	compressor, err := zstd.NewWriter(file)
	if err != nil {
		return 0, err
	}
	exported, err := archive.ExportThrough(ctx, log, checkpoint.Sequence, compressor, m.Progress)
	switch err := cmp.Or(err, compressor.Close()); {
	case err != nil:
		return 0, err
	case exported.Fault != nil:
		return 0, UnsoundError{fmt.Errorf("the log does not verify, so no bundle is written: %w", exported.Fault)}
	case exported.Head.Hash != checkpoint.Hash:
		return 0, UnsoundError{fmt.Errorf("no bundle is written, since the log was pruned meanwhile or %w", signed.ErrNotExtended)}
	}
	return file.Seek(0, io.SeekCurrent)
}

// Recompute answers a manifest's question from an archive alone.
func (m Maker) Recompute(ctx context.Context, manifest Manifest, content io.Reader) (none report.ComplianceReport, _ error) {
	options, err := manifest.Options()
	if err != nil {
		return none, err
	}
	dir, err := os.MkdirTemp("", "fleetfold-archive-")
	if err != nil {
		return none, err
	}
	defer os.RemoveAll(dir)
	folder, err := embedded.Open(ctx, embedded.Options{Dir: dir, Logger: m.Logger, Throwaway: true})
	if err != nil {
		return none, err
	}
	defer folder.Close()
	log, err := m.restore(ctx, folder, manifest.Hub, content)
	if err != nil {
		return none, err
	}
	return report.Compliance(ctx, log, options)
}

func (m Maker) restore(ctx context.Context, folder *embedded.Folder, name string, content io.Reader) (*eventlog.Log, error) {
	store, err := eventlog.Open(folder.Conn(), eventlog.Options{})
	if err != nil {
		return nil, err
	}
	hub, err := store.Hub(name)
	if err != nil {
		return nil, err
	}
	restored, err := archive.Restore(ctx, hub, content, m.Progress)
	if err == nil && len(restored.Undecided) > 0 {
		err = workers.CatchUp(ctx, hub, restored.Head.Sequence, workers.Options{Isolate: true, Logger: m.Logger})
	}
	if err != nil {
		return nil, err
	}
	return hub.Log(ctx)
}
