package eventlog

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
)

const checkpointPart = "checkpoint"

// SaveCheckpoint stores what the writer of a hub's facts remembers of those up to a position, in
// place of the last checkpoint. Like a snapshot, it is only a cache.
//
// Deprecated: internal to fleetfold. Record facts with package k8sbridge.
func (h *Hub) SaveCheckpoint(ctx context.Context, position events.Position, format string, content Lines) error {
	return h.save(ctx, checkpointPart, Snapshot{Position: position, Rules: format, Interim: true}, content, interimOrForeign)
}

// RestoreCheckpoint hands restore the content of this log's checkpoint, if it has one of that
// format. It returns the checkpoint's position, or the zero value if none was restored.
//
// Deprecated: internal to fleetfold. Record facts with package k8sbridge.
func (l *Log) RestoreCheckpoint(ctx context.Context, format string, restore func(Lines) error) events.Position {
	usable := func(checkpoint Snapshot) bool { return checkpoint.Rules == format }
	return l.restore(ctx, checkpointPart, Follow, usable, restore, func(error) {}).Position
}
