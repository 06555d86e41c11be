package archive

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// Restored describes an archive that a hub now holds.
type Restored struct {
	Report
	// Appended counts the facts that the hub did not have from an earlier attempt.
	Appended uint64 `json:"appended"`
}

// Restore copies an archive into an empty hub, or finishes a restore of it that was interrupted. The
// decisions stay as they are. It verifies as it goes and stops at a [*Fault], so a caller that must
// not leave a part behind calls [VerifyFile] first.
func Restore(ctx context.Context, hub *eventlog.Hub, r io.Reader, progress Progress) (Restored, error) {
	// With the worker's lease too, no worker decides on facts whose decisions are about to come.
	// The work goes on even if a lease is lost: every write is fenced by its stream.
	for _, role := range []eventlog.Role{eventlog.RoleBridge, eventlog.RoleWorker} {
		lease, err := hub.TakeLease(ctx, role, "import")
		if err != nil {
			return Restored{}, fmt.Errorf("cannot restore the archive: %w", err)
		}
		defer lease.Release()
	}
	v, job := newFileVerifier(VerifyOptions{Progress: progress}), restoration{hub: hub}
	v.step = "Restoring facts"
	report, err := v.run(ctx, readFile(r), func(e entry) error { return job.take(ctx, e) })
	switch {
	case err != nil:
		return Restored{}, err
	case report.Fault != nil:
		return Restored{}, report.Fault
	case job.restorer.Head().Hash != report.Head.Hash:
		return Restored{}, fmt.Errorf("hub %q goes on beyond the archive's last fact, %d: %w", hub.Name(), report.Head.Sequence, eventlog.ErrNotEmpty)
	}
	if err = job.restorer.Flush(ctx); err == nil {
		err = hub.SetProgressNote(ctx, v.progressNote())
	}
	return Restored{Report: report, Appended: job.appended}, err
}

// progressNote says what a worker would of the streams that were verified. It claims no fact for one that is behind.
func (v *verifier) progressNote() eventlog.ProgressNote {
	note := eventlog.ProgressNote{Position: v.report.Head, Projections: map[events.Projection]eventlog.ProjectionProgress{}}
	for _, s := range v.streams {
		progress := eventlog.ProjectionProgress{
			Through: v.report.Head, Stream: eventlog.StreamMark{Epoch: s.last.Epoch, Sequence: s.sequence}, RulesVersion: cmp.Or(s.last.RulesVersion, s.ours),
		}
		if !s.begun() {
			progress.Stream.Epoch = events.Epoch(s.ours, 0)
		}
		if s.missing != nil || v.undecided != nil && v.undecided.Decisions[s.projection] > 0 {
			progress.Through, note.Position = events.Position{}, events.Position{}
		}
		note.Projections[s.projection] = progress
	}
	return note
}

type restoration struct {
	hub      *eventlog.Hub
	restorer *eventlog.Restorer
	appended uint64
}

func (r *restoration) take(ctx context.Context, e entry) (err error) {
	if r.restorer == nil {
		if r.restorer, err = r.hub.Restorer(ctx, e.base); err != nil {
			return err
		}
	}
	switch {
	case e.fact != nil:
		lacked, err := r.restorer.Fact(ctx, *e.fact)
		if lacked {
			r.appended++
		}
		return err
	case e.decision != nil:
		return r.restorer.Decision(ctx, *e.decision)
	}
	return nil
}
