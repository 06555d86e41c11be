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
	p := &pruner{log: log, PruneOptions: options}
	if p.Archive, err = filepath.Abs(options.Archive); err != nil {
		return PruneResult{}, err
	}
	// Without the lease, a rival could take the stored base for one that an interruption left.
	if err = p.run(lease.Context()); err != nil {
		return PruneResult{}, cmp.Or(context.Cause(lease.Context()), err)
	}
	pruning, err := log.Pruning(ctx)
	p.result.Through, p.result.Archive = pruning.Through, pruning.Archive
	if err == nil && p.Decide != nil && (p.result.Facts > 0 || p.result.Resumed) {
		// The Pruned fact decides nothing, but would count as the worker's lag.
		err = p.Decide(ctx, pruning.Fact)
	}
	return p.result, err
}

type pruner struct {
	PruneOptions
	log    *eventlog.Log
	result PruneResult
}

func (p *pruner) run(ctx context.Context) (err error) {
	if p.result.Resumed, err = p.purge(ctx); err != nil {
		return err
	}
	through, err := p.lastBefore(ctx)
	if err != nil {
		return err
	}
	c, err := cutAt(ctx, p.log, through)
	if err != nil || through <= c.pruning.Through.Sequence {
		return err
	}
	// An age, or the head, has moved on since the same command was interrupted or ran to its end.
	if c.pruning.Archive == p.Archive && (p.result.Resumed || through == c.pruning.Fact) {
		return nil
	}
	if err := p.writeArchive(ctx, c); err != nil {
		return err
	}
	base, err := p.makeBase(ctx, c, through)
	if err != nil {
		return err
	}
	if err := p.step("base", p.log.Hub().SaveBase(ctx, base)); err != nil {
		return err
	}
	if err := p.step("fact", p.commit(ctx, base)); err != nil {
		return err
	}
	p.result.Facts = through - c.pruning.Through.Sequence
	_, err = p.purge(ctx)
	return err
}

func (p *pruner) step(name string, err error) error {
	if err != nil || p.after == nil {
		return err
	}
	return p.after(name)
}

// lastBefore returns the last fact before the point, or 0 if none is left.
func (p *pruner) lastBefore(ctx context.Context) (uint64, error) {
	last := p.Before
	if at, isTime := last.Time(); isTime {
		last = replay.AtTime(at.Add(-time.Nanosecond))
	} else if sequence, isFact := last.Fact(); isFact {
		last = replay.AtFact(max(sequence, 1) - 1)
	}
	through, err := last.Resolve(ctx, p.log)
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
		return 0, nil
	}
	return through, err
}

