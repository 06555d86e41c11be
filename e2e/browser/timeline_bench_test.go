//go:build e2e

package browser

import (
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

// BenchmarkOpenTimeline opens a week of 1,000 clusters. A link is timed until the whole page has loaded.
func BenchmarkOpenTimeline(b *testing.B) {
	page := newTab(b, web.Access{}, simtest.Week(start, 1000))
	const drawn = `document.querySelectorAll(".chart a").length > 10`
	open := func(query string) {
		page.open("?of=placement&name=web" + query)
		page.await(drawn)
	}
	// A running server builds its index at its start. Here the first request has to.
	began := time.Now()
	open("")
	b.Log("without an index:", time.Since(began))

	b.Run("click", func(b *testing.B) {
		for b.Loop() {
			b.StopTimer()
			page.open("")
			page.Append(b, start, events.Tick{})
			b.StartTimer()
			page.click("#placements .name")
			page.await(drawn)
		}
	})
	b.Run("link", func(b *testing.B) {
		for b.Loop() {
			// A new fact keeps the last answer from serving again.
			page.Append(b, start, events.Tick{})
			open("")
		}
	})
	b.Run("link to the past", func(b *testing.B) {
		for at := start.AddDate(0, 0, 7); b.Loop(); {
			at = at.Add(-29 * time.Hour)
			open("&at=" + at.Format(time.RFC3339))
		}
	})
}
