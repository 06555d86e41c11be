package session

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/watch"
)

// lookForRestores finds one that broke no watch, as behind a load balancer. It runs until ctx ends.
func (s *session) lookForRestores(ctx context.Context) {
	for delay := s.Pace.Probe; wait.For(ctx, delay) == nil; {
		var furthest runningWatcher
		var kinds int
		if s.call(ctx, func(time.Time) { furthest, kinds = s.furthestWatcher(), len(s.watchers) }) != nil {
			return
		}
		delay = s.Pace.Poll(s.Pace.Probe, 1, kinds)
		if furthest.reached == "" {
			continue
		}
		present, err := s.API.Probe(ctx, furthest.endpoint)
		if err == nil && present < trim.Revision(furthest.reached) {
			s.restored.raise()
		}
		// A server that has lost its storage goes on serving watches from its cache.
		s.unchecked.Store(err != nil)
	}
}

// furthestWatcher returns that of the hub kind which changed last. The hub's kinds share their
// storage, so a restore that took anything from the log took that change too.
func (s *session) furthestWatcher() (furthest runningWatcher) {
	for _, running := range s.workingWatchers() {
		if products.Find(running.endpoint.Kind) != nil && trim.Revision(running.reached) > trim.Revision(furthest.reached) {
			furthest = running
		}
	}
	return furthest
}

// listAfterRestore lists every kind again, since the hub's revisions may soon pass those seen before.
func (s *session) listAfterRestore(ctx context.Context, at time.Time) {
	s.log.Warn("listing the hub again", "reason", watch.ErrBackwards.Error())
	var listing []events.KindCoverage
	for _, kind := range slices.Sorted(maps.Keys(s.watchers)) {
		s.startWatcher(ctx, s.watchers[kind].endpoint)
		listing = append(listing, events.KindCoverage{Kind: kind, State: events.Listing, Reason: watch.ErrBackwards.Error()})
	}
	s.rediscover.raise()
	s.recorder.Cover(at, listing...)
}
