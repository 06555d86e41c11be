package session

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/streams"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/audit"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/record"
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
	*Runner
	hub     *eventlog.Hub
	log     *slog.Logger
	inbox   chan task
	helpers sync.WaitGroup
	// enforcer is nil unless evictions are carried out.
	enforcer *enforce.Enforcer
	// rediscover says that what the hub serves may have changed, and restored that the hub has gone back in time.
	// wake says that the enforcer may have a job.
	rediscover, restored, wake signal
	// unchecked is set while the look for a restore fails. Each watcher must then look for itself.
	unchecked atomic.Bool

	recorder *record.Recorder
	appender *eventlog.Appender
	clock    *clock
	watchers map[events.Kind]runningWatcher
	// started counts the watchers that there have been.
	started int
	// outages has the kinds whose watchers have failed, and not caught up since.
	outages map[events.Kind]*outage
	catalog events.Catalog
	// requests are the latest that the session has recorded.
	requests audit.Recent
	// lastRun is the fact time at which the session last did anything.
	lastRun time.Time
	// unflushed holds a channel to close for each task that waits for its facts to be stored.
	unflushed []chan struct{}
	announced bool
}

// A task is work for the session's own goroutine. If it leaves the recorder with an error, the session ends.
type task struct {
	// ctx is the sender's. Once it has ended the task is dropped, so a stopped watcher records nothing.
	ctx    context.Context
	run    func(at time.Time)
	stored chan struct{}
}

// A signal wakes one goroutine. Raising it again before that has run changes nothing.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func (r *Runner) openSession(ctx context.Context, hub *eventlog.Hub, factTime *clock, log *slog.Logger) (*session, error) {
	// The appender comes first, so that its first write fails if the log grows while its state is loaded.
	appender, err := hub.Appender(ctx)
	if err != nil {
		return nil, err
	}
	past, err := record.Load(ctx, hub)
	if err == nil && r.Simulation != nil {
		err = checkSimulated(past)
	}
	if err != nil {
		return nil, err
	}
	resources, catalog, err := past.Resources(ctx, hub, appender.Head())
	if err != nil {
		return nil, err
	}
	s := &session{
		Runner: r, hub: hub, log: log, inbox: make(chan task, 256), rediscover: newSignal(), restored: newSignal(), wake: newSignal(),
		recorder: record.New(past, appender, r.UsageInterval), appender: appender, clock: factTime,
		watchers: map[events.Kind]runningWatcher{}, outages: map[events.Kind]*outage{}, catalog: catalog,
	}
	if r.Enforce {
		if err := s.loadEnforcer(ctx); err != nil {
			return nil, err
		}
	}
	factTime.advanceTo(appender.Head().Time)
	s.lastRun = factTime.now()
	if factTime.lead > 0 {
		log.Warn("the log's last fact is ahead of this machine's clock; fact time runs at half speed until they meet", "by", factTime.lead)
	}
	s.begin(s.lastRun, resources)
	return s, s.recorder.Err
}

// begin admits the gap before anything else lets time pass in the folds.
func (s *session) begin(at time.Time, resources []events.Kind) {
	var listing, dropped []events.KindCoverage
	const reason = streams.BridgeStarted
	for _, known := range products.Kinds {
		listing = append(listing, events.KindCoverage{Kind: known.Kind, State: events.Listing, Reason: reason})
	}
	for _, kind := range resources {
		listing = append(listing, events.KindCoverage{Kind: kind, State: events.Listing, Reason: reason})
		if !s.Settings.RecordResources {
			dropped = append(dropped, events.KindCoverage{Kind: kind, State: events.Absent})
		}
	}
	s.recorder.Cover(at, listing...)
	s.recorder.Declare(at, s.Settings)
	s.recorder.Cover(at, dropped...)
}