func (p *pruner) writeArchive(ctx context.Context, c cut) error {
	if err := p.checkReplaceable(ctx, c); err != nil {
		return err
	}
	if p.Decide != nil {
		if err := p.Decide(ctx, c.through); err != nil {
			return err
		}
	}
	var written Report
	err := writeFile(p.Archive, func(w io.Writer) (err error) {
		switch written, err = c.export(ctx, w, p.Progress); {
		case err != nil:
			return err
		case written.Fault != nil:
			return fmt.Errorf("the log does not verify, so nothing is pruned: %w", written.Fault)
		case len(written.Undecided) > 0:
			return fmt.Errorf("the %s decisions from fact %d on are not stored yet, so nothing is pruned: run a worker",
				written.Undecided[0].Projection, written.Undecided[0].FromFact)
		}
		return p.step("partial archive", nil)
	})
	if err := p.step("archive", err); err != nil {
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
	if fact, err := p.log.Fact(ctx, existing.Head.Sequence); existing.Fault != nil || err != nil || fact.Hash != existing.Head.Hash {
		return fmt.Errorf("%s exists and is not an archive of this log, so it is not replaced: name another file", p.Archive)
	}
	return nil
}

func (p *pruner) makeBase(ctx context.Context, c cut, through uint64) (*events.Base, error) {
	var streams events.PrunedStreams
	for _, projection := range events.Projections() {
		stream, err := p.describeStream(ctx, projection, through)
		if err != nil {
			return nil, err
		}
		if stream.Kept > 0 {
			streams = append(streams, stream)
		}
	}
	fold, err := replay.FoldAt(ctx, p.log, replay.AtFact(through), replay.Options{
		FromStart: true, Progress: func(done, total uint64) { p.Progress.tell("Making the base", done, total) },
	})
	if err != nil {
		return nil, err
	}
	base, err := fold.Base(p.factsThrough(ctx, c.pruning.Through, through), streams)
	if err != nil {
		return nil, err
	}
	restored, err := projector.Restore(base.All())
	if err == nil && (restored.Objects() != fold.Objects() || len(restored.State().Diff(fold.State())) > 0) {
		err = errors.New("the base does not give back the state that it was made from, so nothing is pruned")
	}
	return base, err
}

// factsThrough yields the facts of the present base, and then the chain after it.
func (p *pruner) factsThrough(ctx context.Context, base events.Position, through uint64) iter.Seq2[events.Fact, error] {
	return func(yield func(events.Fact, error) bool) {
		for fact, err := range p.log.FactsOn(ctx, 0, base.Sequence) {
			if !yield(fact, err) || err != nil {
				return
			}
		}
		p.log.Facts(ctx, base, through)(yield)
	}
}

func (p *pruner) describeStream(ctx context.Context, projection events.Projection, through uint64) (none events.PrunedStream, _ error) {
	stream, err := p.log.Hub().Decisions(ctx, projection)
	if errors.Is(err, eventlog.ErrNoDecisions) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	tail, err := stream.Tail(ctx)
	if err != nil || tail.Sequence == 0 {
		return none, err
	}
	// The worker goes on from the base, so the two must be of the same rules.
	if ours := projector.RulesVersion(projection); tail.RulesVersion != ours {
		return none, fmt.Errorf("the %s rules are at version %d in the store and %d here: prune with the workers' release", projection, tail.RulesVersion, ours)
	}
	floor, err := stream.Search(ctx, func(d events.Decision) bool { return d.Fact <= through })
	if err != nil {
		return none, err
	}
	kept, err := stream.Kept(ctx, floor)
	if err != nil {
		return none, err
	}
	lines := make([][]byte, len(kept))
	for i, decision := range kept {
		if lines[i], err = decision.Structured(); err != nil {
			return none, err
		}
	}
	return events.PrunedStream{
		Projection: projection, Epoch: tail.Epoch, Sequence: floor, Kept: uint64(len(kept)), Digest: events.SumLines(lines),
	}, nil
}

// commit appends the Pruned fact beside a bridge, which takes that in its stride, but not beside an import.
func (p *pruner) commit(ctx context.Context, base *events.Base) error {
	hub := p.log.Hub()
	holder, err := hub.Holder(ctx, eventlog.RoleBridge)
	if err != nil {
		return err
	}
	if holder == nil || holder.Purpose != string(eventlog.RoleBridge) {
		lease, err := hub.TakeLease(ctx, eventlog.RoleBridge, "prune")
		if err != nil {
			return fmt.Errorf("cannot prune now: %w", err)
		}
		defer lease.Release()
	}
	return p.log.MarkPruned(ctx, base, p.Archive)
}

// purge removes whatever the log's last pruning allows, and reports whether there was any.
func (p *pruner) purge(ctx context.Context) (bool, error) {
	purged, err := p.log.PurgeFacts(ctx)
	if purged {
		err = p.step("facts", err)
	}
	if err != nil {
		return false, err
	}
	projections := events.Projections()
	for i, projection := range projections {
		p.Progress.tell("Purging decision streams", uint64(i), uint64(len(projections)))
		stream, err := p.log.Hub().Decisions(ctx, projection)
		found := false
		if err == nil {
			found, err = stream.Purge(ctx)
		}
		if found {
			purged, err = true, p.step(string(projection), err)
		}
		if err != nil && !errors.Is(err, eventlog.ErrNoDecisions) {
			return false, err
		}
	}
	return purged, p.log.RemoveObsolete(ctx)
}
