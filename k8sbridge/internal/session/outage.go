package session

import (
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/watch"
)

// An outage lasts from a watcher's failure until it has caught up. A short one only delays some
// facts. A longer one is admitted as a gap, though its changes may still arrive.
type outage struct {
	since    time.Time
	latest   watch.Failure
	admitted bool
	// logged is the reason that was last logged.
	logged string
}

func (s *session) interrupted(kind events.Kind) bool { return s.outages[kind] != nil }

// interrupt notes a watcher's failure.
func (s *session) interrupt(at time.Time, f watch.Failure) {
	kind, reason := f.Coverage.Kind, f.Coverage.Reason
	if !s.interrupted(kind) {
		s.outages[kind] = &outage{since: at}
	}
	o := s.outages[kind]
	if reason != o.latest.Coverage.Reason && (reason == watch.ReasonNotServed || reason == watch.ReasonUnreachable) {
		s.rediscover.raise()
	}
	o.latest = f
	if f.Lasting || s.recorder.Coverage[kind].State != events.Watching {
		s.admitOutages(at, o)
	} else {
		s.log.Debug("resuming a watch", "kind", kind, "error", f.Err)
	}
}

func (s *session) admitLongOutages(at time.Time) {
	var long []*outage
	for _, kind := range slices.Sorted(maps.Keys(s.outages)) {
		if o := s.outages[kind]; !o.admitted && at.Sub(o.since) >= s.Pace.Grace {
			long = append(long, o)
		}
	}
	s.admitOutages(at, long...)
}

// admitOutages states each outage once, unless a permission is what changes, and logs each new reason.
func (s *session) admitOutages(at time.Time, outages ...*outage) {
	var changes []events.KindCoverage
	for _, o := range outages {
		coverage := o.latest.Coverage
		if !o.admitted || coverage.State == events.Forbidden {
			changes = append(changes, coverage)
		}
		if o.logged != coverage.Reason {
			s.logFailure(o.latest)
		}
		o.admitted, o.logged = true, coverage.Reason
	}
	s.recorder.Cover(at, changes...)
}

func (s *session) logFailure(f watch.Failure) {
	const message = "a kind is not being observed; what depends on it is stale until it is"
	log := s.log.With("kind", f.Coverage.Kind, "reason", f.Coverage.Reason)
	switch known := products.Find(f.Coverage.Kind); {
	case f.Coverage.State == events.Forbidden && known != nil && known.Optional:
		log.Warn("the bridge may not read an optional kind, and goes on without it")
	case f.Coverage.State == events.Forbidden:
		log.Error("the bridge may not read a kind; what depends on it is stale until it may")
	case f.Coverage.Reason == watch.ReasonUnreachable && s.hasLogged(watch.ReasonUnreachable):
		// Every kind tends to fail alike, and once is enough.
		log.Debug(message, "error", f.Err)
	case f.Coverage.Reason == f.Err.Error():
		log.Warn(message)
	default:
		log.Warn(message, "error", f.Err)
	}
}

func (s *session) hasLogged(reason string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(s.outages)), func(o *outage) bool { return o.logged == reason })
}

// resume ends any listing or outage of a kind. It adds no fact after an outage that was not admitted.
func (s *session) resume(at time.Time, e apiserver.Endpoint) {
	if o := s.outages[e.Kind]; o != nil && o.admitted && o.logged != watch.ReasonUnreachable {
		s.log.Info("a kind is observed again", "kind", e.Kind)
	}
	delete(s.outages, e.Kind)
	s.wake.raise()
	s.recorder.Cover(at, events.KindCoverage{Kind: e.Kind, State: events.Watching, Version: e.Version})
}
