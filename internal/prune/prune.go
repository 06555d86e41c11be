// Package prune knows the order in which a log is pruned, and what is left of it afterwards. Package
// eventlog has the single operations on the store, and package archive writes the file.
//
// Other readers need only [eventlog.Pruning], which says where the log begins, and [StartOf].
package prune

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/linesum"
	"github.com/fleetfold/fleetfold/internal/signed"
)

// A Job replaces a log's first facts by a base, and their decisions by each key's last.
type Job struct {
	Log *eventlog.Log
	// Archive is the absolute path or the URL that the log will name.
	Archive string
	// Through returns the last fact to prune, or 0.
	Through func(context.Context) (uint64, error)
	// WriteArchive returns once the archive holds the facts up to one, and has been read back.
	WriteArchive func(ctx context.Context, through uint64) error
	// MakeBase is given all the facts that the base has to stand for, which it may read again, and the job's part of its header.
	MakeBase func(ctx context.Context, facts iter.Seq2[events.Fact, error], header events.BaseHeader) (*events.Base, error)
	// Mark appends the fact that commits the log to a base. The default is for an archive that is one file.
	Mark         func(context.Context, *events.Base) error
	RulesVersion func(events.Projection) int
	Progress     func(step string, done, total uint64)
	// After, unless nil, lets a test stop the job once a step is done.
	After func(step string) error

	// Spared is set by [Job.Run] if it stopped short of an [eventlog.Log.UnfinishedImport], which began at this fact.
	Spared uint64
}

// Run purges nothing until the archive is written, the base is stored, and a fact commits the log to both.
// It returns how many facts it took out, and whether it first finished an interrupted job's purge.
// The caller holds the [eventlog.RolePrune] lease, or a rival could take the stored base for a leftover.
func (j *Job) Run(ctx context.Context) (facts uint64, resumed bool, err error) {
	if resumed, err = j.purge(ctx); err != nil {
		return 0, false, err
	}
	through, err := j.Through(ctx)
	if err != nil {
		return 0, false, err
	}
	last, err := j.Log.Pruning(ctx)
	if err == nil && through > last.Through.Sequence {
		through, err = j.spareImport(ctx, through)
	}
	// An age, or the head, has moved on since the same command was interrupted or ran to its end.
	repeated := last.Sealed == nil && last.Archive == j.Archive && (resumed || through == last.Fact)
	if err != nil || through <= last.Through.Sequence || repeated {
		return 0, resumed, err
	}
	return through - last.Through.Sequence, resumed, j.replace(ctx, last, through)
}

func (j *Job) spareImport(ctx context.Context, through uint64) (uint64, error) {
	begun, err := j.Log.UnfinishedImport(ctx)
	if begun == 0 || through+2 <= begun {
		return through, err
	}
	j.Spared = begun
	return max(begun, 2) - 2, nil
}

func (j *Job) replace(ctx context.Context, last eventlog.Pruning, through uint64) error {
	if err := j.WriteArchive(ctx, through); err != nil {
		return err
	}
	var streams events.PrunedStreams
	for _, projection := range events.Projections() {
		stream, err := j.describeStream(ctx, projection, through)
		if err != nil {
			return err
		}
		if stream.Kept > 0 {
			streams = append(streams, stream)
		}
	}
	base, err := j.makeBase(ctx, last, through, streams)
	if err != nil {
		return err
	}
	if err := j.Step("base", j.Log.Hub().SaveBase(ctx, base)); err != nil {
		return err
	}
	if err := j.Step("fact", j.commit(ctx, base)); err != nil {
		return err
	}
	_, err = j.purge(ctx)
	return err
}

// Step ends a step that gave an error, or nil.
func (j *Job) Step(name string, err error) error {
	if err != nil || j.After == nil {
		return err
	}
	return j.After(name)
}

// makeBase grows the last base's Merkle tree, so that the log can still be signed.
func (j *Job) makeBase(ctx context.Context, last eventlog.Pruning, through uint64, streams events.PrunedStreams) (*events.Base, error) {
	tree, err := signed.TreeAt(last.Through.Sequence, last.Tree)
	if err != nil {
		return nil, err
	}
	header := events.BaseHeader{Through: last.Through, Streams: streams, Tree: &tree.Tree}
	for fact, err := range j.Log.Facts(ctx, last.Through, through) {
		if err != nil {
			return nil, err
		}
		tree.Add(fact.Hash)
		header.Through = fact.Position
	}
	earlier, err := j.Log.PackedBase(ctx, last)
	if err != nil {
		return nil, err
	}
	return j.MakeBase(ctx, func(yield func(events.Fact, error) bool) {
		for fact, err := range bases.Facts(cmp.Or(earlier, new(events.Base)).All()) {
			if !yield(fact, err) || err != nil {
				return
			}
		}
		for fact, err := range j.Log.Facts(ctx, last.Through, through) {
			j.Progress("Making the base", fact.Sequence, through)
			if !yield(fact, err) {
				return
			}
		}
	}, header)
}

func (j *Job) describeStream(ctx context.Context, projection events.Projection, through uint64) (none events.PrunedStream, _ error) {
	stream, err := j.Log.Hub().Decisions(ctx, projection)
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
	if ours := j.RulesVersion(projection); tail.RulesVersion != ours {
		return none, fmt.Errorf("the %s rules are at version %d in the store and %d here: prune with the workers' release", projection, tail.RulesVersion, ours)
	}
	floor, err := stream.Search(ctx, func(d events.Decision) bool { return d.Fact <= through })
	if err != nil {
		return none, err
	}
	var kept linesum.Sum
	for decision, err := range stream.ReadKept(ctx, eventlog.Pruning{}, floor) {
		var line []byte
		if err == nil {
			line, err = decision.Structured()
		}
		if err != nil {
			return none, err
		}
		kept.Add(line)
	}
	return events.PrunedStream{Projection: projection, Epoch: tail.Epoch, Sequence: floor, Kept: kept.Lines, Digest: kept.Digest()}, nil
}

// commit appends the Pruned fact beside a bridge, which takes that in its stride, but not beside an import.
func (j *Job) commit(ctx context.Context, base *events.Base) error {
	hub := j.Log.Hub()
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
	if j.Mark != nil {
		return j.Mark(ctx, base)
	}
	return j.Log.MarkPruned(ctx, base, j.Archive)
}

// purge removes whatever the log's last pruning allows, and reports whether there was any.
func (j *Job) purge(ctx context.Context) (bool, error) {
	purged, err := j.Log.PurgeFacts(ctx)
	if purged {
		err = j.Step("facts", err)
	}
	if err != nil {
		return false, err
	}
	projections := events.Projections()
	for i, projection := range projections {
		j.Progress("Purging decision streams", uint64(i), uint64(len(projections)))
		stream, err := j.Log.Hub().Decisions(ctx, projection)
		found := false
		if err == nil {
			found, err = stream.Purge(ctx)
		}
		if found {
			purged, err = true, j.Step(string(projection), err)
		}
		if err != nil && !errors.Is(err, eventlog.ErrNoDecisions) {
			return false, err
		}
	}
	return purged, j.Log.RemoveObsolete(ctx)
}
