package web

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/seeded"
	"github.com/fleetfold/fleetfold/internal/sim"
	"github.com/fleetfold/fleetfold/internal/simtest"
	"github.com/fleetfold/fleetfold/replay"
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
	f.expect(http.StatusServiceUnavailable, "worker", hubPath+path)
}

func TestTheIndexAnswersAsReplayDoes(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	whole, forgetful := newIndex(defaultLimits.transitions), newIndex(20)
	for _, recording := range [][]byte{troubled, sim.Story(minute(61))} {
		simtest.Play(t, f.Hub, recording)
		logtest.Check(t, whole.catchUp(t.Context(), f.Hub, events.ProjectionPlacement))
		logtest.Check(t, forgetful.catchUp(t.Context(), f.Hub, events.ProjectionPlacement))
	}
	// bare leaves out what only replay gives. Before the window, the index knows an earlier fact of the same state.
	bare := func(w *replay.Window, tracks []replay.Track) []replay.Track {
		for _, track := range tracks {
			for i, s := range track.Segments {
				if track.Segments[i] = (replay.Segment{Span: s.Span, State: s.State, Removed: s.Removed}); s.From.After(w.From) {
					track.Segments[i].Fact = s.Fact
				}
			}
		}
		return tracks
	}
	log, filter, answered := f.log(), events.Filter{Entities: charted}, map[*index]int{}
	windows := [][2]time.Duration{{-5, 106}, {0, 0}, {15, 42}, {25, 61}, {42, 43}, {61, 95}, {85, 106}, {92, 200}}
	for _, minutes := range windows {
		to := replay.AtTime(minute(minutes[1]))
		w := logtest.Must(replay.OpenWindow(t.Context(), log, events.ProjectionPlacement, replay.AtTime(minute(minutes[0])), to))(t)
		want := bare(w, logtest.Must(w.Tracks(t.Context(), filter))(t))
		for _, x := range []*index{whole, forgetful} {
			if got, known := x.tracks(w, logtest.Must(to.Resolve(t.Context(), log))(t), filter); known {
				answered[x]++
				equal(t, bare(w, got), want)
			}
		}
	}
	if n := answered[forgetful]; answered[whole] != len(windows) || n == 0 || n == len(windows) || forgetful.size >= whole.size {
		t.Errorf("of %d windows the whole index answered %d, and the forgetful one %d", len(windows), answered[whole], n)
	}

	tight := defaultLimits
	tight.transitions = forgetful.capacity
	const path = "/timeline?of=placement&name=storefront"
	equal(t, ask[timeline](f.with(Access{}, tight), path), ask[timeline](f, path))
}

func TestThinningBoundsARowAndHidesNoFailure(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		var track []replay.Segment
		at := start
		for range rapid.SampledFrom([]int{3, 50, 3000}).Draw(t, "segments") {
			length := rapid.SampledFrom([]time.Duration{0, time.Second, time.Minute, time.Hour}).Draw(t, "length")
			state := rapid.SampledFrom([]string{"Available", "Progressing", "Failing"}).Draw(t, "state")
			track, at = append(track, replay.Segment{Span: replay.Span{From: at, To: at.Add(length)}, State: state}), at.Add(length)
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

// BenchmarkTimeline asks for a week of a placement on 1,000 clusters. Cold has no index yet.
func BenchmarkTimeline(b *testing.B) {
	f := serve(b, simtest.Week(start, 1000))
	const path = hubPath + "/timeline?of=placement&name=web"
	patient := defaultLimits
	patient.time = time.Hour
	b.Run("cold", func(b *testing.B) {
		for b.Loop() {
			f.with(Access{}, patient).expect(http.StatusOK, `"total":1000`, path)
		}
	})
	b.Run("indexed", func(b *testing.B) {
		logtest.Check(b, f.site.withIndex(b.Context(), f.Hub, events.ProjectionPlacement, func(*index) {}))
		for i := time.Duration(1); b.Loop(); i++ {
			// Each span is new, so that no earlier answer is used.
			f.expect(http.StatusOK, `"total":1000`, path+"&from="+start.Add(i).Format(time.RFC3339Nano))
		}
	})
}
