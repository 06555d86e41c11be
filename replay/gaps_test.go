package replay_test

import (
	"context"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/workers"
)

func TestAnImportOfOtherKindsLeavesObservedTimeObserved(t *testing.T) {
	began := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	observed := began.Add(time.Hour)
	hub, s := sim.NewHub(began), logtest.StartUnsynced(t)
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.Compliant, "")
	hub.Wait(time.Hour)
	hub.Bookmark()
	simtest.Play(t, s.Hub, hub.Recording())
	// No tick of these names a policy's kinds.
	for _, name := range []string{"shop", "bank"} {
		hub.Wait(time.Hour)
		hub.Place("", name, sim.PickAll())
		hub.Wait(time.Minute)
		hub.Bookmark()
		simtest.Play(t, s.Hub, hub.Recording())
	}
	log := logtest.Must(s.Hub.Log(t.Context()))(t)

	check := func(when string) {
		t.Helper()
		w := logtest.Must(replay.OpenWindow(t.Context(), log, events.ProjectionCompliance, replay.Point{}, replay.Point{}))(t)
		if last := w.Gaps[len(w.Gaps)-1]; !last.From.Equal(observed) {
			t.Errorf("%s, the gaps are %v", when, w.Gaps)
		}
		kinds := logtest.Must(replay.Status(t.Context(), log))(t).Coverage
		policies := kinds[slices.IndexFunc(kinds, func(kind events.KindStatus) bool { return kind.Kind == events.KindPolicy })]
		if !policies.Confirmed.Equal(observed) {
			t.Errorf("%s, the status has %+v", when, policies)
		}
	}
	check("whole")

	decide := func(ctx context.Context, through uint64) error {
		return workers.CatchUp(ctx, s.Hub, through, workers.Options{})
	}
	before, file := replay.AtTime(began.Add(30*time.Minute)), filepath.Join(t.TempDir(), "old.jsonl")
	logtest.Must(archive.Prune(t.Context(), log, archive.PruneOptions{Before: before, Archive: file, Decide: decide}))(t)
	check("pruned")

	segments := t.TempDir()
	logtest.Must(archive.Seal(t.Context(), log, archive.SealOptions{Keep: archive.Keep{Age: 30 * time.Second}, Archive: segment.Folder(segments)}))(t)
	logtest.Check(t, decide(t.Context(), logtest.Must(log.Head(t.Context()))(t).Sequence))
	check("sealed")
}
