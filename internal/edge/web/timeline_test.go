package web

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

func sketch(r row) []string {
	words := []string{r.Cluster}
	for _, s := range r.Segments {
		words = append(words, s.State+"@"+s.From.Sub(start).String())
	}
	return words
}

func statesOf(rows []row) (states []string) {
	for _, r := range rows {
		states = append(states, events.QualifiedName(r.Namespace, r.Name)+" "+r.Cluster+" "+r.State)
	}
	return states
}

func TestATimelinePutsTroubleFirstAndMarksGapsAndEvictions(t *testing.T) {
	t.Parallel()
	f := serve(t, calm, troubled)
	const path = "/timeline?of=placement&name=storefront"
	got := ask[timeline](f, path+"&from="+point(1))
	equal(t, statesOf(got.Rows), []string{"storefront west-2 Failing", "storefront east-2 Progressing", "storefront east-1 Available", "storefront west-1 "})
	equal(t, sketch(got.Rows[0]), []string{"west-2", "Available@1m0s", "Progressing@20m0s", "Failing@25m0s"})
	equal(t, got.Rows[3].Segments[1].To, minute(42))
	equal(t, got.Unobserved, []gap{{replay.Span{From: minute(10), To: minute(20)}, events.EntityPlacement}})
	equal(t, fmt.Sprint(len(got.Evictions), got.Evictions[0].Verdict, got.Evictions[0].Time), fmt.Sprint(1, events.Blocked, minute(40)))

	equal(t, ask[timeline](f, path+"&at="+point(24)).Counts, map[string]int{"Available": 1, "Progressing": 3})
	equal(t, ask[timeline](f, path+"&search=EAST").Total, 2)
	second := ask[timeline](f, path+"&limit=3&after="+ask[timeline](f, path+"&limit=3").Next)
	equal(t, append(statesOf(second.Rows), second.Next), []string{"storefront west-1 ", ""})

	namesake := ask[timeline](f, path+"&namespace=staging")
	equal(t, []int{namesake.Total, len(namesake.Evictions)}, []int{2, 0})
	equal(t, statesOf(ask[timeline](f, "/timeline?of=cluster&name=west-2").Rows), []string{
		"storefront west-2 Failing", "security/signed-images west-2 NonCompliant", "monitoring west-2 Available", "staging/storefront west-2 Available",
	})

	simtest.Record(t, f.Hub, sim.Story(minute(61)))
	behind := ask[timeline](f, path)
	if last := behind.Unobserved[len(behind.Unobserved)-1]; behind.Behind == 0 || last.From.After(minute(61)) || !last.To.Equal(behind.To) {
		t.Errorf("what no worker has decided on is shown as %d facts behind, and unobserved in %v", behind.Behind, last)
	}
}

func TestAWorkerThatIsBehindGivesAnAnswerThatSaysSo(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	decided := ask[overview](f, "/overview").At.Sequence
	head := simtest.Record(t, f.Hub, troubled).Sequence
	folded := ask[overview](f, "/overview")
	equal(t, []uint64{folded.At.Sequence, folded.DecidedThrough, folded.Behind}, []uint64{head, decided, 0})

	lease := logtest.Must(f.Hub.Lease(t.Context(), eventlog.RoleWorker, "a slow worker"))(t)
	defer lease.Release()
	marked := ask[overview](f, "/overview")
	equal(t, []uint64{marked.At.Sequence, marked.DecidedThrough, marked.Behind}, []uint64{decided, decided, head - decided})
	f.expect(http.StatusOK, "The worker is behind", hubPath+"/explanation?entity=placement&name=storefront")
	header := f.open(http.MethodGet, hubPath+"/result").header
	equal(t, header.Get("Fleetfold-Decided-Through")+" of "+header.Get("Fleetfold-Head"), fmt.Sprint(decided, " of ", head))

	// The index must give the overview that the fold did.
	lease.Release()
	logtest.Check(t, workers.CatchUp(t.Context(), f.Hub, head, workers.Options{}))
	indexed := ask[overview](f, "/overview")
	for i := range indexed.Attention {
		// Only stored decisions date a violation.
		indexed.Attention[i].Since = folded.Attention[i].Since
	}
	indexed.progress = folded.progress
	equal(t, indexed, folded)
}

func TestThinningBoundsARowAndHidesNoFailure(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var track []segment
		at := start
		for range rapid.SampledFrom([]int{3, 50, 3000}).Draw(t, "segments") {
			length := rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, time.Hour}).Draw(t, "length")
			state := rapid.SampledFrom([]string{"Available", "Progressing", "Failing"}).Draw(t, "state")
			track, at = append(track, segment{Span: replay.Span{From: at, To: at.Add(length)}, State: state}), at.Add(length)
		}
		thinned := thin(track, replay.Span{From: start, To: at})
		if len(thinned) > 2*resolution+1 {
			t.Fatalf("%d segments are left", len(thinned))
		}
		for _, s := range thinned {
			for range max(s.Merged, 1) {
				if troubleOf(track[0].State) > troubleOf(s.State) || track[0].From.Before(s.From) || track[0].To.After(s.To) {
					t.Fatalf("%+v stands for %+v", s, track[0])
				}
				track = track[1:]
			}
		}
		if len(track) > 0 {
			t.Fatalf("%d segments were lost", len(track))
		}
	})
}

// BenchmarkTimeline asks for a week of a placement on 1,000 clusters.
func BenchmarkTimeline(b *testing.B) {
	f := serve(b, simtest.Week(start, 1000))
	for b.Loop() {
		f.expect(http.StatusOK, `"total":1000`, hubPath+"/timeline?of=placement&name=web")
	}
}
