package eventlog

import (
	"context"
	"fmt"
	"time"
)

// faultKept is how long a fault counts without another attempt. After that nobody is sealing the hub any more.
const faultKept = time.Hour

// A SealingFault says why the last attempt to seal a hub's log failed.
type SealingFault struct {
	Problem string `json:"problem"`
	// Since is when the first of the attempts that have failed in a row did, and Last when the latest did.
	Since time.Time `json:"since"`
	Last  time.Time `json:"last"`
}

// after returns the fault that stands after another attempt. Either may be nil.
func (f *SealingFault) after(outcome error) *SealingFault {
	if outcome == nil {
		return nil
	}
	now := time.Now().UTC()
	if f == nil {
		f = &SealingFault{Since: now}
	}
	return &SealingFault{Problem: outcome.Error(), Since: f.Since, Last: now}
}

func (h *Hub) sealingKey() string { return h.name + ".sealing" }

// SealingFault returns nil unless sealing is failing.
func (h *Hub) SealingFault(ctx context.Context) (*SealingFault, error) {
	var fault *SealingFault
	if _, err := h.store.readKey(ctx, progressBucket, h.sealingKey(), &fault); err != nil || fault == nil || time.Since(fault.Last) > faultKept {
		return nil, err
	}
	return fault, nil
}

// NoteSealing records the outcome of an attempt.
//
// Deprecated: internal to fleetfold.
func (h *Hub) NoteSealing(ctx context.Context, outcome error) error {
	earlier, err := h.SealingFault(ctx)
	if err == nil && earlier == nil && outcome == nil {
		return nil
	}
	if err := h.store.writeKey(ctx, progressBucket, h.sealingKey(), earlier.after(outcome)); err != nil {
		return fmt.Errorf("note how the sealing of hub %q went: %w", h.name, err)
	}
	return nil
}
