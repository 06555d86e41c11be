package web

import (
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/pasttest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/pasts"
)

const hubPath = apiPrefix + "/hubs/default"

var (
	start          = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	calm, troubled = simtest.Troubles(start)
)

func minute(n time.Duration) time.Time { return start.Add(n * time.Minute) }
func point(n time.Duration) string     { return minute(n).Format(time.RFC3339) }

// A fixture is a site on a real store, behind a real HTTP server.
type fixture struct {
	*logtest.Server
	t     testing.TB
	site  *Site
	url   string
	pasts *pasts.Server
}

func serve(t testing.TB, recordings ...[]byte) *fixture {
	server := logtest.Start(t)
	for _, recording := range recordings {
		simtest.Play(t, server.Hub, recording)
	}
	return (&fixture{Server: server, t: t, pasts: pasttest.Serve(t, server)}).with(Access{}, defaultLimits)
}

// with returns another site on the same store.
func (f *fixture) with(access Access, limits limits) *fixture {
	site := newSite(Options{Conn: f.Folder.Conn(), Store: f.Store, Hub: events.DefaultHub, Pasts: f.pasts, Access: access, Logger: slog.New(slog.DiscardHandler)}, limits)
	mux := Health(f.Store, nil, http.NotFoundHandler())
	mux.Handle("/", site.Handler())
	server := httptest.NewServer(mux)
	f.t.Cleanup(server.Close)
	return &fixture{f.Server, f.t, site, server.URL, f.pasts}
}

func (f *fixture) log() *eventlog.Log { return logtest.Must(f.Hub.Log(f.t.Context()))(f.t) }

type response struct {
	status int
	header http.Header
	body   io.ReadCloser
}

func (r response) text(t testing.TB) string { return string(logtest.Must(io.ReadAll(r.body))(t)) }

// open takes headers as names and values in turn.
func (f *fixture) open(method, path string, headers ...string) response {
	f.t.Helper()
	request := logtest.Must(http.NewRequestWithContext(f.t.Context(), method, f.url+path, nil))(f.t)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	r, err := http.DefaultClient.Do(request)
	logtest.Check(f.t, err)
	f.t.Cleanup(func() { _ = r.Body.Close() })
	return response{r.StatusCode, r.Header, r.Body}
}

// expect fails the test unless the answer has a status and holds a text. It returns the answer.
func (f *fixture) expect(status int, text, path string, headers ...string) string {
	f.t.Helper()
	r := f.open(http.MethodGet, path, headers...)
	body := r.text(f.t)
	if r.status != status || !strings.Contains(body, text) {
		f.t.Fatalf("%.200s %q answers %d %.500s, not %d with %q", path, headers, r.status, body, status, text)
	}
	return body
}

// ask decodes the answer to a route of the default hub.
func ask[T any](f *fixture, path string) (answer T) {
	f.t.Helper()
	logtest.Check(f.t, json.Unmarshal([]byte(f.expect(http.StatusOK, "", hubPath+path)), &answer))
	return answer
}

func equal(t testing.TB, got, want any) {
	t.Helper()
	if g, w := logtest.Must(events.Marshal(got))(t), logtest.Must(events.Marshal(want))(t); string(g) != string(w) {
		t.Errorf("got  %.3000s\nwant %.3000s", g, w)
	}
}
