package main

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

// bridgeFlags say which hub to watch, how, and where to record it. bridge and up each add the site's flags that they take.
type bridgeFlags struct {
	config      k8sbridge.Config
	rules       settingsFlags
	simulate    bool
	destination storeFlags
	site        httpFlags
	logging     logFlags
	signing     signingFlags
	sealing     sealingFlags
	notifying   notifyFlags
	webhook     webhookFlags
	// allHubs makes the site cover the store's other hubs too.
	allHubs bool
}

func (f *bridgeFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.config.Kubeconfig, "kubeconfig", "", "kubeconfig `file` of the hub (default as for kubectl)")
	cmd.Flags().StringVar(&f.config.Context, "context", "", "context in that file (default its current one)")
	cmd.Flags().BoolVar(&f.config.Enforce, "enforce", false, "carry out allowed evictions, for a hub whose own eviction controller is off")
	cmd.Flags().BoolVar(&f.simulate, "simulate", false, "record a small simulated fleet, which differs with --hub, in place of a real hub")
	f.webhook.add(cmd)
	f.rules.add(cmd)
	f.rules.addRecording(cmd)
	f.config.UsageInterval = k8sbridge.DefaultUsageInterval
	usageIntervalFlag(cmd, &f.config.UsageInterval)
	f.destination.addWriting(cmd)
	f.logging.add(cmd)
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

// run opens the store last, so that a bad kubeconfig or address creates nothing.
func (f *bridgeFlags) run(cmd *cobra.Command, record func(context.Context, *k8sbridge.Bridge, *eventlog.Hub, *slog.Logger) error) error {
	logger := f.logging.logger(cmd)
	bridge, err := f.bridge(cmd, logger)
	if err == nil {
		err = cmp.Or(f.sealing.check(cmd), f.signing.load(cmd), f.notifying.load())
	}
	if err != nil {
		return err
	}
	if err := f.webhook.open(cmd); err != nil {
		return err
	}
	defer f.webhook.close()
	s, err := f.site.open(cmd, &f.destination, logger)
	if err != nil {
		return err
	}
	defer s.close()
	s.logOpen(logger)
	s.bridgeReady = bridge.Ready
	if !f.allHubs {
		s.onlyHub = s.hub.Name()
	}
	work := f.signing.during(s, s.hub.Name(), func(ctx context.Context) error { return record(ctx, bridge, s.hub, logger) })
	work = f.notifying.during(s, s.hub.Name(), work)
	return s.serveDuring(cmd.Context(), f.webhook.during(bridge, logger, f.sealing.during(s, s.hub.Name(), &f.signing, work)))
}

func newBridge() *cobra.Command {
	var flags bridgeFlags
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
