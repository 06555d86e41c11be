package web

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzhttp"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/workers"
)

const (
	apiPrefix = "/api/v1"
	// The folds and indexes of keptHubs hubs are kept, each until it has gone unused for keptFor.
	keptHubs = 8
	keptFor  = time.Hour
)

// limits bound what requests can ask for.
type limits struct {
	// requests are worked on at once. Others wait their turn, which counts against their time.
	requests int64
	streams  int64
	time     time.Duration
	// resultKeys is the size of the largest state that is sent in one piece.
	resultKeys int
	// transitions is the capacity of an index.
	transitions int
}

var defaultLimits = limits{requests: 8, streams: 64, time: 30 * time.Second, resultKeys: 100_000, transitions: 1_000_000}

//go:embed assets
var assets embed.FS

// Options say what a site shows, and to whom.
type Options struct {
	Conn  *nats.Conn
	Store *eventlog.Store
	// Hub is the one that the page opens on.
	Hub string
	// Live, unless nil, is that hub's worker in this process, whose state then serves for the present.
	Live   *workers.Live
	Access Access
	Logger *slog.Logger
}

// A Site is the page and the API.
type Site struct {
	Options
	limits            limits
	working, streamed *semaphore.Weighted
	document          func() (jsontext.Value, error)

	folds   *folds
	indexes *cache[indexKey, *index]
	// viewed names hubs whose indexes may soon be needed.
	viewed     chan string
	violations *cache[*events.Policy, time.Time]
	histories  *cache[historyKey, history]
	answers    *cache[answerKey, any]
}

// New returns a site that has read nothing yet.
func New(options Options) *Site { return newSite(options, defaultLimits) }

func newSite(options Options, limits limits) *Site {
	return &Site{
		Options: options, limits: limits,
		working: semaphore.NewWeighted(limits.requests), streamed: semaphore.NewWeighted(limits.streams),
		document:   sync.OnceValues(func() (jsontext.Value, error) { return describe(routes()) }),
		folds:      newFolds(options),
		indexes:    newCache[indexKey, *index](2*keptHubs, keptFor),
		viewed:     make(chan string, keptHubs),
		violations: newCache[*events.Policy, time.Time](1024, time.Minute),
		histories:  newCache[historyKey, history](4, 30*time.Second),
		answers:    newCache[answerKey, any](32, time.Minute),
	}
}

// Handler answers every route but those of [Health].
func (s *Site) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range routes() {
		if route.answer != nil {
			mux.Handle("GET "+apiPrefix+route.path, gzhttp.GzipHandler(s.answering(route)))
		} else {
			mux.Handle("GET "+apiPrefix+route.path, s.streaming(route))
		}
	}
	mux.HandleFunc("GET /api/", func(w http.ResponseWriter, r *http.Request) {
		refuse(http.StatusNotFound, "%s is not a route: %s/openapi.json lists them", r.URL.Path, apiPrefix).write(w)
	})
	files, _ := fs.Sub(assets, "assets") // The folder is embedded.
	mux.Handle("GET /", http.FileServerFS(files))
	return s.Access.guard(mux)
}

func (s *Site) answering(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := s.answer(route, r)
		// A client that stops reading must not hold the answer in memory for good.
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(s.limits.time))
		if err != nil {
			s.fail(w, r, err)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(append(body, '\n')) //nolint:gosec // It is sent as JSON. An error means that the client has gone.
	}
}

func (s *Site) answer(route route, r *http.Request) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.time)
	defer cancel()
	if s.working.Acquire(ctx, 1) != nil {
		return nil, refuse(http.StatusServiceUnavailable, "the server is busy with other requests")
	}
	defer s.working.Release(1)
	request, err := s.read(ctx, route, r)
	var value any
	if err == nil {
		value, err = route.answer(ctx, s, request)
	}
	switch {
	case err == nil:
		return events.Marshal(value)
	case ctx.Err() != nil:
		return nil, refuse(http.StatusServiceUnavailable, "there was no answer within %s: try again, or ask for less", s.limits.time)
	}
	return nil, err
}

func (s *Site) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := problemOf(err)
	if p.Status == http.StatusInternalServerError {
		s.Logger.Error("a request failed", "url", fmt.Sprintf("%.300s", r.URL), "error", err)
	}
	p.write(w)
}
