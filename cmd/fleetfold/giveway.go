package main

import (
	"context"
	"time"

	"github.com/fleetfold/fleetfold/internal/wait"
	"github.com/fleetfold/fleetfold/workers"
)

// restorePatience bounds how long a worker that is slow to start holds anything else back.
const restorePatience = 8 * time.Second

// awaitRestore waits until the process's worker, if it has one, has a state or is not about to have one.
func awaitRestore(ctx context.Context, live *workers.Live) {
	if live == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, restorePatience)
	defer cancel()
	live.View(ctx, 0)
}

// giveWay holds reading in the background back while the worker restores its state, and as long
// again for the first answers. On a small hub that is no time at all.
func giveWay(ctx context.Context, live *workers.Live) {
	began := time.Now()
	awaitRestore(ctx, live)
	_ = wait.For(ctx, time.Since(began)) // What follows ends with the context too.
}
