package report_test

import (
	"context"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/workers"
)

func prune(t *testing.T, log *eventlog.Log, before time.Duration) {
	t.Helper()
	logtest.Must(archive.Prune(t.Context(), log, archive.PruneOptions{
		Before: replay.AtTime(start.Add(before)), Archive: filepath.Join(t.TempDir(), "pruned.jsonl"),
		Decide: func(ctx context.Context, through uint64) error {
			return workers.CatchUp(ctx, log.Hub(), through, workers.Options{})
		},
	}))(t)
}

func TestARolloutThatBeganBeforeAPruneWasObserved(t *testing.T) {
	hub := sim.NewHub(start)
	p := hub.Place("", "p", sim.PickN(1), "a")
	p.Begin("a")
	// The roll-up changes again once it is stuck, so the pruning keeps the warning first.
	hub.Wait(20 * time.Minute)
	hub.Bookmark()
	p.Fail("a", "quota")
	hub.Wait(40 * time.Minute)
	p.Succeed("a")
	log := simtest.Log(t, hub.Recording())
	wantRollouts(t, log, report.Options{}, "p 0 FirstSeen Completed 0s+1h0m0s unobserved 0s, stalls [1h0m0s]")
	prune(t, log, 40*time.Minute)
	wantRollouts(t, log, report.Options{}, "p 0 Pruned Completed 0s+1h0m0s unobserved 0s, stalls [1h0m0s]")
}

func TestAPrunedDeletionStillVouchesForItsKind(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.StartUnsynced(t)
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.Compliant, "")
	simtest.Play(t, s.Hub, hub.Recording())
	log := logtest.Must(s.Hub.Log(t.Context()))(t)
	confirmed := map[events.Kind]time.Time{}
	for _, kind := range logtest.Must(replay.Status(t.Context(), log))(t).Coverage {
		confirmed[kind.Kind] = start.Add(time.Hour)
	}
	delete(confirmed, events.KindPlacementBinding)
	binding := events.Ref{Kind: events.KindPlacementBinding, Namespace: "ns", Name: "other"}
	s.Append(t, start.Add(time.Minute), events.ObjectChange{Change: events.ObjectAdded, Ref: binding, Object: []byte("{}")})
	s.Append(t, start.Add(time.Hour), events.ObjectChange{Change: events.ObjectDeleted, Ref: binding}, events.Tick{Confirmed: confirmed})
	prune(t, log, day)
	gaps := logtest.Must(replay.OpenWindow(t.Context(), log, events.ProjectionCompliance, replay.Point{}, replay.Point{}))(t).Gaps
	if within := gaps.Within(replay.Span{From: start, To: start.Add(time.Hour)}); len(within) > 0 {
		t.Errorf("unobserved: %v", within)
	}
}
