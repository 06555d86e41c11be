package k8sbridge

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// Objects returns the input's manifests as trimmed additions, in the order of their first mention,
// with heartbeats judged at now. It refuses watch events, which are changes and not manifests.
func (in *Input) Objects(now time.Time) ([]events.ObjectChange, error) {
	if len(in.recording) > 0 {
		return nil, in.recording[0].place.faultf("this is a watch event, and only manifests can be applied")
	}
	objects := make([]events.ObjectChange, len(in.listing))
	for i, found := range in.listing {
		objects[i] = found.change(events.ObjectAdded)
		objects[i].Heartbeat = found.heartbeatAt(now)
	}
	return objects, nil
}
