package main

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"time"
)

const (
	// The heap of a process that keeps running may grow between collections by the garbage of collectionPace, but
	// by restingRoom at least and busyRoom at most. By default it would double.
	collectionPace        = 3 * time.Second
	restingRoom, busyRoom = 40 << 20, 160 << 20
	// replayRoom is more, since a replay has no index and no bridge to hold.
	replayRoom = 208 << 20
	// A heap may always grow by one part in garbageShare, so that collecting stays a bounded share of the work.
	garbageShare = 8
	// limitStep is the least change of the memory limit, since setting it stops the world.
	limitStep = 8 << 20
	// After a busy spell, the embedded server lets go of its buffers and indexes over minutes and several
	// collections. So many are then at most settleTime apart.
	settleTime, settleCount = 25 * time.Second, 6
	readRoom                = 64 << 20
	// minHeap is the runtime's least goal, which it scales by GOGC too.
	minHeap = 4 << 20
)

// allowGarbage spares a command that reads much and keeps little from collecting every few megabytes:
// until it calls done, the heap may double and grow by readRoom besides.
func allowGarbage() (done func()) {
	return tuneCollector(func(ctx context.Context) {
		for awaitCollection(ctx, nil) {
			debug.SetGCPercent(int(100 + 100*readRoom/max(readHeap().live, minHeap)))
		}
	})
}

// boundGarbage trades some processor time for memory, until done is called. It moves the soft limit
// along with what the process needs: unlike a lower GOGC, that also has free pages given back at once.
func boundGarbage(most int64) (done func()) {
	return tuneCollector(func(ctx context.Context) {
		var settle <-chan time.Time
		for last, calm := readHeap(), settleCount; awaitCollection(ctx, settle); {
			now := readHeap()
			room := now.roomAfter(last, most)
			limit := (now.live + now.overhead + max(room, now.live/garbageShare)) / limitStep * limitStep
			if limit != debug.SetMemoryLimit(-1) {
				debug.SetMemoryLimit(limit)
			}
			last, calm, settle = now, calm+1, nil
			if room > restingRoom {
				calm = 0
			}
			if calm < settleCount {
				settle = time.After(settleTime)
			}
		}
	})
}

// tuneCollector runs tune until done is called, unless the user has tuned the collector.
func tuneCollector(tune func(context.Context)) (done func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	var tuning sync.WaitGroup
	tuning.Go(func() {
		defer debug.SetGCPercent(100)
		defer debug.SetMemoryLimit(math.MaxInt64)
		tune(ctx)
	})
	return func() { stop(); tuning.Wait() }
}

// awaitCollection starts one itself when that is due. It reports false if the context ends first.
func awaitCollection(ctx context.Context, due <-chan time.Time) bool {
	collected := make(chan struct{})
	// An object this large shares its slot with no other, so the next collection frees it.
	runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, collected)
	select {
	case <-collected:
	case <-due:
		runtime.GC()
	case <-ctx.Done():
		return false
	}
	return true
}

// A heap is the runtime's account at one time.
type heap struct {
	at time.Time
	// live is what the last collection left, and overhead what the runtime holds besides objects and free pages.
	live, overhead int64
	// allocated is the sum since the process began.
	allocated int64
}

func readHeap() heap {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/gc/heap/allocs:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	size := func(i int) int64 { return int64(samples[i].Value.Uint64()) } //nolint:gosec // No heap is that large.
	return heap{at: time.Now(), live: size(0), allocated: size(1), overhead: size(2) - size(3) - size(4) - size(5)}
}

// roomAfter returns the room for garbage that comes as fast as it has since an earlier account.
func (h heap) roomAfter(earlier heap, most int64) int64 {
	share := float64(collectionPace) / float64(max(h.at.Sub(earlier.at), time.Millisecond))
	return min(max(int64(float64(h.allocated-earlier.allocated)*share), restingRoom), most)
}
