//go:build e2e && linux

package bench

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/browsertest"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// BenchmarkPage times the page on the largest fleet's shorter log. BenchmarkLarge does on the long one.
func BenchmarkPage(b *testing.B) {
	shape := load.Large
	shape.Placements, shape.Managed = scaled(shape.Placements), scaled(shape.Managed)
	newHistory(b, cmp.Or(*keep, b.TempDir()), shape, scaled(*logLength/10), false).browse(b)
}

// A view is usable once its main part is drawn.
type view struct{ name, query, main string }

// moves is how many places the time cursor is moved to. Each is new to the server.
const moves = 9

// browse times each view in a browser on the same machine, by the browser's clock.
func (h *history) browse(b *testing.B) {
	s := serve(b, h.data, "serve")
	defer s.Interrupt(b)
	h.awaitOverview(b, s)
	awaitIdle(b, s.Process)
	tab, policy := browsertest.New(b), "namespace="+load.PolicyNamespace+"&name="+load.PolicyName(0)
	for _, v := range []view{
		{"the overview", "", "#placements tbody tr"},
		{"a placement", "of=placement&name=" + load.PlacementName(0), ".row .segment"},
		{"a policy", "of=policy&" + policy, ".row .segment"},
		{"a cluster of placements", "of=cluster&name=member-00010", ".row .segment"},
		{"a cluster of policies", "of=cluster&name=site-00001", ".row .segment"},
		{"a policy's episodes", "view=compliance&" + policy, ".summary-notes"},
		{"all episodes", "view=compliance", ".summary-notes"},
		{"the hub, 1,000 facts compared", fmt.Sprint("versus=", h.facts-1000), "#comparison tbody tr"},
		{"the hub, half the log compared", fmt.Sprint("versus=", h.facts/2), "#comparison tbody tr"},
		{"a drain preview", "of=cluster&name=member-00010&drain=yes", "#drain .answer"},
		{"a policy, half the log compared", fmt.Sprint("of=policy&", policy, "&versus=", h.facts/2), "#comparison tbody tr"},
		{"the status", "view=status", "#projections"},
		{"all hubs", "view=hubs", ".hubs li"},
	} {
		var usable, whole []float64
		for range repeats {
			tab.Do(chromedp.Navigate("about:blank"), chromedp.Navigate(s.httpURL+"/?"+v.query))
			first, all := v.time(tab, "0")
			usable, whole = append(usable, first), append(whole, all)
		}
		atMost(b, v.name+", usable", median(usable), 1000, "ms")
		note(b, v.name+", with all its parts", median(whole), "ms")
		if tab.Eval(`document.querySelector("#time").hidden || /versus|drain/.test(location.search)`) == "false" {
			v.scrub(b, tab)
		}
	}
}

func (v view) scrub(b *testing.B, tab browsertest.Tab) {
	var redrawn, whole []float64
	for i := range moves {
		// The page takes a slider that has moved within 150 ms for one that is still being dragged.
		tab.Do(chromedp.Sleep(200 * time.Millisecond))
		first, all := v.time(tab, fmt.Sprintf(`((slider, began) => {
			slider.value = Number(slider.min) + (slider.max - slider.min) * %f;
			slider.dispatchEvent(new Event("input"));
			return began;
		})(document.querySelector("#scrub"), performance.now())`, float64(moves-i)/(moves+1)))
		redrawn, whole = append(redrawn, first), append(whole, all)
	}
	atMost(b, v.name+", redrawn for the cursor", median(redrawn), 300, "ms")
	note(b, v.name+", the slowest redraw", slices.Max(redrawn), "ms")
	note(b, v.name+", redrawn with all its parts", median(whole), "ms")
}

// time runs a script that returns when something began. It returns the milliseconds from then to the frame that
// has the view's main part, and to the one that has all.
func (v view) time(tab browsertest.Tab, begin string) (usable, whole float64) {
	b := tab.T
	times := tab.Eval(`(async (began) => {
		const painted = async (done) => {
			do await new Promise(requestAnimationFrame); while (!done());
			await new Promise((resolve) => setTimeout(resolve));
			return performance.now() - began;
		};
		const usable = await painted(() => document.querySelector(%q) || !document.body.ariaBusy);
		return usable + " " + await painted(() => !document.body.ariaBusy);
	})(%s)`, "#view:not([aria-busy]) "+v.main, begin)
	logtest.Must(fmt.Sscan(times, &usable, &whole))(b)
	if failures := tab.Texts(".failure, #silence p"); len(failures) > 0 || len(tab.Texts(v.main)) == 0 {
		b.Fatalf("%s is not shown: %q", tab.Eval("location.search"), failures)
	}
	return usable, whole
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
