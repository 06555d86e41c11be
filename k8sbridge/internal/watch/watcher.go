// Package watch decides how one kind is listed and watched. It does no I/O and reads no clock: its
// caller makes each request that [Watcher.Step] returns, and passes the answer to the next step.
package watch

import (
	"errors"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/pace"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/trim"
)

// The requests. An error answers any but Wait.
type (
	// List is answered by an [apiserver.Page].
	List struct{ Continue string }
	// Probe is answered by Probed.
	Probe struct{}
	// Open starts a watch, and is answered by Opened.
	Open struct {
		After   string
		Lasting time.Duration
	}
	// Receive is answered by the watch's next [apiserver.Event], or by Ended. Any other request closes the watch.
	Receive struct{}
	// Wait is answered by Ready.
	Wait time.Duration
)

// The other events.
type (
	// Ready is also the first event.
	Ready struct{}
	// Probed is the revision that the kind has reached on the hub.
	Probed uint64
	// Opened means that the watch is permitted.
	Opened struct{}
	// Ended means that the server finished the watch on time. Unchecked is set if nobody else is probing the hub.
	Ended struct{ Unchecked bool }
)

// The reports, besides a [Failure] and an [apiserver.Event] about an object.
type (
	// Listed is a page, and whether it begins its listing.
	Listed struct {
		apiserver.Page
		First bool
	}
	// Resumed ends a listing or an outage.
	Resumed struct{}
	// Confirmed is a resourceVersion after which there has been no change.
	Confirmed string
	// Restored says that every watcher must be replaced. No request follows.
	Restored struct{}
)

type phase int

const (
	// catchingUp is for the changes that were made during a failure.
	catchingUp phase = iota
	// opening lasts until a watch is known to be permitted. Only then does the kind count as watched.
	opening
	watching
)

// A Watcher follows one kind. After a failure it goes on where it was, unless the hub no longer has that history.
type Watcher struct {
	Kind events.Kind
	Pace pace.Intervals
	// First is the length of the first watch after a listing or a failure.
	First time.Duration
	Log   *slog.Logger

	// after is the resourceVersion up to which changes have been reported. It is empty until a listing has ended.
	after string
	// nextPage is the token with which an unfinished listing goes on.
	nextPage string
	phase    phase
	// present is the revision to catch up with, and changed is set once the open watch has shown an object.
	present uint64
	changed bool
	// began is when the last wait ended.
	began time.Time
	retry pace.Backoff
}

// Step takes in one event. It returns what to tell the log, if anything, and what to ask of the hub after that.
func (w *Watcher) Step(now time.Time, event any) (report, request any) {
	switch event := event.(type) {
	case Ready:
		w.began, w.phase = now, catchingUp
		if w.after == "" {
			return nil, List{w.nextPage}
		}
		return nil, Probe{}
	case apiserver.Page:
		report, w.nextPage = Listed{event, w.nextPage == ""}, event.Continue
		if w.nextPage != "" {
			return report, List{w.nextPage}
		}
		w.after, w.phase = event.ResourceVersion, opening
		return report, Open{w.after, w.First}
	case Probed:
		w.present = uint64(event)
		if w.present < trim.Revision(w.after) {
			return w.fail(now, ErrBackwards)
		}
		if w.phase == catchingUp {
			return nil, Open{w.after, pace.BriefWatch}
		}
		return w.ended(Ended{})
	case Opened:
		w.changed = false
		if w.phase == opening {
			report, w.phase = Resumed{}, watching
		}
		return report, Receive{}
	case apiserver.Event:
		if trim.Revision(event.ResourceVersion) < trim.Revision(w.after) {
			return w.fail(now, ErrBackwards)
		}
		w.after = event.ResourceVersion
		if event.Object == nil {
			return Confirmed(w.after), Receive{}
		}
		w.changed = true
		w.retry.Reset()
		return event, Receive{}
	case Ended:
		return w.ended(event)
	}
	return w.fail(now, event.(error))
}

func (w *Watcher) ended(end Ended) (report, request any) {
	switch {
	case w.phase == watching && end.Unchecked:
		return nil, Probe{}
	case w.phase == watching:
		return Confirmed(w.after), Open{w.after, w.Pace.Watch}
	case w.changed && trim.Revision(w.after) < w.present:
		// Revisions count the changes of all kinds, so a quiet one never reaches the present.
		return nil, Open{w.after, pace.BriefWatch}
	}
	w.phase = opening
	return nil, Open{w.after, w.First}
}

func (w *Watcher) fail(now time.Time, err error) (report, request any) {
	if errors.Is(err, ErrBackwards) && products.Find(w.Kind) != nil {
		// Another kind's server may have storage of its own.
		return Restored{}, nil
	}
	if now.Sub(w.began) > w.retry.Most {
		w.retry.Reset()
	}
	w.retry.Least, w.retry.Most = w.Pace.Retry/4, 10*w.Pace.Retry
	failure := classify(w.Kind, err)
	if failure.historyLost {
		w.after, w.nextPage = "", ""
	}
	if failure.Coverage.State == events.Forbidden {
		w.nextPage, w.retry.Most = "", w.Pace.Watch
	}
	if w.nextPage == "" {
		report = failure
	} else {
		// Stating the failure would drop the pages so far, and the kind is listing already.
		w.Log.Warn("a page of a listing failed; trying it again", "kind", w.Kind, "error", err)
	}
	// An error inside a watch has no header for the throttle to see.
	asked, _ := apierrors.SuggestsClientDelay(err)
	return report, Wait(max(w.retry.Next(), apiserver.SecondsToWait(asked)))
}
