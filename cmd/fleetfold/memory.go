package main

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// Between collections the heap may grow by the garbage of collectionPace, but by restingRoom at least and busyRoom at most.
	collectionPace        = 30 * time.Second
	restingRoom, busyRoom = 24 << 20, 160 << 20
	// For a large heap those bounds are one part in so many, so that collecting stays a bounded share of the work. It must not
	// double, as by default: the blocks that the embedded server has dropped count as live for a collection or two.
	restingShare, busyShare = 16, 3
	// A small heap may double and grow by smallRoom besides.
	smallRoom = 64 << 20
	// minHeap is the runtime's least goal, which it scales by GOGC too.
	minHeap = 4 << 20
	// limitStep is the least change of the memory limit, since setting it stops the world.
	limitStep = 4 << 20
	// After a busy spell, the embedded server lets go of its buffers and indexes over minutes and several
	// collections. So many are then at most settleTime apart.
	settleTime, settleCount = 25 * time.Second, 6
)

// tuneCollector moves the soft memory limit along with what the process needs, until the context ends. Unlike
// a lower GOGC, that also has free pages given back at once. It leaves a collector alone that the user has tuned.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	defer debug.SetGCPercent(100)
	defer debug.SetMemoryLimit(math.MaxInt64)
	var settle <-chan time.Time
	for last, calm := readHeap(), settleCount; awaitCollection(ctx, settle); {
		now := readHeap()
		room := now.roomAfter(last)
		if limit := (now.live + now.overhead + room) / limitStep * limitStep; limit != debug.SetMemoryLimit(-1) {
			debug.SetMemoryLimit(limit)
			debug.SetGCPercent(int(100 + 100*smallRoom/max(now.live, minHeap)))
		}
		last, calm, settle = now, calm+1, nil
		if room >= busyRoom {
			calm = 0
		}
		if calm < settleCount {
			settle = time.After(settleTime)
		}
	}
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
func (h heap) roomAfter(earlier heap) int64 {
	share := float64(collectionPace) / float64(max(h.at.Sub(earlier.at), time.Millisecond))
	paced := int64(float64(h.allocated-earlier.allocated) * share)
	return min(max(paced, restingRoom, h.live/restingShare), max(busyRoom, h.live/busyShare))
}
