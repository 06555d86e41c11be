package k8sbridge

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/wait"
)

const (
	// probeEvery is how many watches may follow each other without a look at the hub's resourceVersion.
	// A hub that went back in time accepts a watch from its future, and shows nothing on it.
	probeEvery = 6
	// maxFruitless is how many watches in a row may end early and empty before that counts as a failure.
	maxFruitless = 3
)

var (
	errSilent    = errors.New("the watch stayed open but went silent")
	errBackwards = errors.New("the hub's resourceVersions ran backwards, as after a restore from backup")
	errCutShort  = errors.New("the hub keeps closing the watch")
)

// A watcher follows one kind on a goroutine of its own. It trims what it sees, and posts it to the session.
type watcher struct {
	session *session
	endpoint
	// after is the resourceVersion up to which changes have been posted.
	after string
	// watching is set from the end of a listing until the next failure.
	watching bool
	// stated and logged are what was last said of a failure, as a fact and as a log line.
	stated events.KindCoverage
	logged string
}

// run lists and watches until ctx ends. The kind is listing when it starts.
func (w *watcher) run(ctx context.Context) {
	retry := backoff{least: w.session.pace.retry / 4, most: 10 * w.session.pace.retry}
	for {
		began := time.Now()
		err := w.regainAccess(ctx)
		if err == nil {
			err = w.listAndWatch(ctx)
		}
		if ctx.Err() != nil {
			return
		}
		if w.watching && time.Since(began) > retry.most {
			retry.reset()
		}
		w.reportFailure(ctx, err)
		if wait.For(ctx, retry.next()) != nil {
			return
		}
	}
}

// reportFailure adds one fact for a whole spell of failures, unless a permission is what changes,
// and one log line for each new reason.
func (w *watcher) reportFailure(ctx context.Context, err error) {
	coverage := w.coverageAfter(err)
	if w.watching || coverage.Reason != w.logged {
		w.logged = coverage.Reason
		w.logFailure(coverage, err)
	}
	if w.watching || w.stated.State == "" || coverage.State == events.Forbidden && coverage != w.stated {
		w.watching = false
		w.state(ctx, coverage)
	}
}

func (w *watcher) state(ctx context.Context, coverage events.KindCoverage) {
	w.stated = coverage
	_ = w.session.post(ctx, func(at time.Time) error { return w.session.recorder.cover(at, coverage) })
}

func (w *watcher) coverageAfter(err error) events.KindCoverage {
	coverage := events.KindCoverage{Kind: w.kind, State: events.Listing}
	_, forbidden := errors.AsType[*permissionError](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case forbidden:
		coverage.State, coverage.Reason = events.Forbidden, err.Error()
	case errors.Is(err, errSilent), errors.Is(err, errBackwards), errors.Is(err, errCutShort):
		coverage.Reason = err.Error()
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		coverage.Reason = "the watch expired"
	case apierrors.IsNotFound(err):
		coverage.Reason = "the hub may have stopped serving it"
	case apierrors.IsUnauthorized(err):
		coverage.Reason = "the hub refused the bridge's credentials"
	case answered:
		coverage.Reason = "the hub answered with an error"
	default:
		coverage.Reason = reasonUnreachable
	}
	return coverage
}

const reasonUnreachable = "the connection to the hub failed"

func (w *watcher) logFailure(coverage events.KindCoverage, err error) {
	log := w.session.log.With("kind", w.kind)
	switch {
	case coverage.State == events.Forbidden:
		log.Error("the bridge may not read a kind; what depends on it is stale until it may", "reason", coverage.Reason)
	case coverage.Reason == reasonUnreachable:
		// Every kind fails alike, and discovery reports it once.
		log.Debug("listing a kind again", "reason", coverage.Reason, "error", err)
	case coverage.Reason == err.Error():
		log.Warn("listing a kind again", "reason", coverage.Reason)
	default:
		log.Warn("listing a kind again", "reason", coverage.Reason, "error", err)
	}
}

// regainAccess tries a forbidden kind before it is listed, so that one which stays forbidden adds no facts.
func (w *watcher) regainAccess(ctx context.Context) error {
	if w.stated.State != events.Forbidden {
		return nil
	}
	s := w.session
	request, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	now, err := s.api.probe(request, w.endpoint)
	if err != nil {
		return err
	}
	stream, err := s.api.watch(request, w.endpoint, now, s.pace.watch)
	if err != nil {
		return err
	}
	stream.Stop()
	s.log.Info("the bridge may now read a kind", "kind", w.kind)
	w.state(ctx, events.KindCoverage{Kind: w.kind, State: events.Listing, Reason: "the permission was granted"})
	return nil
}

