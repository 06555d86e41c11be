package main

import (
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

// bridgeFlags say which hub to watch, and how.
type bridgeFlags struct {
	config   k8sbridge.Config
	rules    settingsFlags
	simulate bool
}

func (f *bridgeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.config.Kubeconfig, "kubeconfig", "", "kubeconfig `file` of the hub (default as for kubectl)")
	cmd.Flags().StringVar(&f.config.Context, "context", "", "context in that file (default its current one)")
	cmd.Flags().BoolVar(&f.config.Enforce, "enforce", false, "carry out allowed evictions, for a hub whose own eviction controller is off")
	cmd.Flags().BoolVar(&f.simulate, "simulate", false, "record a small simulated fleet, which differs with --hub, in place of a real hub")
	f.rules.add(cmd)
	f.rules.addRecordResources(cmd)
	f.config.UsageInterval = k8sbridge.DefaultUsageInterval
	usageIntervalFlag(cmd, &f.config.UsageInterval)
}

func usageIntervalFlag(cmd *cobra.Command, target *time.Duration) {
	durationFlag(cmd, target, "usage-interval", "how often to record a cluster's resource usage")
}

func (f *bridgeFlags) bridge(cmd *cobra.Command, logger *slog.Logger) (*k8sbridge.Bridge, error) {
	settings, err := f.rules.settings(cmd)
	if err != nil {
		return nil, err
	}
	f.config.Settings, f.config.Logger = settings, logger
	if f.simulate {
		if f.config.Kubeconfig != "" || f.config.Context != "" || f.config.Enforce || settings.RecordResources {
			return nil, usagef("--simulate goes with none of --kubeconfig, --context, --enforce and --record-resources")
		}
		name := cmd.Flag("hub").Value.String()
		f.config.Simulation = func(since time.Time) func(time.Time) []byte { return sim.NewFleet(name, since).Watch }
	}
	return k8sbridge.New(f.config)
}

// recordingFlags are those that bridge and up share. Each adds the site's flags that it takes.
type recordingFlags struct {
	hub         bridgeFlags
	destination storeFlags
	site        httpFlags
	logging     logFlags
	// allHubs makes the site cover the store's other hubs too.
	allHubs bool
}

func (f *recordingFlags) add(cmd *cobra.Command) {
	f.hub.add(cmd)
	f.destination.addWriting(cmd)
	f.logging.add(cmd)
}

// run opens the store last, so that a bad kubeconfig or address creates nothing.
func (f *recordingFlags) run(cmd *cobra.Command, record func(context.Context, *k8sbridge.Bridge, *eventlog.Hub, *slog.Logger) error) error {
	logger := f.logging.logger(cmd)
	bridge, err := f.hub.bridge(cmd, logger)
	if err != nil {
		return err
	}
	endpoint, err := f.site.listen(cmd.Context(), logger)
	if err != nil {
		return err
	}
	defer endpoint.close()
	s, err := f.destination.open(cmd, logger)
	if err != nil {
		return err
	}
	defer s.close()
	logger.Info("the store is open", "nats", s.url())
	if endpoint.bridgeReady = bridge.Ready; !f.allHubs {
		endpoint.onlyHub = s.hub.Name()
	}
	return endpoint.serveDuring(cmd.Context(), s, func(ctx context.Context) error { return record(ctx, bridge, s.hub, logger) })
}

func newBridge() *cobra.Command {
	var flags recordingFlags
	cmd := &cobra.Command{
		Use:   "bridge",
		Short: "Record a hub's changes as facts",
		Long: `Watch a hub and append its changes to its log, until interrupted. It needs read access alone, unless it enforces.
A second bridge for the same --hub stands by, and takes over when the first is gone.`,
		Example: "  fleetfold bridge --kubeconfig prod.yaml --hub prod --nats nats://127.0.0.1:4222",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return flags.run(cmd, func(ctx context.Context, bridge *k8sbridge.Bridge, hub *eventlog.Hub, _ *slog.Logger) error {
				return bridge.Run(ctx, hub)
			})
		},
	}
	flags.add(cmd)
	flags.site.add(cmd)
	return cmd
}
