package index_test

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/index"
)

func TestAFirstQuestionScansOnlyWhileMuchIsLeftToIndex(t *testing.T) {
	t.Parallel()
	s := logtest.StartUnsynced(t)
	s.Append(t, time.Unix(0, 0), events.Tick{}, events.Tick{}, events.Tick{})
	for worthWaiting, wantIndexed := range map[uint64]bool{1: false, 3: true} {
		// The first update stands still with three facts left.
		stalled, resume := make(chan struct{}), make(chan struct{})
		stall := sync.OnceFunc(func() { close(stalled); <-resume })
		x := logtest.Must(index.Open(s.Hub, index.Options{Dir: filepath.Join(t.TempDir(), "index"), Progress: func(uint64, uint64) { stall() }}))(t)
		follower := index.NewFollower(x)
		follower.WaitFor(time.Millisecond, worthWaiting)
		ctx, stop := context.WithCancel(t.Context())
		var running sync.WaitGroup
		running.Go(func() { follower.Run(ctx) })
		<-stalled

		release := sync.OnceFunc(func() { close(resume) })
		if wantIndexed {
			time.AfterFunc(100*time.Millisecond, release)
		}
		if indexed := logtest.Must(follower.Queries(ctx))(t).Reach().Indexed; indexed != wantIndexed {
			t.Errorf("when %d events are worth waiting for, the answer is from the index: %t", worthWaiting, indexed)
		}
		release()
		stop()
		running.Wait()
		logtest.Check(t, follower.Close())
	}
}
