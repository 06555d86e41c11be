package files

import (
	"time"

	"github.com/fleetfold/fleetfold/k8sbridge/internal/spool"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// An item is one object of a listing, or one event of a recording. It is plain data, so that it can be spooled.
type item struct {
	// Observation is nil for an event that only shows the passing of time. It lacks the trimmed object.
	*trim.Observation
	// Kept is the trimmed object, and Payload the whole one if payloads are kept.
	Kept, Payload spool.Span
	Place         place
	APIVersion    string
	// Version is the resourceVersion, or 0 if it is not a number.
	Version uint64
	// Mentions are the times inside a hub's object.
	Mentions mentions
	// The rest describes an event. Its Index is its place in its file, and its Order that among the hub's writes.
	Time           time.Time
	Added, Deleted bool
	Index          int
	Order          uint64
}

// whole returns an item's observation with its trimmed object. That is missing if the spool has an error.
func (in *Input) whole(found *item) *trim.Observation {
	seen := *found.Observation
	seen.Trimmed = in.spool.Read(found.Kept)
	return &seen
}
