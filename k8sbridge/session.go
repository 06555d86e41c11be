package k8sbridge

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

const (
	// maxUnflushed bounds how long a burst can hold its first fact back.
	maxUnflushed = 1000
	// maxStandstill is how long the session may go without running. After that, what waits in its
	// sockets is old, and taking it in would confirm a time that nobody observed.
	maxStandstill = 15 * time.Second
	closeTimeout  = 5 * time.Second
)

// A session is one unbroken stretch of recording, under one lease. The goroutine that calls run
// owns the recorder and all that follows it here; other goroutines reach them only through tasks.
type session struct {
	*Bridge
	hub     *eventlog.Hub
	log     *slog.Logger
	inbox   chan task
	helpers sync.WaitGroup
	// enforcer is nil unless evictions are carried out.
	enforcer *enforcer

	recorder *recorder
	appender *eventlog.Appender
	clock    *clock
	watchers map[events.Kind]runningWatcher
	catalog  events.Catalog
	// lastRun is the fact time at which the session last did anything.
	lastRun time.Time
	// unflushed holds a channel to close for each task that waits for its facts to be stored.
	unflushed []chan struct{}
	announced bool
}

// A task is work for the session's own goroutine. An error ends the session.
type task struct {
	// ctx is the sender's. Once it has ended the task is dropped, so a stopped watcher records nothing.
	ctx    context.Context
	run    func(at time.Time) error
	stored chan struct{}
}

type runningWatcher struct {
	endpoint endpoint
	stop     context.CancelFunc
}

func (b *Bridge) openSession(ctx context.Context, hub *eventlog.Hub, factTime *clock, log *slog.Logger) (*session, error) {
	// The appender comes first, so that its first write fails if the log grows while it is recalled.
	appender, err := hub.Appender(ctx)
	if err != nil {
		return nil, err
	}
	past, err := recall(ctx, hub)
	if err == nil && b.config.Simulation != nil {
		err = checkSimulated(past)
	}
	if err != nil {
		return nil, err
	}
	resources, catalog, err := recallResources(ctx, hub, appender.Head(), past)
	if err != nil {
		return nil, err
	}
	s := &session{
		Bridge: b, hub: hub, log: log, inbox: make(chan task, 256),
		recorder: newRecorder(past, appender, b.config.UsageInterval), appender: appender, clock: factTime,
		watchers: map[events.Kind]runningWatcher{}, catalog: catalog,
	}
	if b.config.Enforce {
		if s.enforcer, err = s.newEnforcer(ctx); err != nil {
			return nil, err
		}
	}
	factTime.advanceTo(appender.Head().Time)
	s.lastRun = factTime.now()
	if factTime.lead > 0 {
		log.Warn("the log's last fact is ahead of this machine's clock; fact time runs at half speed until they meet", "by", factTime.lead)
	}
	return s, s.begin(s.lastRun, resources)
}

// begin admits the gap before anything else lets time pass in the folds.
func (s *session) begin(at time.Time, resources []events.Kind) error {
	var listing, dropped []events.KindCoverage
	const reason = "the bridge has started"
	for _, known := range hubKinds {
		listing = append(listing, events.KindCoverage{Kind: known.kind, State: events.Listing, Reason: reason})
	}
	for _, kind := range resources {
		listing = append(listing, events.KindCoverage{Kind: kind, State: events.Listing, Reason: reason})
		if !s.config.Settings.RecordResources {
			dropped = append(dropped, events.KindCoverage{Kind: kind, State: events.Absent})
		}
	}
	if err := s.recorder.cover(at, listing...); err != nil {
		return err
	}
	if err := s.recorder.state(at, s.config.Settings); err != nil {
		return err
	}
	return s.recorder.cover(at, dropped...)
}

