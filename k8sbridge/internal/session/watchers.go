package session

import (
	"context"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/enforce"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/watch"
)

type runningWatcher struct {
	endpoint apiserver.Endpoint
	stop     context.CancelFunc
	// reached is the resourceVersion up to which the session has taken the kind's changes in.
	reached string
}

// startWatcher replaces any that the kind has.
func (s *session) startWatcher(ctx context.Context, e apiserver.Endpoint) {
	s.stopWatcher(e.Kind)
	ctx, stop := context.WithCancel(ctx)
	w := &watch.Watcher{Kind: e.Kind, Pace: s.Pace, First: s.Pace.FirstWatch(s.started), Log: s.log}
	s.watchers[e.Kind] = runningWatcher{endpoint: e, stop: stop}
	s.started++
	s.helpers.Go(func() { s.runWatcher(ctx, w, e) })
}

// runWatcher makes a watcher's requests until ctx ends. The kind is listing when it starts.
func (s *session) runWatcher(ctx context.Context, w *watch.Watcher, e apiserver.Endpoint) {
	var stream *apiserver.Stream
	defer func() { stream.Close() }()
	// limit suits the next page. After a failure it is that of a first.
	var limit int64
	for event := any(watch.Ready{}); ctx.Err() == nil; {
		report, request := w.Step(time.Now(), event)
		if request != (watch.Receive{}) {
			stream.Close()
		}
		s.report(ctx, e, report)
		var err error
		switch request := request.(type) {
		case watch.List:
			var page apiserver.Page
			page, err = s.API.List(ctx, e, metav1.ListOptions{Continue: request.Continue, Limit: limit})
			event, limit = page, page.Limit
		case watch.Probe:
			var revision uint64
			revision, err = s.API.Probe(ctx, e)
			event = watch.Probed(revision)
		case watch.Open:
			event = watch.Opened{}
			stream, err = s.API.Watch(ctx, e, request.After, request.Lasting, s.Pace.Overdue)
		case watch.Receive:
			var next *apiserver.Event
			next, err = stream.Next()
			event = watch.Ended{Unchecked: s.unchecked.Load()}
			if next != nil {
				event = *next
			}
		case watch.Wait:
			event, err = watch.Ready{}, wait.For(ctx, time.Duration(request))
		default:
			return
		}
		if err != nil {
			event = err
		}
	}
}

// stopWatcher reports whether the kind had one.
func (s *session) stopWatcher(kind events.Kind) bool {
	running, ok := s.watchers[kind]
	if ok {
		running.stop()
		delete(s.watchers, kind)
		delete(s.outages, kind)
	}
	return ok
}

func (s *session) reach(kind events.Kind, resourceVersion string) {
	if running, ok := s.watchers[kind]; ok {
		running.reached = resourceVersion
		s.watchers[kind] = running
	}
}

// workingWatchers returns those that follow a real hub and are up to date.
func (s *session) workingWatchers() (working []runningWatcher) {
	if s.Simulation != nil {
		return nil
	}
	for kind, running := range s.watchers {
		if s.recorder.Coverage[kind].State == events.Watching && !s.interrupted(kind) {
			working = append(working, running)
		}
	}
	return working
}

// quietKinds asks the hub, once the watchers have ended, which kinds have had no change that the log lacks.
func (s *session) quietKinds(ctx context.Context) []events.Kind {
	ctx, cancel := context.WithTimeout(ctx, 2*pace.BriefWatch)
	defer cancel()
	working := s.workingWatchers()
	quiet := make([]events.Kind, len(working))
	var asking sync.WaitGroup
	for i, running := range working {
		asking.Go(func() {
			if s.staysQuiet(ctx, running) {
				quiet[i] = running.endpoint.Kind
			}
		})
	}
	asking.Wait()
	return slices.DeleteFunc(quiet, func(kind events.Kind) bool { return kind == "" })
}

func (s *session) staysQuiet(ctx context.Context, running runningWatcher) bool {
	stream, err := s.API.Watch(ctx, running.endpoint, running.reached, pace.BriefWatch, s.Pace.Overdue)
	if err != nil {
		return false
	}
	defer stream.Close()
	for {
		event, err := stream.Next()
		if event == nil || event.Object != nil {
			return event == nil && err == nil
		}
	}
}

// report hands the session what a watcher has found. That fails only if ctx ends, which stops the watcher.
func (s *session) report(ctx context.Context, e apiserver.Endpoint, report any) {
	switch report := report.(type) {
	case watch.Listed:
		// Waiting keeps a large hub's pages from piling up in the inbox.
		_ = s.call(ctx, func(at time.Time) { s.takePage(at, e.Kind, report) })
	case apiserver.Event:
		if s.enforcer != nil && report.Added && e.Kind == s.enforcer.Request {
			s.runJob(ctx, enforce.Added{Request: report.Object}, func(enforce.Actions) { s.reach(e.Kind, report.ResourceVersion) })
		} else {
			s.post(ctx, func(at time.Time) { s.takeWatched(at, report) })
		}
	case watch.Confirmed:
		s.post(ctx, func(at time.Time) {
			s.reach(e.Kind, string(report))
			s.recorder.Confirm(e.Kind, at)
		})
	case watch.Resumed:
		s.post(ctx, func(at time.Time) { s.resume(at, e) })
	case watch.Failure:
		s.post(ctx, func(at time.Time) { s.interrupt(at, report) })
	case watch.Restored:
		s.restored.raise()
	}
}

// takePage leaves the kind listing even after the last page, since its watch may yet be refused.
func (s *session) takePage(at time.Time, kind events.Kind, page watch.Listed) {
	if page.First {
		coverage := s.recorder.Coverage[kind]
		if coverage.State == events.Forbidden {
			coverage = events.KindCoverage{Kind: kind, State: events.Listing, Reason: "the permission was granted"}
		}
		// Stating the same coverage again adds no fact, and drops what an unfinished listing had shown.
		s.recorder.Cover(at, coverage)
	}
	for _, seen := range page.Objects {
		s.recorder.Listed(at, s.localize(seen))
	}
	s.step(at, enforce.Listed{Kind: kind, Page: page.Page})
	if page.Continue == "" {
		s.reach(kind, page.ResourceVersion)
		s.recorder.RemoveUnlisted(at, kind)
	}
}

func (s *session) takeWatched(at time.Time, event apiserver.Event) {
	seen := s.localize(event.Object)
	s.reach(seen.Kind, seen.ResourceVersion)
	if seen.Kind == kube.KindCRD {
		s.rediscover.raise()
	}
	if s.enforcer == nil {
		s.recorder.Watched(at, seen, event.Deleted)
	} else {
		s.step(at, enforce.Watched(event))
	}
}

// localize puts a heartbeat on the fact clock, so that a log which is ahead of the wall clock does
// not make every cluster look dead.
func (s *session) localize(seen *trim.Observation) *trim.Observation {
	if !seen.Heartbeat.IsZero() {
		seen.Heartbeat = seen.Heartbeat.Add(s.clock.lead)
	}
	return seen
}
