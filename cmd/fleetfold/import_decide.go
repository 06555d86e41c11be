package main

import (
	"context"
	"fmt"
	"sync"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/workers"
)

// longImport is from how many objects on it pays to decide while they are recorded. The wait for such a worker ends up to a second late.
const longImport = 20_000

func importAndDecide(cmd *cobra.Command, hub *eventlog.Hub, input *k8sbridge.Input, options k8sbridge.ImportOptions) (k8sbridge.ImportResult, error) {
	var worker sync.WaitGroup
	ctx, stop := context.WithCancel(cmd.Context())
	defer worker.Wait()
	defer stop()
	meter := progress.Start(cmd.ErrOrStderr(), "Recording objects")
	options.Progress = func(done, total uint64) {
		meter.Set(done, total)
		if done == 1 && total >= longImport {
			// Catching up afterwards meets the same error, and reports it.
			worker.Go(func() { _ = workers.Run(ctx, hub, workers.Options{Isolate: true}) })
		}
	}
	result, err := input.Import(ctx, hub, options)
	meter.Stop()
	if err != nil {
		return result, err
	}
	return result, catchUp(cmd, hub, result.Head.Sequence)
}

func catchUp(cmd *cobra.Command, hub *eventlog.Hub, head uint64) error {
	meter := progress.Start(cmd.ErrOrStderr(), "Deciding on facts")
	defer meter.Stop()
	meter.Set(0, head)
	options := workers.Options{Isolate: true, Logger: warnings(cmd), Progress: func(sequence uint64) { meter.Set(sequence, head) }}
	if err := workers.CatchUp(cmd.Context(), hub, head, options); err != nil {
		return fmt.Errorf("the facts are stored, but not all their decisions: %w", err)
	}
	return nil
}
