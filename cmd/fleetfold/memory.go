package main

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/fleetfold/fleetfold/internal/wait"
)

const (
	// garbageRoom is how far a large heap may grow between collections. By default it would double.
	garbageRoom = 128 << 20
	// leastGarbagePercent keeps the collector's share of the work bounded however large the heap is.
	leastGarbagePercent = 20
)

// allowGarbage spares a command that reads much and keeps little from collecting every few megabytes,
// until it calls done. The collector counts the ballast as live, and nothing touches its pages.
func allowGarbage() (done func()) {
	ballast := make([]byte, garbageRoom/2)
	return func() { runtime.KeepAlive(ballast) }
}

// boundGarbage trades some processor time for memory in a process that keeps running, unless GOGC
// says otherwise. It returns when the context ends.
func boundGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	for current := 100; wait.For(ctx, 500*time.Millisecond) == nil; {
		metrics.Read(live)
		// Setting it stops the world, so small differences are let be.
		percent := int(min(max(100*garbageRoom/float64(live[0].Value.Uint64()+1), leastGarbagePercent), 100)) / 5 * 5
		if percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
	}
}
