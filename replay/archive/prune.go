package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/resume"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/prune"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

// PruneOptions say what to prune, and where to keep it.
type PruneOptions struct {
	// Before is the earliest point that stays whole. The head stands for every fact.
	Before replay.Point
	// Archive is the file to write.
	Archive string
	// Decide, unless nil, returns once the decisions of the facts up to a sequence are stored.
	Decide   func(ctx context.Context, through uint64) error
	Progress Progress

	// after lets a test stop the job once a step is done.
	after func(step string) error
}

// PruneResult says how far a log is pruned.
type PruneResult struct {
	// Through and Archive are those of the last pruning, be it this one or not. Both are zero if there is none.
	Through events.Position `json:"through,omitzero"`
	Archive string          `json:"archive,omitempty"`
	// Facts counts those that this pruning took out, not those of an interrupted one that it finished.
	Facts uint64 `json:"facts"`
	// Resumed is set if an earlier pruning had left something to purge.
	Resumed bool `json:"resumed"`
	// UnfinishedImport, unless 0, is the fact that began an import which was interrupted. The log is kept from before it.
	UnfinishedImport uint64 `json:"unfinishedImport,omitzero"`
	// Sealed is set if the last pruning is a seal.
	Sealed bool `json:"sealed,omitzero"`
}

// Prune replaces the facts before a point by a base, and their decisions by each key's last. It purges
// nothing until the archive is written and verified, the base is stored, and a fact commits the log
// to both. After an interruption at any moment, the same call finishes the job.
func Prune(ctx context.Context, log *eventlog.Log, options PruneOptions) (PruneResult, error) {
	lease, err := log.Hub().TakeLease(ctx, eventlog.RolePrune, "prune")
	if err != nil {
		return PruneResult{}, fmt.Errorf("cannot prune: %w", err)
	}
	defer lease.Release()
	if options.Archive, err = filepath.Abs(options.Archive); err != nil {
		return PruneResult{}, err
	}
	p := newPruner(log, options)
	facts, resumed, err := p.job.Run(lease.Context())
	if err != nil {
		return PruneResult{}, cmp.Or(context.Cause(lease.Context()), err)
	}
	pruning, err := log.Pruning(ctx)
	if err == nil && p.Decide != nil && (facts > 0 || resumed) {
		// The Pruned fact decides nothing, but would count as the worker's lag.
		err = p.Decide(ctx, pruning.Fact)
	}
	return PruneResult{
		Through: pruning.Through, Archive: pruning.Archive, Facts: facts, Resumed: resumed, UnfinishedImport: p.job.Spared, Sealed: pruning.Sealed != nil,
	}, err
}

// A pruner does the parts of a job that need the file or a fold.
type pruner struct {
	PruneOptions
	job prune.Job
}

func newPruner(log *eventlog.Log, options PruneOptions) *pruner {
	p := &pruner{PruneOptions: options}
	p.job = prune.Job{
		Log: log, Archive: p.Archive, Through: p.lastBefore, WriteArchive: p.writeArchive, MakeBase: p.makeBase,
		RulesVersion: projector.RulesVersion, Progress: p.Progress.tell, After: p.after,
	}
	return p
}

// lastBefore returns the last fact before the point, or 0 if none is left.
func (p *pruner) lastBefore(ctx context.Context) (uint64, error) {
	last := p.Before
	if at, isTime := last.Time(); isTime {
		last = replay.AtTime(at.Add(-time.Nanosecond))
	} else if sequence, isFact := last.Fact(); isFact {
		last = replay.AtFact(max(sequence, 1) - 1)
	}
	through, err := last.Resolve(ctx, p.job.Log)
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
		return 0, nil
	}
	return through, err
}

func (p *pruner) writeArchive(ctx context.Context, through uint64) error {
	c, err := cutAt(ctx, p.job.Log, through)
	if err != nil {
		return err
	}
	if err := p.checkReplaceable(ctx, c); err != nil {
		return err
	}
	if p.Decide != nil {
		if err := p.Decide(ctx, c.through); err != nil {
			return err
		}
	}
	var written Report
	err = writeFile(p.Archive, func(w io.Writer) (err error) {
		switch written, err = c.export(ctx, w, p.Progress); {
		case err != nil:
			return err
		case written.Fault != nil:
			return fmt.Errorf("the log does not verify, so nothing is pruned: %w", written.Fault)
		case len(written.Undecided) > 0:
			return fmt.Errorf("the %s decisions from fact %d on are not stored yet, so nothing is pruned: run a worker",
				written.Undecided[0].Projection, written.Undecided[0].FromFact)
		}
		return p.job.Step("partial archive", nil)
	})
	if err := p.job.Step("archive", err); err != nil {
		return err
	}
	read, err := p.verifyArchive(ctx)
	if err == nil && (read.Fault != nil || read.Head.Hash != written.Head.Hash || read.Decisions != written.Decisions) {
		err = fmt.Errorf("%s does not read back as it was written, so nothing is pruned", p.Archive)
	}
	return err
}

func (p *pruner) verifyArchive(ctx context.Context) (Report, error) {
	file, err := os.Open(p.Archive)
	if err != nil {
		return Report{}, err
	}
	defer file.Close()
	return VerifyFile(ctx, file, VerifyOptions{Progress: p.Progress})
}

// checkReplaceable accepts an existing file only if the store has all that is in it, as after an interruption.
func (p *pruner) checkReplaceable(ctx context.Context, c cut) error {
	if err := c.checkNotOnlyCopy(p.Archive); err != nil {
		return err
	}
	info, err := os.Stat(p.Archive)
	if errors.Is(err, fs.ErrNotExist) || err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		return nil
	}
	existing, err := p.verifyArchive(ctx)
	if err != nil {
		return err
	}
	if fact, err := p.job.Log.Fact(ctx, existing.Head.Sequence); existing.Fault != nil || err != nil || fact.Hash != existing.Head.Hash {
		return fmt.Errorf("%s exists and is not an archive of this log, so it is not replaced: name another file", p.Archive)
	}
	return nil
}

func (p *pruner) makeBase(ctx context.Context, facts iter.Seq2[events.Fact, error], header events.BaseHeader) (*events.Base, error) {
	through := header.Through.Sequence
	// A worker goes on from the base, so it has only the keys that are stored.
	engines, err := resume.Engines(ctx, p.job.Log, resume.Options{Rules: products.Rules, Through: through, FromStart: true})
	if err == nil {
		err = resume.Advance(ctx, p.job.Log, engines[0], through, func(done uint64) { p.Progress.tell("Folding for the base", done, through) })
	}
	if err != nil {
		return nil, err
	}
	return baseOf(engines[0], facts, header)
}

func baseOf(engine *fold.Engine, facts iter.Seq2[events.Fact, error], header events.BaseHeader) (*events.Base, error) {
	base, err := bases.Pack(engine.BaseLines(facts, header))
	if err != nil {
		return nil, err
	}
	restored, err := products.Rules.Restore(fold.Scope{}, base.All())
	if err != nil {
		return nil, err
	}
	if part := restored.Difference(engine); part != "" {
		return nil, fmt.Errorf("the base differs from the state that it was made from in %s, so nothing is purged", part)
	}
	return base, nil
}
