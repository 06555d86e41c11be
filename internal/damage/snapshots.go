package damage

import (
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
)

// RemoveSnapshots removes those at some facts, and those whose description is damaged.
func RemoveSnapshots(ctx context.Context, hub *eventlog.Hub, at func(fact uint64) bool) error {
	return hub.RemoveSnapshots(ctx, "", func(snapshot eventlog.Snapshot) bool { return at(snapshot.Position.Sequence) })
}
