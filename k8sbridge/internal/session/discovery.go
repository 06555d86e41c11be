package session

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
)

// A discoverer polls what the hub serves. A change is adopted only once a second poll finds the
// same, since CRDs are installed one by one: with half of them, an eviction would be judged as if
// its placement had no budget.
type discoverer struct {
	*session
	// previous is what the last poll found, or nil if it failed.
	previous, adopted *apiserver.Survey
	failing           bool
	// delay is short after a change, since more tend to follow, and doubles up to that for an idle hub.
	delay pace.Backoff
}

// discover polls until ctx ends.
func (s *session) discover(ctx context.Context) {
	d := &discoverer{session: s, delay: pace.Backoff{Least: s.Pace.Settling, Most: s.Pace.Discovery}}
	for {
		d.poll(ctx)
		// No signal shortens the least delay.
		if wait.For(ctx, d.delay.Least) != nil {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-s.rediscover:
			d.delay.Reset()
		case <-time.After(d.delay.Next() - d.delay.Least):
		}
	}
}

func (d *discoverer) poll(ctx context.Context) {
	// A server that is starting answers discovery before it has loaded its CRDs.
	unsettled := d.adopted == nil || !reflect.DeepEqual(d.previous, d.adopted)
	found, requests, err := d.API.Survey(ctx, d.Settings, unsettled)
	if err != nil {
		if !d.failing && ctx.Err() == nil {
			d.log.Warn("cannot ask the hub what it serves; trying again", "server", d.API.Host, "error", err)
			d.delay.Reset()
		}
		d.failing, d.previous, d.delay.Most = true, nil, 10*d.Pace.Retry
		return
	}
	if d.failing {
		d.log.Info("the hub answers again", "server", d.API.Host)
	}
	d.failing, d.delay.Most = false, d.Pace.Poll(d.Pace.Discovery, requests, len(found.Endpoints))
	switch {
	case reflect.DeepEqual(found, d.adopted):
		d.stateUnknownKinds(ctx, found)
	case reflect.DeepEqual(found, d.previous):
		if d.adopted == nil && len(found.Failed) == 0 {
			d.delay.Last = d.delay.Most // It is the bridge that is new, and the hub may be idle.
		}
		d.adopted = found
		d.post(ctx, func(at time.Time) { d.adopt(ctx, at, found) })
		d.stateUnknownKinds(ctx, found)
	default:
		d.delay.Reset()
		if d.adopted == nil {
			// Listing can begin at once, since the kinds that were not found stay listing meanwhile.
			d.post(ctx, func(at time.Time) { d.startWatchers(ctx, at, found) })
		}
	}
	d.previous = found
}

// stateUnknownKinds compares with the log itself at each poll, since pruning removes the fact.
func (s *session) stateUnknownKinds(ctx context.Context, found *apiserver.Survey) {
	var stated events.UnknownKinds
	log, err := s.hub.Log(ctx)
	if err == nil {
		stated, err = log.UnknownKinds(ctx)
	}
	if err != nil {
		s.log.Debug("cannot read which unknown kinds the log lists; the next discovery will", "error", err)
		return
	}
	unknown := found.UnknownKinds(stated)
	if slices.Equal(unknown.Kinds, stated.Kinds) {
		return
	}
	_ = s.call(ctx, func(at time.Time) {
		// After a tick, no deadline is left to pass at this fact. So the decisions are the same
		// for a reader that passes over its type.
		s.recorder.Tick(at)
		s.recorder.Append(at, unknown)
	})
}

// adopt brings the watchers, the coverage and the catalog in line with a settled survey.
func (s *session) adopt(ctx context.Context, at time.Time, found *apiserver.Survey) {
	s.startWatchers(ctx, at, found)
	var absent []events.KindCoverage
	var unknown []events.Kind
	for _, kind := range slices.Sorted(maps.Keys(s.recorder.Coverage)) {
		if _, served := found.Endpoints[kind]; served {
			continue
		}
		if found.Failed[kind.Group()] && (products.Find(kind) != nil || s.Settings.RecordResources) {
			unknown = append(unknown, kind)
			continue
		}
		if s.stopWatcher(kind) {
			s.log.Warn("the hub no longer serves a kind", "kind", kind)
		}
		absent = append(absent, events.KindCoverage{Kind: kind, State: events.Absent})
	}
	if len(unknown) > 0 {
		s.log.Warn("the hub's discovery fails for some kinds, so it is unknown whether it serves them", "kinds", unknown)
	}
	s.wake.raise()
	s.recorder.Cover(at, absent...)
}

// startWatchers marks the kinds that are new, or served elsewhere now, as listing in one fact, so
// that no projection sees one of them without the others.
func (s *session) startWatchers(ctx context.Context, at time.Time, found *apiserver.Survey) {
	var listing []events.KindCoverage
	for _, kind := range slices.Sorted(maps.Keys(found.Endpoints)) {
		if running, ok := s.watchers[kind]; ok && running.endpoint == found.Endpoints[kind] {
			continue
		}
		s.startWatcher(ctx, found.Endpoints[kind])
		if s.recorder.Coverage[kind].State != events.Listing {
			listing = append(listing, events.KindCoverage{Kind: kind, State: events.Listing, Reason: "the hub has begun to serve it"})
		}
	}
	s.recorder.Cover(at, listing...)
	if s.Settings.RecordResources {
		s.catalog = found.Catalog(s.catalog)
		s.recorder.Declare(at, s.catalog)
	}
}
