//go:build e2e

// Package browser drives the page in headless Chromium, against a real store.
package browser

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/browsertest"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/pasttest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
	"github.com/fleetfold/fleetfold/workers"
)

// prefix makes every test show that the page works under a proxy's path.
const prefix = "/fleet"

func TestMain(m *testing.M) {
	defer browsertest.Stop()
	m.Run()
}

// A site is a real one, on a store that the test writes to.
type site struct {
	*logtest.Server
	url string
	// away makes it answer as a proxy does without a server behind it.
	away atomic.Bool
	// frozen keeps every request waiting while it is locked, as a paused process does.
	frozen sync.RWMutex
	// slow does that to the question with which every view begins, as an index does whose process is paused.
	slow sync.RWMutex
}

// A page is a tab that shows one hub of a site.
type page struct {
	browsertest.Tab
	*site
	hub *eventlog.Hub
}

func newPage(t *testing.T, options web.Options) page {
	s := &site{Server: logtest.StartUnsynced(t)}
	options.Conn, options.Store, options.Hub, options.Logger = s.Folder.Conn(), s.Store, events.DefaultHub, slog.New(slog.DiscardHandler)
	options.Pasts = pasttest.Serve(t, s.Server)
	handler := http.StripPrefix(prefix, web.New(options).Handler())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/position") {
			s.slow.RLock()
			defer s.slow.RUnlock()
		}
		s.frozen.RLock()
		away := s.away.Load()
		s.frozen.RUnlock()
		if away {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			handler.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { server.CloseClientConnections(); server.Close() })
	s.url = server.URL + prefix + "/"
	return page{browsertest.New(t), s, s.Hub}
}

// on returns the page for another hub, which has had some recordings played.
func (p page) on(hub string, recordings ...[]byte) page {
	p.hub = logtest.Must(p.Store.Hub(hub))(p.T)
	for _, recording := range recordings {
		simtest.Play(p.T, p.hub, recording)
	}
	return p
}

// run gives a subtest the tab, since a server and a tab for each would cost more than most of them do.
func (p page) run(name string, test func(page)) {
	p.T.(*testing.T).Run(name, func(t *testing.T) {
		p.T = t
		test(p)
	})
}

func (p page) log() *eventlog.Log { return logtest.Must(p.hub.Log(p.T.Context()))(p.T) }

// decide stores the decisions on all of the hub's facts.
func (p page) decide() {
	head := logtest.Must(p.log().Head(p.T.Context()))(p.T)
	logtest.Check(p.T, workers.CatchUp(p.T.Context(), p.hub, head.Sequence, workers.Options{}))
}

// record makes the hub one that has a bridge, until the test ends.
func (p page) record() {
	p.T.Cleanup(logtest.Must(p.hub.Lease(p.T.Context(), eventlog.RoleBridge, "a test"))(p.T).Release)
}

// open shows a view of the hub with times in UTC. Once the page is loaded, it goes there as the browser's history does.
func (p page) open(query string) {
	p.T.Helper()
	query = "?hub=" + p.hub.Name() + "&tz=UTC&" + query
	if !strings.HasPrefix(p.Eval("location.href"), p.url) {
		p.Visit(p.url + query)
		return
	}
	p.Eval(`(history.pushState(null, "", %q), dispatchEvent(new PopStateEvent("popstate")))`, query)
	p.Settle()
}

// reload opens the present URL afresh, as somebody does who is sent it.
func (p page) reload() {
	p.T.Helper()
	link := p.Eval("location.href")
	p.Do(chromedp.Navigate("about:blank"))
	p.Visit(link)
}

// expect fails the test unless the elements that a selector matches hold these texts, one each.
func (p page) expect(selector string, want ...string) {
	p.T.Helper()
	p.Settle()
	if got := p.Texts(selector); !slices.EqualFunc(got, want, strings.Contains) {
		p.T.Errorf("at %s, %s has\n%s\nand not\n%s", p.Eval("location.search"), selector, strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
}

// lack fails the test if an element that a selector matches holds a text.
func (p page) lack(selector, text string) {
	p.T.Helper()
	if got := strings.Join(p.Texts(selector), "\n"); strings.Contains(got, text) {
		p.T.Errorf("at %s, %s has %q:\n%s", p.Eval("location.search"), selector, text, got)
	}
}

// enter types into a field in place of its text.
func (p page) enter(selector, text string) {
	p.T.Helper()
	p.Settle()
	p.Eval(`((field) => (field.focus(), field.select()))(document.querySelector(%q))`, selector)
	p.Press(text + "\r")
}
