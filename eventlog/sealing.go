package eventlog

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fleetfold/fleetfold/events"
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
	var fault *SealingFault
	if now := time.Now().UTC(); outcome != nil {
		fault = &SealingFault{Problem: outcome.Error(), Since: now, Last: now}
		if earlier != nil {
			fault.Since = earlier.Since
		}
	}
	value, _ := events.Marshal(fault) // Text and times always encode.
	bucket, err := h.store.ensureBucket(ctx, jetstream.KeyValueConfig{Bucket: progressBucket})
	if err == nil {
		_, err = retry(ctx, h.store.js, func(ctx context.Context) (uint64, error) { return bucket.Put(ctx, h.sealingKey(), value) })
	}
	if err != nil {
		return fmt.Errorf("note how the sealing of hub %q went: %w", h.name, err)
	}
	return nil
}