// run records until ctx ends or the log cannot be written. It always returns the cause.
func (s *session) run(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer s.helpers.Wait()
	defer stop()
	s.current.Store(&running{s, ctx})
	defer s.current.Store(nil)
	if s.Simulation != nil {
		s.helpers.Go(func() { s.simulate(ctx) })
	} else {
		s.helpers.Go(func() { s.discover(ctx) })
		s.helpers.Go(func() { s.lookForRestores(ctx) })
	}
	if s.enforcer != nil {
		s.helpers.Go(func() { s.followVerdicts(ctx) })
		s.helpers.Go(func() { s.runEnforcer(ctx) })
	}

	ticks, pulse := time.NewTicker(s.Pace.Tick), time.NewTicker(time.Second)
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
			next.run = s.recorder.Tick
		case <-pulse.C:
			next.run = s.admitLongOutages
		case <-s.restored:
			next.run = func(at time.Time) { s.listAfterRestore(ctx, at) }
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
	next.run(at)
	return s.recorder.Err
}

// store goes on after the fact of a prune or a seal, which moves the pending facts. If the enforcer
// waits for the verdict on one of those, it would take another's for it, so the session ends instead.
func (s *session) store(ctx context.Context) error {
	for {
		err := s.appender.Flush(ctx)
		stored := s.appender.Head().Sequence - uint64(s.appender.Pending()) //nolint:gosec // A count is not negative.
		if !errors.Is(err, eventlog.ErrConflict) || s.enforcer != nil && s.enforcer.AskedAfter(stored) {
			return err
		}
		if err := s.appender.Yield(ctx); err != nil {
			return err
		}
	}
}

func (s *session) flush(ctx context.Context) error {
	if err := s.store(ctx); err != nil {
		return err
	}
	for _, stored := range s.unflushed {
		close(stored)
	}
	s.unflushed = nil
	s.reportReadiness()
	if head := s.appender.Head(); s.recorder.CheckpointDue(head) {
		save := s.recorder.Checkpoint(s.hub, head)
		s.helpers.Go(func() {
			if err := save(ctx); err != nil && ctx.Err() == nil {
				s.log.Warn("the next start will take longer", "error", err)
			}
		})
	}
	return nil
}

// close appends a last tick, so that the gap begins when the bridge stopped and not when its watches last ended.
func (s *session) close(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	quiet := s.quietKinds(ctx)
	err := s.perform(task{ctx: ctx, run: func(at time.Time) {
		for _, kind := range quiet {
			s.recorder.Confirm(kind, at)
		}
		s.recorder.Tick(at)
	}})
	if err == nil {
		err = s.store(ctx)
	}
	if err != nil {
		s.log.Warn("the last tick was not stored; the gap will begin a little earlier", "error", err)
	}
}

// post queues a task, unless ctx ends first.
func (s *session) post(ctx context.Context, run func(at time.Time)) { s.send(task{ctx: ctx, run: run}) }

// call runs a task, and returns once its facts are stored. It fails only if ctx ends.
func (s *session) call(ctx context.Context, run func(at time.Time)) error {
	stored := make(chan struct{})
	s.send(task{ctx: ctx, run: run, stored: stored})
	select {
	case <-stored:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) send(next task) {
	select {
	case s.inbox <- next:
	case <-next.ctx.Done():
	}
}

func (s *session) reportReadiness() {
	ready := len(s.recorder.Listings) == 0
	if ready == s.announced {
		return
	}
	s.announced = ready
	if !ready {
		s.setUnready(errListing)
		return
	}
	s.setUnready(nil)
	s.log.Info("recording the hub", "server", s.API.Host, "kinds", len(s.recorder.Confirmed), "objects", s.recorder.Size())
	if !slices.ContainsFunc(slices.Collect(maps.Keys(s.watchers)), func(kind events.Kind) bool { return products.Find(kind) != nil }) {
		s.log.Warn("the server has no "+products.Names()+" kinds yet: is it the hub?", "server", s.API.Host)
	}
}
