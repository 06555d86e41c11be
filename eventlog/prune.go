package eventlog

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// MarkPruned appends the fact that commits the log to a stored base. It needs no lease: a running
// bridge goes on after it.
//
// Deprecated: internal to fleetfold. Use archive.Prune.
func (l *Log) MarkPruned(ctx context.Context, base *events.Base, archive string) error {
	return l.mark(ctx, base, archive, nil)
}

func (l *Log) mark(ctx context.Context, base *events.Base, archive string, sealed *events.Sealed) error {
	body := events.Pruned{
		Through: base.Through, Base: base.Digest, Archive: archive, Format: events.Format, Streams: base.Streams, Tree: base.Tree, Sealed: sealed,
	}
	for {
		err := l.appendAtHead(ctx, body)
		if errors.Is(err, ErrFull) {
			// Nothing may be purged before this fact is stored, so the cap has to yield to it.
			if raised, capErr := l.stream.makeRoom(ctx); raised && capErr == nil {
				continue
			}
		}
		if !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func (l *Log) appendAtHead(ctx context.Context, body events.Body) error {
	head, err := l.Head(ctx)
	if err != nil {
		return err
	}
	appender := &Appender{hub: l.hub, writer: writer{stream: l.stream, last: head.Sequence}, head: head}
	// It takes the head's time, since nothing was observed that could let a deadline pass.
	if _, err := appender.Add(head.Time, body); err != nil {
		return err
	}
	return appender.Flush(ctx)
}

// markRoom holds a Pruned fact.
const markRoom = 16 << 10

// makeRoom raises a cap that leaves less than markRoom. It is never lowered again, since some servers would then drop messages.
func (s *stream) makeRoom(ctx context.Context) (raised bool, _ error) {
	info, err := s.current(ctx)
	if err != nil {
		return false, err
	}
	config, needed := info.Config, int64(info.State.Bytes)+markRoom //nolint:gosec // No stream is that large.
	if config.MaxBytes <= 0 || config.MaxBytes >= needed {
		return false, nil
	}
	config.MaxBytes = needed
	_, err = retry(ctx, s.js, func(ctx context.Context) (jetstream.Stream, error) { return s.js.UpdateStream(ctx, config) })
	return true, err
}

// PurgeFacts removes the facts that the log's last pruning replaces, once it has read the base. It
// reports whether any were left.
//
// Deprecated: internal to fleetfold. Use archive.Prune.
func (l *Log) PurgeFacts(ctx context.Context) (bool, error) {
	pruning, err := l.Pruning(ctx)
	if err != nil {
		return false, err
	}
	info, err := l.stream.current(ctx)
	if err != nil || pruning.Fact == 0 || info.State.FirstSeq > pruning.Through.Sequence {
		return false, err
	}
	if err := l.hub.scanBase(ctx, pruning.Base, func([]byte) {}); err != nil {
		return false, l.baseError(ctx, pruning, err)
	}
	return true, l.stream.purgeBefore(ctx, pruning.Through.Sequence+1)
}

// RemoveObsolete removes the caches of what the log's base replaces, and every other base and catalog. The caller
// holds the [RolePrune] lease, so that no base is waiting for its fact.
//
// Deprecated: internal to fleetfold. Use archive.Prune.
func (l *Log) RemoveObsolete(ctx context.Context) error {
	pruning, err := l.Pruning(ctx)
	if err != nil || pruning.Fact == 0 {
		return err
	}
	pruned := func(s SnapshotEntry) bool { return s.Sequence <= pruning.Through.Sequence }
	err = cmp.Or(l.hub.removeSnapshots(ctx, snapshotsPart, pruned), l.hub.removeSnapshots(ctx, checkpointPart, pruned), l.hub.dropIndex(ctx))
	if err != nil {
		return err
	}
	bases, err := l.hub.store.openObjects(ctx, resourceName(l.hub.name, basesPart))
	if bases == nil {
		return err
	}
	names, err := bases.names(ctx)
	for _, name := range names {
		if name != pruning.Base.String() && (pruning.Sealed == nil || name != pruning.Sealed.Catalog.String()) && err == nil {
			err = bases.remove(ctx, name)
		}
	}
	if err != nil {
		return err
	}
	return bases.removeOrphans(ctx)
}

// Floor returns the sequence up to which the stream is sure to hold only the last decision on each
// subject, or 0 if it is whole.
//
// Deprecated: internal to fleetfold. Use replay.History, which begins with what was kept.
func (d *Decisions) Floor(ctx context.Context, pruning Pruning) (uint64, error) {
	mark := pruning.Streams.Of(d.projection)
	if mark.Sequence == 0 || d.dormant() {
		return 0, nil
	}
	msg, err := d.stream.get(ctx, 1, jetstream.WithGetMsgSubject(d.stream.info.Config.Subjects[0]))
	if msg == nil {
		return 0, err
	}
	first, err := d.parse(msg)
	if err != nil || first.Epoch != mark.Epoch {
		return 0, err
	}
	return mark.Sequence, nil
}

// Kept returns, in order, what a pruning keeps of the stream up to a sequence: the last decision on
// each subject that matches the filters.
//
// Deprecated: internal to fleetfold. Use replay.History, which begins with what was kept.
func (d *Decisions) Kept(ctx context.Context, through uint64, filters ...string) (kept []StoredDecision, _ error) {
	for decision, err := range d.ReadKept(ctx, Pruning{}, through, filters...) {
		if err != nil {
			return nil, err
		}
		kept = append(kept, decision)
	}
	return kept, nil
}

// ReadKept is [Decisions.Kept] without holding them all. It reads the stream twice, unless a pruning has purged it up to there.
//
// Deprecated: internal to fleetfold. Use replay.History, which begins with what was kept.
func (d *Decisions) ReadKept(ctx context.Context, pruning Pruning, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	if d.dormant() {
		return d.readDormant(ctx, 0, 0, nil)
	}
	return flow.Fallible(func(yield func(StoredDecision, error) bool) error {
		var last map[string]uint64
		purged, err := d.isPurged(ctx, pruning, through)
		if err == nil && !purged {
			last, err = d.lastSequences(ctx, through, filters)
		}
		if err != nil {
			return err
		}
		for msg, err := range d.stream.read(ctx, query{through: through, filters: d.subjects(filters)}) {
			var decision StoredDecision
			if err == nil && !purged && last[msg.subject] != msg.sequence {
				continue
			}
			if err == nil {
				decision, err = d.parse(msg)
			}
			if err != nil || !yield(decision, nil) {
				return err
			}
		}
		return nil
	})
}

// isPurged tells from the number of decisions whether only those are left up to a floor that a pruning keeps.
func (d *Decisions) isPurged(ctx context.Context, pruning Pruning, floor uint64) (bool, error) {
	mark := pruning.Streams.Of(d.projection)
	if mark.Sequence != floor || floor == 0 {
		return floor == 0, nil
	}
	info, err := d.stream.current(ctx)
	return err == nil && info.State.Msgs+floor == info.State.LastSeq+mark.Kept, err
}

// lastSequences returns that of the last decision on each subject, up to one.
func (d *Decisions) lastSequences(ctx context.Context, through uint64, filters []string) (map[string]uint64, error) {
	last := map[string]uint64{}
	for msg, err := range d.stream.read(ctx, query{through: through, filters: d.subjects(filters)}) {
		if err != nil {
			return nil, err
		}
		last[msg.subject] = msg.sequence
	}
	return last, nil
}

// explainHole returns nil if a read may pass from one decision to another that does not follow it.
// floor keeps the stream's floor from one hole to the next.
func (d *Decisions) explainHole(ctx context.Context, resumed bool, last, next uint64, floor *uint64) error {
	if next <= *floor {
		return nil
	}
	pruning, err := d.hub.Pruning(ctx)
	if err == nil {
		*floor, err = d.Floor(ctx, pruning)
	}
	switch {
	case err != nil:
		return err
	case next > *floor:
		// The decision at the floor is always kept.
		return d.missing(max(last+1, *floor))
	case resumed:
		return pruning.Refusal()
	}
	return nil
}
