package main

import (
	"context"
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"sync/atomic"
)

const (
	// garbageRoom is how far the large heap of a process that keeps running may grow between collections. By default it would double.
	garbageRoom = 128 << 20
	// replayRoom is more, since a replay makes garbage all the time.
	replayRoom = 192 << 20
	// A heap may always grow by one part in garbageShare, so that collecting stays a bounded share of the work.
	garbageShare = 8
	// limitStep is the least change of the memory limit, since setting it stops the world.
	limitStep = 8 << 20
	readRoom  = 64 << 20
	// minHeap is the runtime's least goal, which it scales by GOGC too.
	minHeap = 4 << 20
)

// allowGarbage spares a command that reads much and keeps little from collecting every few megabytes:
// until it calls done, the heap may double and grow by readRoom besides.
func allowGarbage() (done func()) {
	return tuneCollector(func(live, _ int64) { debug.SetGCPercent(int(100 + 100*readRoom/max(live, minHeap))) })
}

// boundGarbage trades some processor time for memory, until done is called. It moves the soft limit
// along with what the process needs: unlike a lower GOGC, that also has free pages given back at once.
func boundGarbage(room int64) (done func()) {
	return tuneCollector(func(live, overhead int64) {
		limit := (live + overhead + max(room, live/garbageShare)) / limitStep * limitStep
		if unbounded.Load() > 0 {
			limit = math.MaxInt64
		}
		if limit != debug.SetMemoryLimit(-1) {
			debug.SetMemoryLimit(limit)
		}
	})
}

// unbounded counts the jobs that have lifted that bound.
var unbounded atomic.Int32

// liftBound is for a seal, whose purge goes back to the embedded server's blocks for each key. Under the bound
// that took many times as long.
func liftBound() (done func()) {
	unbounded.Add(1)
	return func() { unbounded.Add(-1) }
}

// tuneCollector calls adjust after each collection until done is called, unless the user has tuned it.
func tuneCollector(adjust func(live, overhead int64)) (done func()) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return func() {}
	}
	ctx, stop := context.WithCancel(context.Background())
	var tuning sync.WaitGroup
	tuning.Go(func() {
		defer debug.SetGCPercent(100)
		defer debug.SetMemoryLimit(math.MaxInt64)
		for awaitCollection(ctx) {
			adjust(memoryInUse())
		}
	})
	return func() { stop(); tuning.Wait() }
}

// awaitCollection reports false if the context ends first.
func awaitCollection(ctx context.Context) bool {
	collected := make(chan struct{})
	// An object this large shares its slot with no other, so the next collection frees it.
	runtime.AddCleanup(new([64]byte), func(c chan struct{}) { close(c) }, collected)
	select {
	case <-collected:
		return true
	case <-ctx.Done():
		return false
	}
}

// memoryInUse returns what the last collection left, and what the runtime holds besides objects and free pages.
func memoryInUse() (live, overhead int64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/total:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"},
		{Name: "/memory/classes/heap/free:bytes"},
		{Name: "/memory/classes/heap/released:bytes"},
	}
	metrics.Read(samples)
	size := func(i int) int64 { return int64(samples[i].Value.Uint64()) } //nolint:gosec // No heap is that large.
	return size(0), size(1) - size(2) - size(3) - size(4)
}
