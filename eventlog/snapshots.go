package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
)

const (
	snapshotsPart = "snapshots"
	snapshotKey   = "fleetfold"
)

// A Snapshot describes a saved fold. Snapshots are only a cache: without them, folding starts earlier.
type Snapshot struct {
	// Position is the last fact folded.
	Position events.Position `json:"position"`
	// Rules identifies the code that folded. Other code cannot use the snapshot.
	Rules string `json:"rules"`
	// Streams gives the end of each decision stream when all decisions up to Position were stored.
	Streams map[events.Projection]StreamMark `json:"streams"`
	// Coverage is that of each kind at Position.
	Coverage []events.KindStatus `json:"coverage,omitempty"`
	// Interim marks a snapshot that only speeds up the next start, and that the next one replaces.
	Interim bool `json:"interim,omitzero"`

	object *jetstream.ObjectInfo
}

// A StreamMark is a place in a decision stream.
type StreamMark struct {
	Epoch    string `json:"epoch"`
	Sequence uint64 `json:"sequence"`
}

// SaveSnapshot stores a snapshot, then removes the interim ones and those of other rules.
func (h *Hub) SaveSnapshot(ctx context.Context, snapshot Snapshot, content Lines) error {
	return h.save(ctx, snapshotsPart, snapshot, content)
}

func (h *Hub) save(ctx context.Context, part string, snapshot Snapshot, content Lines) error {
	blobs, err := h.store.ensureBlobs(ctx, resourceName(h.name, part))
	if err != nil {
		return err
	}
	description, err := events.Marshal(snapshot)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%020d", snapshot.Position.Sequence)
	meta := jetstream.ObjectMeta{Name: name, Metadata: map[string]string{snapshotKey: string(description)}}
	if err := putLines(ctx, blobs, meta, content, byLength); err != nil {
		return fmt.Errorf("save the snapshot at fact %d: %w", snapshot.Position.Sequence, err)
	}
	return h.removeSnapshots(ctx, part, func(other Snapshot) bool {
		return other.object.Name != name && (other.Interim || other.Rules != snapshot.Rules)
	})
}

func (h *Hub) removeSnapshots(ctx context.Context, part string, obsolete func(Snapshot) bool) error {
	blobs, snapshots, err := h.listSnapshots(ctx, part)
	if err != nil {
		return err
	}
	for _, snapshot := range snapshots {
		if !obsolete(snapshot) {
			continue
		}
		if err := blobs.Delete(ctx, snapshot.object.Name); err != nil && !errors.Is(err, jetstream.ErrObjectNotFound) {
			return fmt.Errorf("remove snapshot %s: %w", snapshot.object.Name, err)
		}
	}
	return nil
}

// Snapshots lists the hub's snapshots, newest first.
func (h *Hub) Snapshots(ctx context.Context) ([]Snapshot, error) {
	_, snapshots, err := h.listSnapshots(ctx, snapshotsPart)
	return snapshots, err
}

func (h *Hub) listSnapshots(ctx context.Context, part string) (jetstream.ObjectStore, []Snapshot, error) {
	blobs, latest, err := h.store.listBlobs(ctx, resourceName(h.name, part))
	if err != nil {
		return nil, nil, err
	}
	var snapshots []Snapshot
	for _, object := range latest {
		snapshot := Snapshot{object: object}
		if json.Unmarshal([]byte(object.Metadata[snapshotKey]), &snapshot) == nil {
			snapshots = append(snapshots, snapshot)
		}
	}
	slices.SortFunc(snapshots, func(a, b Snapshot) int { return cmp.Compare(b.Position.Sequence, a.Position.Sequence) })
	return blobs, snapshots, nil
}

// Restore hands restore the content of the newest snapshot of this log that is usable, and goes on to
// older ones while that fails. It reports whether one was restored, and tells skipped of each failure.
func (l *Log) Restore(ctx context.Context, usable func(Snapshot) bool, restore func(Lines) error, skipped func(error)) bool {
	return l.restore(ctx, snapshotsPart, usable, func(_ Snapshot, content Lines) error { return restore(content) }, skipped)
}

func (l *Log) restore(ctx context.Context, part string, usable func(Snapshot) bool, restore func(Snapshot, Lines) error, skipped func(error)) bool {
	_, snapshots, err := l.hub.listSnapshots(ctx, part)
	if err != nil {
		skipped(err)
	}
	pruning, err := l.Pruning(ctx)
	if err != nil {
		skipped(err)
		return false
	}
	for _, snapshot := range snapshots {
		if !usable(snapshot) || pruning.Fact > 0 && snapshot.Position.Sequence <= pruning.Through.Sequence {
			continue
		}
		fact, err := l.stored(ctx, snapshot.Position.Sequence)
		if err == nil && fact.Hash != snapshot.Position.Hash {
			err = errors.New("it was made from another log")
		}
		if err == nil {
			err = restore(snapshot, l.hub.store.getLines(ctx, snapshot.object, byLength))
		}
		if err == nil {
			return true
		}
		skipped(fmt.Errorf("the snapshot at fact %d is unusable: %w", snapshot.Position.Sequence, err))
	}
	return false
}