// run records until ctx ends or the log cannot be written. It always returns the cause.
func (s *session) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer s.helpers.Wait()
	defer stop()
	source := s.discover
	if s.config.Simulation != nil {
		source = s.simulate
	}
	s.helpers.Go(func() { source(ctx) })
	if s.enforcer != nil {
		s.helpers.Go(func() { s.enforcer.followVerdicts(ctx) })
		s.helpers.Go(func() { s.enforcer.work(ctx) })
	}

	ticks, pulse := time.NewTicker(s.pace.tick), time.NewTicker(time.Second)
	defer ticks.Stop()
	defer pulse.Stop()
	for {
		if len(s.inbox) == 0 || s.appender.Pending() >= maxUnflushed || len(s.unflushed) > 0 {
			if err := s.flush(ctx); err != nil {
				return err
			}
		}
		next := task{ctx: ctx}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case next = <-s.inbox:
		case <-ticks.C:
			next.run = s.recorder.tick
		case <-pulse.C:
			next.run = func(time.Time) error { return nil }
		}
		if err := s.perform(next); err != nil {
			return err
		}
	}
}

func (s *session) perform(next task) error {
	at := s.clock.now()
	if gap := at.Sub(s.lastRun); gap > maxStandstill {
		return fmt.Errorf("%s passed at once: the process was paused, the store stalled or the clock jumped", gap.Round(time.Second))
	}
	s.lastRun = at
	select {
	case <-next.ctx.Done():
		return nil
	default:
	}
	if next.stored != nil {
		s.unflushed = append(s.unflushed, next.stored)
	}
	return next.run(at)
}

func (s *session) flush(ctx context.Context) error {
	if err := s.appender.Flush(ctx); err != nil {
		return err
	}
	for _, stored := range s.unflushed {
		close(stored)
	}
	s.unflushed = nil
	s.reportReadiness()
	if head := s.appender.Head(); s.recorder.checkpointDue(head) {
		save := s.recorder.checkpoint(s.hub, head)
		s.helpers.Go(func() {
			if err := save(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("the next start will take longer", "error", err)
			}
		})
	}
	return nil
}

// close appends a last tick, so that the gap begins when the bridge stopped and not at the tick before.
func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	err := s.perform(task{ctx: ctx, run: s.recorder.tick})
	if err == nil {
		err = s.appender.Flush(ctx)
	}
	if err != nil {
		s.log.Warn("the last tick was not stored; the gap will begin a little earlier", "error", err)
	}
}

// post queues a task. It fails only if ctx ends.
func (s *session) post(ctx context.Context, run func(at time.Time) error) error {
	return s.send(task{ctx: ctx, run: run})
}

// call runs a task, and returns once its facts are stored. It fails only if ctx ends.
func (s *session) call(ctx context.Context, run func(at time.Time) error) error {
	stored := make(chan struct{})
	if err := s.send(task{ctx: ctx, run: run, stored: stored}); err != nil {
		return err
	}
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) send(next task) error {
	select {
	case s.inbox <- next:
		return nil
	case <-next.ctx.Done():
		return context.Cause(next.ctx)
	}
}

func (s *session) startWatcher(ctx context.Context, e endpoint) {
	ctx, stop := context.WithCancel(ctx)
	s.watchers[e.kind] = runningWatcher{endpoint: e, stop: stop}
	w := &watcher{session: s, endpoint: e}
	s.helpers.Go(func() { w.run(ctx) })
}

// stopWatcher reports whether the kind had one.
func (s *session) stopWatcher(kind events.Kind) bool {
	running, ok := s.watchers[kind]
	if ok {
		running.stop()
		delete(s.watchers, kind)
	}
	return ok
}

func (s *session) reportReadiness() {
	ready := len(s.recorder.listings) == 0
	if ready == s.announced {
		return
	}
	if s.announced = ready; !ready {
		s.setUnready(errListing)
		return
	}
	s.setUnready(nil)
	s.log.Info("recording the hub", "server", s.api.host, "kinds", len(s.recorder.confirmed), "objects", s.recorder.size())
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.watchers)), func(kind events.Kind) bool { return findHubKind(kind) != nil }) {
		s.log.Warn("the server has no KubeFleet or Open Cluster Management kinds yet: is it the hub?", "server", s.api.host)
	}
}
