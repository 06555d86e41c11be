package main

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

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
	var deciding decidingMeter
	ctx, stop := context.WithCancel(cmd.Context())
	defer worker.Wait()
	defer stop()
	meter := progress.Start(cmd.ErrOrStderr(), "Recording objects")
	options.Progress = func(done, total uint64) {
		meter.Set(done, total)
		if done == 1 && total >= longImport {
			// Catching up afterwards meets the same error, and reports it.
			worker.Go(func() { _ = workers.Run(ctx, hub, workers.Options{Isolate: true, Progress: deciding.set}) })
		}
	}
	result, err := input.Import(ctx, hub, options)
	meter.Stop()
	if err != nil {
		return result, err
	}
	return result, deciding.catchUp(cmd, hub, result.Head.Sequence)
}

func catchUp(cmd *cobra.Command, hub *eventlog.Hub, head uint64) error {
	return new(decidingMeter).catchUp(cmd, hub, head)
}

// A decidingMeter shows how far any worker of this process has got, once a command waits for that.
type decidingMeter struct {
	shown atomic.Pointer[progress.Meter]
	head  uint64
}

func (d *decidingMeter) set(sequence uint64) {
	if meter := d.shown.Load(); meter != nil {
		meter.Set(sequence, d.head)
	}
}

func (d *decidingMeter) catchUp(cmd *cobra.Command, hub *eventlog.Hub, head uint64) error {
	meter := progress.Start(cmd.ErrOrStderr(), "Deciding on facts")
	defer meter.Stop()
	meter.Set(0, head)
	d.head = head
	d.shown.Store(meter)
	if err := workers.CatchUp(cmd.Context(), hub, head, workers.Options{Isolate: true, Logger: warnings(cmd), Progress: d.set}); err != nil {
		return fmt.Errorf("the facts are stored, but not all their decisions: %w", err)
	}
	return nil
}
