package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const (
	snapshotsPart = "snapshots"
	snapshotKey   = "fleetfold"
	interimSuffix = "-interim"
)

// A Snapshot describes a saved fold. Snapshots are only a cache: without them, folding starts earlier.
//
// Deprecated: internal to fleetfold.
type Snapshot struct {
	// Position is the last fact folded.
	Position events.Position `json:"position"`
	// Rules identifies the code that folded, with a word for each projection that the snapshot holds.
	Rules string `json:"rules"`
	// Streams gives the end of each decision stream when all decisions up to Position were stored.
	Streams map[events.Projection]StreamMark `json:"streams"`
	// Coverage is that of each kind at Position.
	Coverage []events.KindStatus `json:"coverage,omitempty"`
	// Interim marks a snapshot that only speeds up the next start, and that the next one replaces.
	Interim bool `json:"interim,omitzero"`
}

// A StreamMark is a place in a decision stream.
type StreamMark struct {
	Epoch    string `json:"epoch"`
	Sequence uint64 `json:"sequence"`
}

// A SnapshotEntry is what the name of a snapshot says. The whole description lies beside the
// content, so to read each one the server would load a block.
//
// Deprecated: internal to fleetfold.
type SnapshotEntry struct {
	// Sequence is that of the last fact folded.
	Sequence uint64
	Interim  bool

	name, rules string
}

func (s Snapshot) entry() SnapshotEntry {
	name := fmt.Sprintf("%020d-%08x", s.Position.Sequence, crc32.ChecksumIEEE([]byte(s.Rules)))
	if s.Interim {
		name += interimSuffix
	}
	return parseEntry(name)
}

// parseEntry makes of any other name an entry of unknown rules, which the next save removes.
func parseEntry(name string) SnapshotEntry {
	rest, interim := strings.CutSuffix(name, interimSuffix)
	digits, rules, _ := strings.Cut(rest, "-")
	sequence, _ := strconv.ParseUint(digits, 10, 64)
	return SnapshotEntry{Sequence: sequence, Interim: interim, name: name, rules: rules}
}

// SaveSnapshot stores a snapshot, then removes the interim ones and those of other rules.
//
// Deprecated: internal to fleetfold.
func (h *Hub) SaveSnapshot(ctx context.Context, snapshot Snapshot, content Lines) error {
	return h.save(ctx, snapshotsPart, snapshot, content, interimOrForeign)
}

// AddSnapshot stores a snapshot, then removes the interim ones of the same rules.
//
// Deprecated: internal to fleetfold.
func (h *Hub) AddSnapshot(ctx context.Context, snapshot Snapshot, content Lines) error {
	return h.save(ctx, snapshotsPart, snapshot, content, func(saved, other SnapshotEntry) bool { return other.Interim && other.rules == saved.rules })
}

// RemoveSnapshots removes those of other rules than the given ones that are obsolete.
//
// Deprecated: internal to fleetfold.
func (h *Hub) RemoveSnapshots(ctx context.Context, rules string, obsolete func(Snapshot) bool) error {
	objects, err := h.store.openObjects(ctx, resourceName(h.name, snapshotsPart))
	if objects == nil {
		return err
	}
	_ = h.dropIndex(ctx) // It only takes room, and is as old as the first snapshots of other rules.
	kept := Snapshot{Rules: rules}.entry().rules
	return h.removeSnapshots(ctx, snapshotsPart, func(entry SnapshotEntry) bool {
		if entry.rules == kept {
			return false
		}
		var snapshot Snapshot
		object, err := objects.describe(ctx, entry.name)
		return err == nil && (object == nil || json.Unmarshal([]byte(object.Metadata[snapshotKey]), &snapshot) != nil || obsolete(snapshot))
	})
}

func interimOrForeign(saved, other SnapshotEntry) bool {
	return other.Interim || other.rules != saved.rules
}