// listAndWatch returns when the log can no longer be trusted to have all of the kind's changes.
func (w *watcher) listAndWatch(ctx context.Context) error {
	s := w.session
	// Stating the same coverage again adds no fact, and drops what an unfinished listing had shown.
	err := s.post(ctx, func(at time.Time) error { return s.recorder.cover(at, s.recorder.coverage[w.kind]) })
	if err != nil {
		return err
	}
	w.after, err = s.api.list(ctx, w.endpoint, metav1.ListOptions{}, func(page []*observation) error {
		// Waiting keeps a large hub's pages from piling up in the inbox.
		return s.call(ctx, func(at time.Time) error { return s.takeListed(at, page) })
	})
	for count, fruitless := 1, 0; err == nil; count++ {
		before, began := w.after, time.Now()
		if err = w.watchOnce(ctx); err != nil {
			break
		}
		ranItsTime := time.Since(began) >= s.pace.watch
		if fruitless++; ranItsTime || w.after != before {
			fruitless = 0
		}
		if !ranItsTime || count%probeEvery == 0 {
			err = w.checkNotBackwards(ctx)
		}
		switch {
		case err != nil:
		case fruitless > maxFruitless:
			err = errCutShort
		case ranItsTime:
			err = w.confirm(ctx)
		default:
			_ = wait.For(ctx, time.Duration(fruitless)*s.pace.retry/4) // The next watch fails if the context has ended.
		}
	}
	return err
}

func (w *watcher) checkNotBackwards(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, w.session.pace.silence)
	defer cancel()
	now, err := w.session.api.probe(ctx, w.endpoint)
	if err == nil && revisionOf(now) < revisionOf(w.after) {
		return errBackwards
	}
	return err
}

// watchOnce posts the events of one watch, and returns nil when the server ends it.
func (w *watcher) watchOnce(ctx context.Context) error {
	s := w.session
	request, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.pace.silence, func() { cancel(errSilent) })
	defer silence.Stop()

	stream, err := s.api.watch(request, w.endpoint, w.after, s.pace.watch)
	if err != nil {
		return orCause(request, err)
	}
	defer stream.Stop()
	// The listing ends only now that the watch is known to be permitted.
	if !w.watching {
		w.watching = true
		listed := revisionOf(w.after)
		if err := s.post(ctx, func(at time.Time) error { return s.finishListing(at, w.endpoint, listed) }); err != nil {
			return err
		}
	}
	for event := range stream.ResultChan() {
		// Time spent waiting for the session is not the hub's silence.
		silence.Stop()
		if err := w.take(ctx, event); err != nil {
			return orCause(request, err)
		}
		silence.Reset(s.pace.silence)
	}
	return context.Cause(request)
}

// orCause prefers the reason for which a request was cancelled to the error that came of it.
func orCause(request context.Context, err error) error {
	if cause := context.Cause(request); cause != nil {
		return cause
	}
	return err
}

func (w *watcher) take(ctx context.Context, event watch.Event) error {
	if event.Type == watch.Error {
		return w.explain("watch", apierrors.FromObject(event.Object))
	}
	accessor, err := meta.Accessor(event.Object)
	if err != nil {
		return err
	}
	reached := accessor.GetResourceVersion()
	if revisionOf(reached) < revisionOf(w.after) {
		return errBackwards
	}
	w.after = reached
	if event.Type == watch.Bookmark {
		return w.confirm(ctx)
	}
	seen, err := w.observe(event.Object)
	if err != nil {
		return err
	}
	s := w.session
	if s.enforcer != nil && w.kind == events.KindEviction && event.Type == watch.Added && s.enforcer.admit(ctx, seen) {
		return nil
	}
	return s.post(ctx, func(at time.Time) error { return s.takeWatched(at, seen, event.Type == watch.Deleted) })
}

func (w *watcher) confirm(ctx context.Context) error {
	return w.session.post(ctx, func(at time.Time) error {
		w.session.recorder.confirm(w.kind, at)
		return nil
	})
}
