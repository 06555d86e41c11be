//go:build e2e

// Package browser drives the page in headless Chromium, against a real store.
package browser

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/pasttest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

// prefix makes every test show that the page works under a proxy's path.
const prefix = "/fleet"

// browser is started by the first test. They run one after another, each in a tab of its own.
var browser struct {
	ctx  context.Context
	stop context.CancelFunc
}

func TestMain(m *testing.M) {
	m.Run()
	if browser.stop != nil {
		browser.stop()
	}
}

func startBrowser(t testing.TB) context.Context {
	if browser.ctx != nil {
		return browser.ctx
	}
	path, err := exec.LookPath("chromium")
	if err != nil {
		stop := t.Skip
		if os.Getenv("FLEETFOLD_E2E_REQUIRED") != "" || os.Getenv("CI") != "" {
			stop = t.Fatal
		}
		stop("chromium is not on PATH: Debian has it in the package of that name")
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.WindowSize(1360, 820),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.WSURLReadTimeout(2*time.Minute))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	browser.stop = func() { stop(); stopAllocator() }
	logtest.Check(t, chromedp.Do(ctx))
	browser.ctx = ctx
	return ctx
}

// A tab shows a site whose store the test writes to.
type tab struct {
	*logtest.Server
	t      testing.TB
	ctx    context.Context
	server *httptest.Server
	// away makes the server answer as a proxy does without one behind it.
	away atomic.Bool
}

func newTab(t testing.TB, access web.Access, recordings ...[]byte) *tab {
	parent := startBrowser(t)
	b := &tab{Server: logtest.Start(t), t: t}
	for _, recording := range recordings {
		simtest.Play(t, b.Hub, recording)
	}
	options := web.Options{Conn: b.Folder.Conn(), Store: b.Store, Hub: events.DefaultHub, Pasts: pasttest.Serve(t, b.Server), Access: access, Logger: slog.New(slog.DiscardHandler)}
	site := http.StripPrefix(prefix, web.New(options).Handler())
	b.server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if b.away.Load() {
			w.WriteHeader(http.StatusBadGateway)
		} else {
			site.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { b.server.CloseClientConnections(); b.server.Close() })
	ctx, closeTab := chromedp.NewContext(parent)
	t.Cleanup(closeTab)
	logtest.Check(t, chromedp.Do(ctx))
	b.ctx = ctx
	b.failOnFaults()
	return b
}

// failOnFaults watches for exceptions and breaches of the content security policy.
func (b *tab) failOnFaults() {
	ctx, stop := context.WithCancel(b.ctx)
	messages, ended := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(ended)
		for message, err := range messages {
			if err != nil {
				return
			}
			// Tests ask for what the server refuses, and the browser notes each refusal.
			if text := fmt.Sprintf("%+v", message); !strings.Contains(text, "Failed to load resource") {
				b.t.Errorf("the console says: %s", text)
			}
		}
	}()
	b.t.Cleanup(func() { stop(); <-ended })
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	logtest.Check(b.t, chromedp.Do(ctx, actions...))
}

func (b *tab) open(query string) {
	b.t.Helper()
	b.do(chromedp.Navigate(b.server.URL + prefix + "/" + query))
	b.settle()
}

func (b *tab) eval(script string, args ...any) string {
	b.t.Helper()
	return logtest.Must(chromedp.Run(b.ctx, chromedp.Evaluate[string]("String("+fmt.Sprintf(script, args...)+")")))(b.t)
}

func (b *tab) await(condition string, args ...any) {
	b.t.Helper()
	met := false
	defer func() {
		if !met {
			b.t.Log(b.eval(`location.href + "\n" + document.body.innerText`))
		}
	}()
	logtest.Eventually(b.t, fmt.Sprintf(condition, args...), func() bool { return b.eval("Boolean("+condition+")", args...) == "true" })
	met = true
}

// settle waits until the page shows what its URL asks for.
func (b *tab) settle() {
	b.t.Helper()
	b.await(`!document.body.hasAttribute("aria-busy")`)
}

// see waits until an element that a selector matches holds a text.
func (b *tab) see(selector, text string) {
	b.t.Helper()
	b.await(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// click uses the mouse, so it misses an element that another covers.
func (b *tab) click(selector string) {
	b.t.Helper()
	b.settle()
	b.await(`document.querySelector(%q)`, selector)
	var x, y float64
	logtest.Must(fmt.Sscan(b.eval(`(() => {
		const element = document.querySelector(%q);
		element.scrollIntoView({ block: "center" });
		const box = element.getClientRects()[0];
		return (box.x + box.width / 2) + " " + (box.y + box.height / 2);
	})()`, selector), &x, &y))(b.t)
	b.do(chromedp.MouseClickXY(x, y))
}

func (b *tab) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}