// save stores a snapshot, and then removes the others that it replaces.
func (h *Hub) save(ctx context.Context, part string, snapshot Snapshot, content Lines, replaces func(saved, other SnapshotEntry) bool) error {
	name := resourceName(h.name, part)
	// The chunks of a snapshot that is on its way look like orphans. Between processes, the lease sees to that.
	turn, _ := h.store.saving.LoadOrStore(name, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	description, err := events.Marshal(snapshot)
	if err != nil {
		return err
	}
	saved := snapshot.entry()
	meta := jetstream.ObjectMeta{Name: saved.name, Metadata: map[string]string{snapshotKey: string(description)}}
	if err := h.store.putLines(ctx, name, meta, content, byLength); err != nil {
		return fmt.Errorf("save the snapshot at fact %d: %w", saved.Sequence, err)
	}
	objects, err := h.store.openObjects(ctx, name)
	if objects == nil {
		return err
	}
	if err := objects.removeOrphans(ctx); err != nil {
		return err
	}
	return h.removeSnapshots(ctx, part, func(other SnapshotEntry) bool { return other != saved && replaces(saved, other) })
}

func (h *Hub) removeSnapshots(ctx context.Context, part string, obsolete func(SnapshotEntry) bool) error {
	objects, entries, err := h.listSnapshots(ctx, part)
	for _, entry := range entries {
		if !obsolete(entry) {
			continue
		}
		if err := objects.remove(ctx, entry.name); err != nil {
			return fmt.Errorf("remove snapshot %s: %w", entry.name, err)
		}
	}
	return err
}

// DropCaches deletes the hub's snapshots and its bridge's checkpoint. That takes no write, and so works in a full store.
func (h *Hub) DropCaches(ctx context.Context) error {
	for _, part := range []string{snapshotsPart, checkpointPart} {
		_, err := retry(ctx, h.store.js, func(ctx context.Context) (any, error) {
			return nil, h.store.js.DeleteStream(ctx, "OBJ_"+resourceName(h.name, part))
		})
		if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
			return fmt.Errorf("delete the %s of hub %q: %w", part, h.name, err)
		}
	}
	return h.dropIndex(ctx)
}

// Snapshots lists the hub's snapshots, newest first.
func (h *Hub) Snapshots(ctx context.Context) ([]SnapshotEntry, error) {
	_, entries, err := h.listSnapshots(ctx, snapshotsPart)
	return entries, err
}

func (h *Hub) listSnapshots(ctx context.Context, part string) (*objectStream, []SnapshotEntry, error) {
	objects, err := h.store.openObjects(ctx, resourceName(h.name, part))
	if objects == nil {
		return nil, nil, err
	}
	names, err := objects.names(ctx)
	entries := make([]SnapshotEntry, len(names))
	for i, name := range names {
		entries[i] = parseEntry(name)
	}
	slices.SortStableFunc(entries, func(a, b SnapshotEntry) int { return cmp.Compare(b.Sequence, a.Sequence) })
	return objects, entries, err
}

// Restore hands restore the content of the newest snapshot of this log, up to a fact, that is usable,
// and goes on to older ones while that fails. It reports whether one was restored, and tells skipped
// of each failure.
//
// Deprecated: internal to fleetfold.
func (l *Log) Restore(ctx context.Context, through uint64, usable func(Snapshot) bool, restore func(Lines) error, skipped func(error)) bool {
	return l.restore(ctx, snapshotsPart, through, usable, restore, skipped).Position.Sequence > 0
}

// restore returns the snapshot that was restored, or the zero value.
func (l *Log) restore(ctx context.Context, part string, through uint64, usable func(Snapshot) bool, restore func(Lines) error, skipped func(error)) Snapshot {
	objects, entries, err := l.hub.listSnapshots(ctx, part)
	if err != nil {
		skipped(err)
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		skipped(err)
		return Snapshot{}
	}
	for _, entry := range entries {
		if entry.Sequence > through || entry.Sequence <= pruning.Through.Sequence {
			continue
		}
		var snapshot Snapshot
		object, err := objects.describe(ctx, entry.name)
		if err == nil && (object == nil || json.Unmarshal([]byte(object.Metadata[snapshotKey]), &snapshot) != nil || !usable(snapshot)) {
			continue
		}
		if err == nil {
			err = l.checkHolds(ctx, snapshot.Position)
		}
		if err == nil {
			err = restore(objects.lines(ctx, object, byLength))
		}
		if err == nil {
			return snapshot
		}
		skipped(fmt.Errorf("the snapshot at fact %d is unusable: %w", entry.Sequence, err))
	}
	return Snapshot{}
}

func (l *Log) checkHolds(ctx context.Context, position events.Position) error {
	fact, err := l.stored(ctx, position.Sequence)
	if err == nil && fact.Hash != position.Hash {
		return errors.New("it was made from another log")
	}
	return err
}
