package fold

import (
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// standingRequests picks the requests that a base keeps: all that may have made an object's last fact, or one
// that is yet to come, so that no answer loses a rival. The very last stays too, to show that the log has any.
type standingRequests struct {
	world   *World
	near    map[events.Ref][]standingRequest
	changed map[events.Ref]time.Time
	last    []standingFact
}

type standingRequest struct {
	standingFact
	completed time.Time
}

func newStandingRequests(world *World) *standingRequests {
	return &standingRequests{world: world, near: map[events.Ref][]standingRequest{}, changed: map[events.Ref]time.Time{}}
}

func (s *standingRequests) takeChange(ref events.Ref, at time.Time) {
	s.changed[ref] = at
	if near := s.near[ref]; near != nil {
		s.near[ref] = slices.DeleteFunc(near, func(r standingRequest) bool { return at.Sub(r.completed) > events.RequestReach })
	}
}

func (s *standingRequests) take(sequence uint64, request events.Request) {
	s.last = []standingFact{{sequence: sequence}}
	if s.world.objects.get(request.Ref) != nil || s.isRecent(request.Completed) {
		s.near[request.Ref] = append(s.near[request.Ref], standingRequest{s.last[0], request.Completed})
	}
}

func (s *standingRequests) isRecent(completed time.Time) bool {
	return s.world.Now().Sub(completed) <= events.RequestReach
}

// facts returns them in no order, and one perhaps twice.
func (s *standingRequests) facts() []standingFact {
	kept := s.last
	for ref, near := range s.near {
		for _, r := range near {
			if s.isRecent(r.completed) || s.changed[ref].Sub(r.completed).Abs() <= events.RequestReach {
				kept = append(kept, r.standingFact)
			}
		}
	}
	return kept
}
