//go:build e2e

package browser

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

var (
	start          = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	calm, troubled = simtest.Troubles(start)
)

const storefront = "?of=placement&name=storefront"

func TestALiveDecisionArrivesAndItsMarkupStaysText(t *testing.T) {
	b := newTab(t, web.Access{Token: "secret"}, calm)
	b.do(chromedp.Navigate(strings.Replace(b.server.URL, "//", "//anyone:secret@", 1) + prefix + "/"))
	b.see("#attention", "Nothing needs attention")
	b.see("#connection", "Following")
	// With its poll put off for good, only the stream can bring the news.
	b.eval(`((real) => { window.setTimeout = (run, delay) => real(run, delay === 10000 ? 1e9 : delay); })(setTimeout.bind(window))`)
	b.click("#home")
	b.settle()

	simtest.Play(t, b.Hub, troubled)
	b.see("#feed li", "the image cannot be pulled")
	b.see("#attention li", "Stuck")
	b.see("#attention li", simtest.Hostile)
	b.see("#feed li", simtest.Hostile)
	b.open("?why=policy-cluster,security,signed-images,edge-2,,")
	b.see("#why", "<script>")
	b.click("#why summary")
	b.see("#why pre", "<script>")
	b.open("?of=cluster&name=%3Cimg+src%3Dx%3E")
	b.see("h1", "<img src=x>")
	b.await(`!document.querySelector("body script, img") && document.title !== "run"`)
}

func TestScrubbingMovesThePageAndALinkBringsItBack(t *testing.T) {
	b := newTab(t, web.Access{}, calm, troubled)
	b.open("")
	b.click("#placements .name")
	b.see("#timeline .heading", "1 Failing")
	b.await(`document.querySelectorAll(".chart .gap").length === 1 && document.querySelectorAll(".chart .mark").length === 1`)

	// The slider's middle is half an hour in: the rollout has failed, and is not yet stuck.
	b.click("#scrub")
	b.await(`/at=2024-03-01T12:(29|30)/.test(location.search)`)
	b.see("#timeline .heading", "2 Progressing")
	b.click(".row:not(.overall) a.segment.bad")
	past := func() {
		b.see("#notices", "You are looking at the past")
		b.see("#timeline .heading", "2 Progressing")
		b.see(".concerns", "Failing")
		b.see("#why .summary", "on west-2 has been Failing since 2024-03-01T12:25:00Z")
		b.see("#why .fact", "ClusterResourceBinding storefront-west-2")
		b.await(`!document.querySelector("#view").textContent.includes("Stuck")`)
	}
	past()
	link := b.eval("location.search")
	b.do(chromedp.Navigate("about:blank"))
	b.open(link)
	past()

	b.click("#live")
	b.see(".concerns", "Stuck")
	b.eval("history.back()")
	past()
}

func TestTheKeyboardIsEnough(t *testing.T) {
	b := newTab(t, web.Access{}, calm, troubled)
	b.open("")
	// Unlike a keyboard, chromedp types a character even if the page has taken its key.
	b.press("/" + kb.Backspace + "west-2")
	b.await(`document.querySelectorAll("#clusters li").length === 1`)
	b.settle()
	for tabs := 0; b.eval(`document.activeElement.matches("#clusters a")`) != "true"; tabs++ {
		b.press(kb.Tab)
		if tabs > 50 {
			t.Fatal("the tab key does not reach the cluster")
		}
	}
	b.press(kb.Enter)
	b.see("#drain", "1 of 3 placements could not be evicted")
	b.settle()

	b.eval(`document.querySelector(".row a").focus()`)
	b.press(kb.ArrowDown + kb.ArrowRight + kb.Enter)
	b.see("#why .summary", "monitoring on west-2")
	b.press(kb.Escape)
	b.await(`document.querySelector("#why").hidden && document.activeElement.closest(".row")?.textContent.includes("monitoring")`)

	b.press("[")
	b.await(`document.querySelector("#moment").value === "2024-03-01 12:45:00"`)
	b.eval(`(document.querySelector("#moment").focus(), document.querySelector("#moment").select())`)
	b.press("12:05" + kb.Enter)
	b.await(`location.search.includes("at=2024-03-01T12:05:00Z")`)
	b.see("#timeline .heading", "3 Available")
	b.press("]")
	b.await(`document.querySelector("#moment").value === "2024-03-01 12:20:00"`)
}

func TestEmptyAndFailingStatesSayWhatIsWrong(t *testing.T) {
	b := newTab(t, web.Access{})
	b.open("")
	b.see("h1", "Nothing has been recorded")

	simtest.Play(t, b.Hub, calm)
	for query, text := range map[string]string{
		"?search=zebra":            "No name holds",
		"?at=2020-01-01":           "Nothing had been recorded",
		"?at=2024-03-01T12:15:00Z": "Nothing had been recorded for 5m",
		"?at=99999":                "There is no fact 99999",
		"?of=policy&name=none":     "no such policy",
		"?of=cluster&name=none":    "There is no preview",
		"?why=policy,,none,,,":     "There is no explanation",
		"?why=%25":                 "There is no explanation",
		"?hub=other":               "Choose another hub",
		storefront + "&range=1x":   "4 Available",
	} {
		b.open(query)
		b.see("body", text)
	}

	// Without a worker, the state is still folded.
	simtest.Record(t, b.Hub, sim.Story(start.Add(time.Hour)))
	b.open("")
	b.see("#notices", "No worker is running")

	b.away.Store(true)
	b.click("#live")
	b.see("#notices", "Trying again")
	b.see("#placements", "storefront")
	b.away.Store(false)
	b.click("#live")
	b.await(`!document.querySelector("#notices").textContent.includes("Trying again")`)
}

// TestPicture makes docs/images/timeline.png, at the path in FLEETFOLD_E2E_PICTURE.
func TestPicture(t *testing.T) {
	path := os.Getenv("FLEETFOLD_E2E_PICTURE")
	if path == "" {
		t.Skip("set FLEETFOLD_E2E_PICTURE to the file to write")
	}
	began := time.Now().Add(-sim.StoryLength).Truncate(time.Minute).UTC()
	b := newTab(t, web.Access{}, sim.Story(began))
	b.do(chromedp.EmulateViewport(1280, 660))
	b.open(storefront + "&why=eviction,,drain-west-1,,,&at=" + began.Add(20*time.Minute).Format(time.RFC3339))
	b.see("#why .summary", "Blocked")
	logtest.Check(t, os.WriteFile(path, logtest.Must(chromedp.Run(b.ctx, chromedp.CaptureScreenshot()))(t), 0o600))
}
