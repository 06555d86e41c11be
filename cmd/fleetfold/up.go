package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/wait"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/workers"
)

const (
	// restoreTimeout bounds how long a worker that is slow to start holds anything else back.
	restoreTimeout = 8 * time.Second
	// drainTimeout bounds how long a stopping worker goes on with the bridge's last facts.
	drainTimeout = 3 * time.Second
)

func newUp() *cobra.Command {
	flags := bridgeFlags{allHubs: true, site: httpFlags{live: new(workers.Live)}}
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Record a hub, decide on it and serve the page, in one process",
		Long: `Run a bridge and a worker for one hub, and serve the page, until interrupted. Other commands given the same --data use its store
while it runs, and subscribers connect to the NATS address that "fleetfold status" shows, or to --nats-listen.`,
		Example: `  fleetfold up
  fleetfold up --kubeconfig hub.yaml --context prod --nats-listen 127.0.0.1:4222 --nats-subscribe-only
  fleetfold up --archive-to s3://audit/fleet --keep 30d`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(ctx context.Context, bridge *k8sbridge.Bridge, hub *eventlog.Hub, logger *slog.Logger) error {
				return runBoth(ctx, bridge, hub, workers.Options{Isolate: true, Live: flags.site.live, Logger: logger})
			})
		},
	}
	flags.add(cmd)
	flags.site.addPage(cmd)
	flags.signing.addRunning(cmd)
	flags.sealing.add(cmd)
	flags.notifying.add(cmd)
	return cmd
}

// runBoth stops the worker after the bridge, so that a clean stop leaves no fact undecided.
func runBoth(ctx context.Context, bridge *k8sbridge.Bridge, hub *eventlog.Hub, options workers.Options) error {
	group, bridgeCtx := errgroup.WithContext(ctx)
	workerCtx, stopWorker := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorker()
	group.Go(func() error {
		defer stopWorker()
		return workers.Run(workerCtx, hub, options)
	})
	group.Go(func() error {
		defer stopWorker()
		// A listing takes all the processor time that it can get, and the page has nothing to show until then.
		awaitRestore(bridgeCtx, options.Live)
		err := bridge.Run(bridgeCtx, hub)
		awaitDecisions(workerCtx, hub)
		return err
	})
	return group.Wait()
}

// awaitDecisions gives up on any error, since the next start decides on whatever is left.
func awaitDecisions(ctx context.Context, hub *eventlog.Hub) {
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	log, err := hub.Log(ctx)
	if err != nil {
		return
	}
	_ = wait.Until(ctx, 20*time.Millisecond, func() bool {
		lag, err := replay.Lag(ctx, log)
		return err != nil || lag == 0
	})
}

// awaitRestore waits until the process's worker, if it has one, has a state or is not about to have one.
func awaitRestore(ctx context.Context, live *workers.Live) {
	if live != nil {
		ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
		defer cancel()
		live.View(ctx, 0)
	}
}

// awaitStart holds other readers back until the worker has a state and the bridge is recording. The server locks a stream
// while it looks through it for one of them, which on a large fleet would lengthen the gap by seconds.
func (s *service) awaitStart(ctx context.Context) {
	awaitRestore(ctx, s.live)
	if s.bridgeReady == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, restoreTimeout)
	defer cancel()
	_ = wait.Until(ctx, 50*time.Millisecond, func() bool {
		var head events.Position
		if log, err := s.hub.Log(ctx); err == nil {
			head, _ = log.Head(ctx)
		}
		return s.bridgeReady() == nil || head.Time.After(s.opened)
	})
}
