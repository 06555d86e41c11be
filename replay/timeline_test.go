package replay_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
)

func TestTimelineOfAPlacement(t *testing.T) {
	hub := sim.NewHub(historyStart.Add(sim.StoryLength))
	hub.Place("other", "storefront", sim.PickAll(), "elsewhere")
	log := simtest.Log(t, append(sim.Story(historyStart), hub.Recording()...))
	timeline := logtest.Must(replay.TimelineOf(t.Context(), log, replay.TimelineOptions{
		Of: events.EntityPlacement, Name: "storefront", From: replay.AtTime(historyStart.Add(10 * time.Minute)), To: replay.AtTime(historyStart.Add(time.Hour)),
	}))(t)
	describe := func(segments []replay.Segment) (text string) {
		for _, s := range segments {
			text += fmt.Sprintf("%s %s-%s ", s.State, s.From.Sub(historyStart), s.To.Sub(historyStart))
		}
		return text
	}
	if len(timeline.Clusters) != 5 || len(timeline.Evictions) != 1 || timeline.Unobserved.Duration() != 15*time.Minute {
		t.Fatalf("got %+v", timeline)
	}
	for want, got := range map[string][]replay.Segment{
		"Failing 10m0s-21m15s Progressing 21m15s-22m30s Available 22m30s-30m10s Progressing 30m10s-31m5s Available 31m5s-1h0m0s ": timeline.Overall,
		"Progressing 30m25s-31m5s Available 31m5s-1h0m0s ":                                                                        timeline.Clusters[2].Segments,
		"Progressing 10m0s-21m55s Available 21m55s-30m10s Progressing 30m10s-30m25s ":                                             timeline.Clusters[3].Segments,
	} {
		if describe(got) != want {
			t.Errorf("got %s, want %s", describe(got), want)
		}
	}
}

func TestDiffSaysWhatChangedInsideAValue(t *testing.T) {
	hub := sim.NewHub(historyStart)
	placement := hub.Place("", "a", sim.PickAll(), "c1")
	placement.Begin("c1")
	placement.Fail("c1", "quota")
	policy := hub.Govern("ns", "p", "", "", "", "c1")
	policy.Report("c1", events.NonCompliant, "one")
	hub.Wait(time.Minute)
	policy.Report("c1", events.Compliant, "")
	policy.Report("c1", events.NonCompliant, "two")
	placement.Fail("c1", "image")
	log := simtest.Log(t, hub.Recording())

	diff := logtest.Must(replay.DiffPoints(t.Context(), log, replay.AtTime(historyStart), replay.Point{}, replay.Options{}))(t)
	var got []string
	for _, change := range diff.Changes {
		got = append(got, fmt.Sprintf("%s %s %s %s", change.Projection, change.Key, change.State, change.Fields[0]))
	}
	const want = `[placement placement-cluster a on c1 Failing {conditions[Applied].message ` +
		`"Applying the resources failed: Deployment a/a: quota" "Applying the resources failed: Deployment a/a: image"} ` +
		`compliance policy-cluster ns/p on c1 NonCompliant {message "one" "two"}]`
	if fmt.Sprint(got) != want || len(diff.Stale) > 0 {
		t.Errorf("got %v, stale %v", got, diff.Stale)
	}
	back := logtest.Must(replay.DiffPoints(t.Context(), log, replay.Point{}, replay.AtFact(3), replay.Options{}))(t)
	if len(back.Stale) == 0 || len(back.Changes) == 0 || back.Changes[0].Event != events.KeyRemoved {
		t.Errorf("back into the first listing: %+v", back)
	}
}
