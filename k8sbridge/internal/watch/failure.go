package watch

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/apiserver"
)

// ErrBackwards means that the hub went back in time. It accepts a watch from its future, and shows nothing on it.
var ErrBackwards = errors.New("the hub's resourceVersions ran backwards, as after a restore from backup")

// These reasons for a gap call for a new discovery.
const (
	ReasonUnreachable = "the connection to the hub failed"
	ReasonNotServed   = "the hub may have stopped serving it"
)

// A Failure is what stopped a watcher.
type Failure struct {
	Err error
	// Coverage is what the log says if the failure comes to a gap.
	Coverage events.KindCoverage
	// Lasting is set if it is a gap at once, and historyLost if only a new listing can end that.
	Lasting, historyLost bool
}

func classify(kind events.Kind, err error) Failure {
	f := Failure{Err: err, Coverage: events.KindCoverage{Kind: kind, State: events.Listing, Reason: err.Error()}}
	_, forbidden := errors.AsType[*apiserver.PermissionError](err)
	_, answered := errors.AsType[*apierrors.StatusError](err)
	switch {
	case forbidden:
		f.Coverage.State, f.Lasting = events.Forbidden, true
	case errors.Is(err, ErrBackwards):
		f.Lasting, f.historyLost = true, true
	case apierrors.IsResourceExpired(err), apierrors.IsGone(err):
		f.Coverage.Reason, f.Lasting, f.historyLost = "the watch expired", true, true
	case errors.Is(err, apiserver.ErrSilent):
		f.Lasting = true
	case errors.Is(err, apiserver.ErrCutShort):
	case apierrors.IsTooManyRequests(err), errors.Is(err, apiserver.ErrThrottled):
		f.Coverage.Reason = apiserver.ErrThrottled.Error()
	case errors.Is(err, context.DeadlineExceeded):
		f.Coverage.Reason = "the hub did not answer in time"
	case apierrors.IsNotFound(err):
		f.Coverage.Reason = ReasonNotServed
	case apierrors.IsUnauthorized(err):
		f.Coverage.Reason = "the hub refused the bridge's credentials"
	case answered:
		f.Coverage.Reason = "the hub answered with an error"
	default:
		f.Coverage.Reason = ReasonUnreachable
	}
	return f
}
