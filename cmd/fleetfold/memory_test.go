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
	keepsRunning.Store(true)
	expect("a service's large heap has a little room", held+held/serviceShare-limitStep, held+held/commandShare-limitStep)
	keepsRunning.Store(false)
	expect("a command's has more, but not to double", held+held/commandShare-limitStep, 2*held)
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
	earlier := heap{at: time.Now(), allocated: 1 << 30}
	for passed, want := range map[time.Duration]int64{0: busyRoom, time.Second: busyRoom, collectionPace: 100 << 20, time.Hour: restingRoom} {
		now := heap{at: earlier.at.Add(passed), allocated: earlier.allocated + 100<<20}
		if got := now.roomAfter(earlier); got != want {
			t.Errorf("100 MiB in %s leave a room of %d, not %d", passed, got, want)
		}
	}
}
