package main

import (
	"math"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func TestTheMemoryLimitFollowsTheLiveHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	stop := boundGarbage(busyRoom)
	defer stop()
	const held = 1 << 30
	expect := func(what string, above, below int64) {
		logtest.Eventually(t, what, func() bool {
			runtime.GC()
			limit := debug.SetMemoryLimit(-1)
			return above < limit && limit < below
		})
	}

	bytes := make([]byte, held)
	expect("the limit leaves a large heap room, but not to double", held+held/garbageShare-limitStep, 2*held)
	runtime.KeepAlive(bytes)
	expect("the limit falls with the heap", restingRoom-limitStep, held)

	stop()
	if debug.SetMemoryLimit(-1) != math.MaxInt64 {
		t.Error("the limit outlived its keeper")
	}
}

func TestTheRoomForGarbageFollowsItsPace(t *testing.T) {
	earlier := heap{at: time.Now(), allocated: 1 << 30}
	for passed, want := range map[time.Duration]int64{0: busyRoom, time.Second: busyRoom, collectionPace: 100 << 20, time.Minute: restingRoom} {
		now := heap{at: earlier.at.Add(passed), allocated: earlier.allocated + 100<<20}
		if got := now.roomAfter(earlier, busyRoom); got != want {
			t.Errorf("100 MiB in %s leave a room of %d, not %d", passed, got, want)
		}
	}
}

func TestAReadCommandGivesASmallHeapRoom(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	percent := func() uint64 {
		runtime.GC()
		sample := []metrics.Sample{{Name: "/gc/gogc:percent"}}
		metrics.Read(sample)
		return sample[0].Value.Uint64()
	}
	done := allowGarbage()
	defer done()
	logtest.Eventually(t, "the heap may more than double", func() bool { return percent() > 100 })
	done()
	logtest.Eventually(t, "the default is back", func() bool { return percent() == 100 })
}
