package main

import (
	"context"
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestTheCollectorFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	ctx, stop := context.WithCancel(t.Context())
	var tuning sync.WaitGroup
	tuning.Go(func() { tuneCollector(ctx) })
	const held = 1 << 30
	expect := func(what string, above, below int64) {
		logtest.Eventually(t, what, func() bool {
			runtime.GC()
			limit := debug.SetMemoryLimit(-1)
			return above < limit && limit < below
		})
	}

	bytes := make([]byte, held)
	expect("a large heap has room, but not to double", held+held/restingShare-limitStep, 2*held)
	runtime.KeepAlive(bytes)
	expect("the limit falls with the heap", restingRoom-limitStep, held)
	percent := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	logtest.Eventually(t, "a small heap may more than double", func() bool {
		metrics.Read(percent)
		return percent[0].Value.Uint64() > 110
	})

	stop()
	tuning.Wait()
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		t.Error("the limit outlived its keeper")
	}
}

func TestTheRoomForGarbageFollowsItsPace(t *testing.T) {
	const garbage, large = 100 << 20, 3 << 30
	earlier := heap{at: time.Now(), allocated: 1 << 30}
	for _, c := range []struct {
		live   int64
		passed time.Duration
		want   int64
	}{
		{0, 0, busyRoom},
		{0, time.Second, busyRoom},
		{0, collectionPace, garbage},
		{0, time.Hour, restingRoom},
		{large, time.Second, large / busyShare},
		{large, time.Hour, large / restingShare},
	} {
		now := heap{at: earlier.at.Add(c.passed), live: c.live, allocated: earlier.allocated + garbage}
		if got := now.roomAfter(earlier); got != c.want {
			t.Errorf("beside %d live bytes, 100 MiB in %s leave a room of %d, not %d", c.live, c.passed, got, c.want)
		}
	}
}
