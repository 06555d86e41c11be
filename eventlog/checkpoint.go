package eventlog

import (
	"context"

	"github.com/fleetfold/fleetfold/events"
)

const checkpointPart = "checkpoint"

// SaveCheckpoint stores what the writer of a hub's facts remembers of those up to a position, in
// place of the last checkpoint. Like a snapshot, it is only a cache.
func (h *Hub) SaveCheckpoint(ctx context.Context, position events.Position, format string, content Lines) error {
	return h.save(ctx, checkpointPart, Snapshot{Position: position, Rules: format, Interim: true}, content)
}

// RestoreCheckpoint hands restore the content of this log's checkpoint, if it has one of that
// format. It returns the checkpoint's position, or the zero value if none was restored.
func (l *Log) RestoreCheckpoint(ctx context.Context, format string, restore func(Lines) error) (position events.Position) {
	usable := func(checkpoint Snapshot) bool { return checkpoint.Rules == format }
	l.restore(ctx, checkpointPart, Follow, usable, func(checkpoint Snapshot, content Lines) error {
		err := restore(content)
		if err == nil {
			position = checkpoint.Position
		}
		return err
	}, func(error) {})
	return position
}
