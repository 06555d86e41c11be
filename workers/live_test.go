package workers

import (
	"context"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/projector"
)

func TestLiveShowsTheStateUnlessTheWorkerIsAway(t *testing.T) {
	t.Parallel()
	s, facts := recorded(t)
	rival := logtest.Must(s.Hub.Lease(t.Context(), eventlog.RoleWorker, "a rival"))(t)
	defer rival.Release()
	live := new(Live)
	stop := background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{Live: live, SnapshotEvery: 20}) })
	if _, shown := live.View(t.Context(), 0); shown {
		t.Fatal("a standby showed a state")
	}

	rival.Release()
	fold := projector.New()
	logtest.Eventually(t, "the worker shows the last fact", func() bool {
		view, shown := live.View(t.Context(), min(fold.Position().Sequence+1, last(facts)))
		if !shown {
			return false
		}
		for _, fact := range facts[fold.Position().Sequence:view.Position().Sequence] {
			fold.Apply(logtest.Must(projector.Parse(fact))(t))
		}
		got, want := logtest.Must(events.Marshal(view.Result()))(t), logtest.Must(events.Marshal(fold.View().Result()))(t)
		if string(got) != string(want) {
			t.Fatalf("at fact %d:\n got %s\nwant %s", view.Position().Sequence, got, want)
		}
		return view.Position().Sequence == last(facts)
	})

	stop()
	if _, shown := live.View(t.Context(), 0); shown {
		t.Error("a worker that has stopped showed a state")
	}
}

// A bridge in the same process waits for this answer before it opens the log.
func TestLiveDoesNotWaitForALogToBeOpened(t *testing.T) {
	t.Parallel()
	s, live := logtest.Start(t), new(Live)
	defer background(t, func(ctx context.Context) error { return Run(ctx, s.Hub, Options{Live: live}) })()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if _, shown := live.View(ctx, 0); shown || ctx.Err() != nil {
		t.Errorf("shown is %t, and the wait ended with %v", shown, ctx.Err())
	}
}
