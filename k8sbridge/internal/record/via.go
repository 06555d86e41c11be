package record

import (
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

func isRecent(via *events.Via, at time.Time) bool { return at.Sub(via.Time) < events.RequestReach }

// passOver notes a version that adds no fact, so that its writer is not taken for that of the next.
func (r *Recorder) passOver(at time.Time, seen *trim.Observation) {
	if seen.Via != nil && !seen.StatusSince && isRecent(seen.Via, at) {
		r.unrecorded[seen.Ref] = seen.Via
	}
}

func (r *Recorder) via(seen *trim.Observation) *events.Via {
	prior := r.unrecorded[seen.Ref]
	if prior == nil || seen.Via == nil || !prior.Time.Equal(seen.Via.Time) || !slices.Equal(prior.Managers, seen.Via.Managers) {
		return seen.Via
	}
	return &events.Via{Managers: prior.Managers, Time: prior.Time, Prior: true}
}
