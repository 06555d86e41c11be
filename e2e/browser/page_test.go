//go:build e2e

package browser

import (
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/fleetfold/fleetfold/internal/dev/browsertest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

func TestThePage(t *testing.T) {
	p := newPage(t, web.Options{Access: web.Access{Token: "secret"}})
	p.Visit(strings.Replace(p.url, "//", "//anyone:secret@", 1))
	p.See("h1", "Nothing has been recorded")
	simtest.Play(t, p.hub, calm)
	p.See("#placements", "storefront")
	simtest.Play(t, p.hub, troubled)
	p.See("#feed li", "the image cannot be pulled")

	p.run("a hub's markup stays text", markupStaysText)
	p.run("scrubbing moves it, and a link brings it back", scrubbingMovesIt)
	p.run("the keyboard is enough", theKeyboardIsEnough)
	p.run("times are in the viewer's zone", timesAreTheViewers)
	p.run("it says what is wrong with a link", func(p page) {
		for query, text := range map[string]string{
			"view=compliance&name=zebra":    "The log shows no policy zebra",
			"search=zebra":                  "No name holds",
			"at=2020-01-01":                 "Nothing had been recorded",
			storefront + "&at=2020-01-01":   "Nothing had been recorded",
			"at=99999":                      "There is no fact 99999",
			"versus=soon":                   "is not a point",
			"of=policy&name=none":           "no such policy",
			"of=run&name=none":              "There is no run",
			"of=cluster&name=none&drain=1":  "There is no preview",
			"of=pod&name=a":                 "is not one of",
			"view=compliance&from=1h":       "after its end",
			"view=constructor":              "Needs attention",
			"why=policy,,none,,,":           "There is no explanation",
			"why=%25":                       "There is no explanation",
			storefront + "&range=1x&tz=Moo": "1 Failing",
		} {
			p.open(query)
			p.See("body", text)
		}
		p.on("other").open("")
		p.See("#view", "Choose another hub")
	})
}

func markupStaysText(p page) {
	p.open("")
	p.See("#attention li", simtest.Hostile)
	p.See("#feed li", simtest.Hostile)
	p.open("view=compliance&why=policy-cluster,security,signed-images,edge-2,,")
	p.See("#episodes td", simtest.Hostile)
	p.See("#why", "<script>")
	p.Click("#why summary")
	p.See("#why pre", "<script>")
	p.open("of=cluster&name=%3Cimg+src%3Dx%3E")
	p.See("h1", "<img src=x>")
	p.Await(`!document.querySelector("body script, img") && document.title !== "run"`)
}

func scrubbingMovesIt(p page) {
	p.open("")
	p.Click("#placements .name")
	p.See("#timeline .heading", "1 Failing")
	p.Await(`document.querySelectorAll(".chart .gap").length === 1 && document.querySelectorAll(".chart .mark:not(.change)").length === 1`)

	// The slider's middle is half an hour in: the rollout has failed, and is not yet stuck.
	p.Click("#scrub")
	p.Await(`/at=2024-03-01T12:(29|30)/.test(location.search)`)
	p.See("#timeline .heading", "2 Progressing")
	p.Click(".row:not(.overall) a.segment.bad")
	past := func() {
		p.See("#notices", "You are looking at the past")
		p.See("#timeline .heading", "2 Progressing")
		p.See(".concerns", "Failing")
		p.See("#why .summary", "on west-2 has been Failing since 2024-03-01T12:25:00Z")
		p.See("#why .fact", "ClusterResourceBinding storefront-west-2")
		p.lack("#view", "Stuck")
	}
	past()
	p.reload()
	past()

	p.Click("#live")
	p.See(".concerns", "Stuck")
	p.Eval("history.back()")
	past()
}

func theKeyboardIsEnough(p page) {
	tabTo := func(selector string) {
		p.Settle()
		for tabs := 0; p.Eval(`document.activeElement.matches(%q)`, selector) != "true"; tabs++ {
			p.Press(kb.Tab)
			if tabs > 80 {
				p.T.Fatalf("the tab key does not reach %s", selector)
			}
		}
	}
	p.open("")
	// Unlike a keyboard, chromedp types a character even if the page has taken its key.
	p.Press("/" + kb.Backspace + "west-2")
	p.Await(`document.querySelectorAll("#clusters li").length === 1`)
	tabTo("#clusters a")
	p.Press(kb.Enter)
	tabTo(".row:not(.overall) a")
	p.Press(kb.ArrowDown + kb.ArrowRight + kb.Enter)
	p.See("#why .summary", "monitoring on west-2")
	p.Press(kb.Escape)
	p.Await(`document.querySelector("#why").hidden && document.activeElement.closest(".row")?.textContent.includes("monitoring")`)
	tabTo("#drain a")
	p.Press(kb.Enter)
	p.See("#drain", "1 of 3 placements could not be evicted")

	p.enter("#moment", "12:05")
	p.Await(`location.search.includes("at=2024-03-01T12:05:00Z")`)
	p.See("#timeline .heading", "3 Available")
	p.Press("c]")
	p.Await(`document.querySelector("#moment").value === "2024-03-01 12:20:00 UTC"`)
	p.See("#comparison", "1 placement-cluster: Available → Progressing")
}

func timesAreTheViewers(p page) {
	p.Do(chromedp.Navigate(p.url + "?" + storefront))
	p.See("#zone", strings.Split(browsertest.Zone, "/")[0])
	p.See("#evictions time", "18:10:00")
	p.See(".axis", "18:00")
	p.enter("#moment", "17:55")
	p.See("#notices", "2024-03-01 17:55:00 +05:30")
	p.Await(`location.search.includes("at=2024-03-01T12:25:00Z")`)
	p.Click("#zone")
	p.See("#notices", "2024-03-01 12:25:00 UTC")
	p.expect("#zone", "UTC")
}
