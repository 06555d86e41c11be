package web

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/evidence"
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/index/remote"
	"github.com/fleetfold/fleetfold/internal/members"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/whatif"
	"github.com/fleetfold/fleetfold/subscribe"
)

// A problem is an error as RFC 9457 shapes it.
type problem struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

func (p *problem) Error() string { return p.Detail }

func refuse(status int, format string, args ...any) *problem {
	return &problem{Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

var statuses = []struct {
	cause  error
	status int
}{
	{replay.ErrBadRange, http.StatusBadRequest},
	{subscribe.ErrFilterChanged, http.StatusBadRequest},
	{eventlog.ErrNoLog, http.StatusNotFound},
	{explain.ErrNotFound, http.StatusNotFound},
	{members.ErrNotFound, http.StatusNotFound},
	{whatif.ErrUnknownCluster, http.StatusNotFound},
	{whatif.ErrStale, http.StatusConflict},
	{replay.ErrBehind, http.StatusConflict},
	{subscribe.ErrPositionGone, http.StatusGone},
	{index.ErrUnusable, http.StatusServiceUnavailable},
	{remote.ErrLost, http.StatusServiceUnavailable},
	{eventlog.ErrUnavailable, http.StatusServiceUnavailable},
	{eventlog.ErrReplaced, http.StatusServiceUnavailable},
}

func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	if query.ArchiveAway(err) || query.Overtaken(err) && !errors.Is(err, subscribe.ErrPositionGone) {
		return refuse(http.StatusServiceUnavailable, "%v", err)
	}
	if _, pruned := errors.AsType[*eventlog.PrunedError](err); pruned {
		return refuse(http.StatusGone, "%v", err)
	}
	if _, early := errors.AsType[*evidence.NotCoveredError](err); early {
		return refuse(http.StatusConflict, "%v: wait for the next", err)
	}
	for _, known := range statuses {
		if errors.Is(err, known.cause) {
			return refuse(known.status, "%v", err)
		}
	}
	return refuse(http.StatusInternalServerError, "%v", err)
}

func (p *problem) json() []byte {
	body, _ := events.Marshal(p) // Text and a number always encode.
	return append(body, '\n')
}

func (p *problem) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/problem+json")
	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "2")
	}
	w.WriteHeader(p.Status)
	_, _ = w.Write(p.json()) //nolint:gosec // It is sent as JSON. An error means that the client has gone.
}
