//go:build e2e

// Package browsertest drives a page in headless Chromium.
package browsertest

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// Zone is the browser's. Its half hour shows up a time that is taken for UTC.
const Zone = "Asia/Kolkata"

// browser is started with the first tab. Only the newest tab is visible, so they are used one after another.
var browser struct {
	ctx  context.Context
	stop context.CancelFunc
}

// Stop ends the browser, if one was started. It is for TestMain.
func Stop() {
	if browser.stop != nil {
		browser.stop()
	}
}

func start(t testing.TB) context.Context {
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
		chromedp.Env("TZ="+Zone), chromedp.WSURLReadTimeout(2*time.Minute))
	allocator, stopAllocator := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, stop := chromedp.NewContext(allocator)
	browser.stop = func() { stop(); stopAllocator() }
	logtest.Check(t, chromedp.Do(ctx))
	browser.ctx = ctx
	return ctx
}

// A Tab fails its test on whatever goes wrong. A copy with another T serves a subtest.
type Tab struct {
	T   testing.TB
	ctx context.Context
}

// New opens a tab until the test ends.
func New(t testing.TB) Tab {
	ctx, closeTab := chromedp.NewContext(start(t))
	t.Cleanup(closeTab)
	logtest.Check(t, chromedp.Do(ctx))
	tab := Tab{t, ctx}
	tab.failOnFaults()
	return tab
}

// failOnFaults watches for exceptions and breaches of the content security policy.
func (b Tab) failOnFaults() {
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
				b.T.Errorf("the console says: %s", text)
			}
		}
	}()
	b.T.Cleanup(func() { stop(); <-ended })
}

// Do runs actions.
func (b Tab) Do(actions ...chromedp.Action[chromedp.Void]) {
	b.T.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 2*time.Minute)
	defer cancel()
	logtest.Check(b.T, chromedp.Do(ctx, actions...))
}

// Visit loads a page, and waits until that has settled.
func (b Tab) Visit(url string) {
	b.T.Helper()
	b.Do(chromedp.Navigate(url))
	b.Settle()
}

// Eval returns the value of a formatted expression as text. It waits for one that is a promise.
func (b Tab) Eval(script string, args ...any) string {
	b.T.Helper()
	text := chromedp.Evaluate[string]("Promise.resolve("+fmt.Sprintf(script, args...)+").then(String)", chromedp.EvalAwaitPromise)
	return logtest.Must(chromedp.Run(b.ctx, text))(b.T)
}

// Await waits until a formatted expression is true.
func (b Tab) Await(condition string, args ...any) {
	b.T.Helper()
	met := false
	defer func() {
		if !met {
			b.T.Log(b.Eval(`location.href + "\n" + document.body.innerText`))
		}
	}()
	logtest.Eventually(b.T, fmt.Sprintf(condition, args...), func() bool { return b.Eval("Boolean("+condition+")", args...) == "true" })
	met = true
}

// Settle waits until the page shows what its URL asks for.
func (b Tab) Settle() {
	b.T.Helper()
	b.Await(`!document.body.hasAttribute("aria-busy")`)
}

// See waits until an element that a selector matches holds a text.
func (b Tab) See(selector, text string) {
	b.T.Helper()
	b.Await(`[...document.querySelectorAll(%q)].some((e) => e.checkVisibility() && e.textContent.includes(%q))`, selector, text)
}

// Texts returns those of the elements that a selector matches, each on one line.
func (b Tab) Texts(selector string) []string {
	b.T.Helper()
	joined := b.Eval(`[...document.querySelectorAll(%q)].map((e) => e.textContent.replace(/\s+/g, " ").trim() + "\n").join("")`, selector)
	lines := strings.Split(joined, "\n")
	return lines[:len(lines)-1]
}

// Click uses the mouse, so it misses an element that another covers.
func (b Tab) Click(selector string) {
	b.T.Helper()
	b.Settle()
	b.Await(`document.querySelector(%q)`, selector)
	var x, y float64
	logtest.Must(fmt.Sscan(b.Eval(`(() => {
		const element = document.querySelector(%q);
		element.scrollIntoView({ block: "center" });
		const box = element.getClientRects()[0];
		return (box.x + box.width / 2) + " " + (box.y + box.height / 2);
	})()`, selector), &x, &y))(b.T)
	b.Do(chromedp.MouseClickXY(x, y))
}

// Press types keys.
func (b Tab) Press(keys string) {
	b.T.Helper()
	b.Do(chromedp.KeyEvent(keys))
}

// Picture writes what is in sight to a PNG file.
func (b Tab) Picture(path string) {
	b.T.Helper()
	logtest.Check(b.T, os.WriteFile(path, logtest.Must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))(b.T), 0o600))
}
