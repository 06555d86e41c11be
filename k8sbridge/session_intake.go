package k8sbridge

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// These tasks take in what the watchers see.

func (s *session) takeListed(at time.Time, page []*observation) error {
	for _, seen := range page {
		if err := s.recorder.listed(at, s.localize(seen)); err != nil {
			return err
		}
		if s.enforcer != nil {
			s.enforcer.saw(seen, false)
		}
	}
	return nil
}

func (s *session) finishListing(at time.Time, e endpoint, revision uint64) error {
	if err := s.recorder.removeUnlisted(at, e.kind); err != nil {
		return err
	}
	if s.enforcer != nil {
		s.enforcer.horizon.restart(e.kind, revision)
	}
	return s.recorder.cover(at, events.KindCoverage{Kind: e.kind, State: events.Watching, Version: e.Version})
}

func (s *session) takeWatched(at time.Time, seen *observation, deleted bool) error {
	if s.enforcer != nil {
		if !s.enforcer.horizon.advance(seen) {
			return nil
		}
		s.enforcer.saw(seen, deleted)
	}
	if deleted {
		return s.recorder.deleted(at, seen)
	}
	return s.recorder.changed(at, s.localize(seen))
}

// localize puts a heartbeat on the fact clock, so that a log which is ahead of the wall clock does
// not make every cluster look dead.
func (s *session) localize(seen *observation) *observation {
	if !seen.heartbeat.IsZero() {
		seen.heartbeat = seen.heartbeat.Add(s.clock.lead)
	}
	return seen
}
