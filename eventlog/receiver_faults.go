package eventlog

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// receiverFaultKept outlasts a notifier's pause between two attempts, each of which notes its fault again.
const receiverFaultKept = time.Minute

// A receiverFault keeps a notifier from its work. It lies apart from the journals, which may be what has failed.
type receiverFault = *SealingFault

func (h *Hub) receiverFaultsKey() string { return h.name + ".receivers" }

// receiverFaults returns those that stand, by RECEIVER.PROJECTION.
func (h *Hub) receiverFaults(ctx context.Context) (map[string]receiverFault, error) {
	faults := map[string]receiverFault{}
	_, err := h.store.readKey(ctx, progressBucket, h.receiverFaultsKey(), &faults)
	maps.DeleteFunc(faults, func(_ string, fault receiverFault) bool {
		return fault == nil || time.Since(fault.Last) > receiverFaultKept
	})
	return faults, err
}

// NoteNotifying records that a receiver's notifier has failed on a projection, or with nil that it works. Of two
// notes at once, one may be lost until its next attempt.
//
// Deprecated: internal to fleetfold.
func (h *Hub) NoteNotifying(ctx context.Context, receiver string, projection events.Projection, outcome error) error {
	faults, err := h.receiverFaults(ctx)
	name := receiver + "." + string(projection)
	if err != nil || outcome == nil && faults[name] == nil {
		return err
	}
	faults[name] = faults[name].after(outcome)
	if err := h.store.writeKey(ctx, progressBucket, h.receiverFaultsKey(), faults); err != nil {
		return fmt.Errorf("note how receiver %q of hub %q is notified: %w", receiver, h.name, err)
	}
	return nil
}
