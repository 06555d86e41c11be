package web

import (
	"context"
	"embed"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/klauspost/compress/gzhttp"
	"github.com/nats-io/nats.go"
	"golang.org/x/sync/semaphore"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
	"github.com/fleetfold/fleetfold/internal/query"
)

const (
	apiPrefix    = "/api/v1"
	writeTimeout = 30 * time.Second
)

// limits bound what requests can ask for.
type limits struct {
	// present and past requests are worked on at once. Others wait their turn, which counts against their time.
	present, past int64
	streams       int64
	time          time.Duration
	// resultKeys is the size of the largest state that is sent in one piece.
	resultKeys int
}

var defaultLimits = limits{present: 8, past: int64(max(2, runtime.GOMAXPROCS(0))), streams: 64, time: 30 * time.Second, resultKeys: 100_000}

//go:embed assets
var assets embed.FS

// Options say what a site shows, and to whom.
type Options struct {
	Conn  *nats.Conn
	Store *eventlog.Store
	// Hub is the one that the page opens on.
	Hub string
	// Archive, unless empty, names the file that the store was filled from.
	Archive string
	Pasts   *pasts.Server
	Access  Access
	Logger  *slog.Logger
}

// A Site is the page and the API.
type Site struct {
	Options
	limits limits
	// Requests wait only for their like, so that none about the past holds up one about the present.
	present, past, folding, gathering, streamed *semaphore.Weighted
	document                                    func() (jsontext.Value, error)
	// bundling is held for as long as a bundle is made and sent.
	bundling *semaphore.Weighted
	// rosters has a [*members.Roster] for each hub's name.
	rosters sync.Map
}

// New returns a site that has read nothing yet.
func New(options Options) *Site { return newSite(options, defaultLimits) }

func newSite(options Options, limits limits) *Site {
	return &Site{
		Options: options, limits: limits,
		present: semaphore.NewWeighted(limits.present), past: semaphore.NewWeighted(limits.past),
		folding: semaphore.NewWeighted(1), gathering: semaphore.NewWeighted(limits.present), streamed: semaphore.NewWeighted(limits.streams),
		bundling: semaphore.NewWeighted(1),
		document: sync.OnceValues(func() (jsontext.Value, error) { return describe(routes()) }),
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
		body, err := s.answer(route, r, w.Header())
		out := &sender{file: body, w: w}
		if err == nil {
			err = body.write(r.Context(), out)
		}
		if err != nil && out.begun {
			// The client must not take a part for the whole.
			panic(http.ErrAbortHandler)
		}
		if err != nil {
			limitWriting(w)
			s.fail(w, r, err)
		}
	}
}

func (s *Site) answer(route route, r *http.Request, header http.Header) (file, error) {
	ctx, cancel := context.WithTimeout(r.Context(), s.limits.time)
	defer cancel()
	request, err := s.read(ctx, route, r)
	var value any
	if err == nil {
		queue := s.queueOf(route, request)
		if queue.Acquire(ctx, 1) != nil {
			return file{}, refuse(http.StatusServiceUnavailable, "the server is busy with other requests")
		}
		defer queue.Release(1)
		value, err = s.ask(ctx, route, request, header)
	}
	if err != nil && ctx.Err() != nil {
		return file{}, refuse(http.StatusServiceUnavailable, "there was no answer within %s: try again, or ask for less", s.limits.time)
	}
	if download, is := value.(file); is || err != nil {
		return download, err
	}
	body, err := events.Marshal(value)
	return jsonFile(body), err
}

func (s *Site) queueOf(route route, r *request) *semaphore.Weighted {
	switch {
	case route.isForAllHubs():
		// Each hub's part waits in one of the others.
		return s.gathering
	case route.folds || route.reportsOnAll && r.query.Name == "":
		return s.folding
	case r.at.IsHead() && r.to.IsHead() && r.after == "":
		return s.present
	}
	return s.past
}

// ask answers from one past, and says in the header how far that is decided.
func (s *Site) ask(ctx context.Context, route route, r *request, header http.Header) (_ any, err error) {
	if r.log == nil || route.direct {
		return route.answer(ctx, s, r)
	}
	if r.past, err = s.Pasts.Past(ctx, r.log, min(pasts.Needs(r.at), pasts.Needs(r.to))); err != nil {
		return nil, err
	}
	defer query.Close(r.past.Queries)
	r.past.Lenient = true
	header.Set("Fleetfold-Head", strconv.FormatUint(max(r.head, r.past.Head.Sequence), 10))
	header.Set("Fleetfold-Decided-Through", strconv.FormatUint(r.past.Decided(), 10))
	return route.answer(query.With(ctx, r.past), s, r)
}

func (s *Site) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := problemOf(err)
	if p.Status == http.StatusInternalServerError {
		s.Logger.Error("a request failed", "url", fmt.Sprintf("%.300s", r.URL), "error", err)
	}
	p.write(w)
}
