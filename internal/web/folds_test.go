package web

import (
	"context"
	"sync"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/logtest"
	"github.com/fleetfold/fleetfold/internal/simtest"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

func TestThePresentComesFromTheWorkerWhileItRuns(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	live := new(workers.Live)
	f.site.folds.live = live
	ctx, stop := context.WithCancel(t.Context())
	var worker sync.WaitGroup
	defer worker.Wait()
	defer stop()
	worker.Go(func() {
		if err := workers.Run(ctx, f.Hub, workers.Options{Live: live}); err != nil {
			t.Error(err)
		}
	})
	expectPresent := func(ownFold bool) {
		t.Helper()
		got := logtest.Must(f.site.folds.at(t.Context(), f.log(), replay.Point{}))(t)
		equal(t, got.Result(), logtest.Must(replay.FoldAt(t.Context(), f.log(), replay.Point{}, replay.Options{FromStart: true}))(t).View().Result())
		if _, kept := f.site.folds.slots.find(slotKey{events.DefaultHub, true}); kept != ownFold {
			t.Errorf("the site has a fold of its own: %t", kept)
		}
	}
	simtest.Record(t, f.Hub, troubled)
	expectPresent(false)

	stop()
	worker.Wait()
	f.Append(t, minute(600), events.Tick{})
	expectPresent(true)
}
