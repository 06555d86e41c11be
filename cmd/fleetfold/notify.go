package main

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/notify"
)

// notifyFlags name the configuration of receivers.
type notifyFlags struct {
	file     string
	notifier *notify.Notifier
}

func (f *notifyFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.file, "notify", "", "configuration `file` of the webhooks and Alertmanagers to notify")
}

// load is for a command that keeps running. It comes before the store is opened, so that a bad file creates nothing.
func (f *notifyFlags) load() error {
	if f.file == "" {
		return nil
	}
	config, err := notify.Load(f.file)
	if err == nil {
		f.notifier, err = notify.New(config)
	}
	return err
}

// during notifies of one hub, or with no name of all, for as long as work runs.
func (f *notifyFlags) during(s *service, hub string, work func(context.Context) error) func(context.Context) error {
	if f.notifier == nil {
		return work
	}
	return s.beside(work, func(ctx context.Context) {
		f.notifier.Run(ctx, notify.Options{Conn: s.conn, Store: s.Store, Hub: hub, Logger: s.logger})
	})
}

// receivers returns those that are named, or else all.
func (f *notifyFlags) receivers(names []string) (*notify.Config, []*notify.Receiver, error) {
	if f.file == "" {
		return nil, nil, usagef("give the configuration, with --notify FILE")
	}
	config, err := notify.Load(f.file)
	if err != nil {
		return nil, nil, err
	}
	if len(names) == 0 {
		return config, config.Receivers, nil
	}
	chosen := make([]*notify.Receiver, len(names))
	for i, name := range names {
		if chosen[i], err = config.Receiver(name); err != nil {
			return nil, nil, usagef("%w", err)
		}
	}
	return config, chosen, nil
}

func newNotify() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notify",
		Short: "Test and preview the notifications that up and worker send with --notify",
		Example: `  fleetfold notify preview --notify notify.yaml --from 7d
  fleetfold notify test --notify notify.yaml
  fleetfold up --notify notify.yaml`,
	}
	cmd.AddCommand(newNotifyTest(), newNotifyPreview(), newNotifyForget())
	return cmd
}

func newNotifyTest() *cobra.Command {
	var flags notifyFlags
	hub := events.DefaultHub
	cmd := &cobra.Command{
		Use:     "test [RECEIVER...]",
		Short:   "Send a test message to some receivers, or to all",
		Long:    "Send each receiver one message, as a notification would be sent. In Alertmanager it is the alert FleetfoldTest, which ends after 5 minutes.",
		Example: "  fleetfold notify test --notify notify.yaml oncall",
		RunE: func(cmd *cobra.Command, names []string) error {
			config, receivers, err := flags.receivers(names)
			failed := 0
			for _, r := range receivers {
				if sendErr := config.Test(cmd.Context(), r, hub); sendErr != nil {
					failed++
					note(cmd, "Not sent to %v.", sendErr)
				} else {
					err = cmp.Or(err, say(cmd, "Receiver %s has taken a test message.", r.Name))
				}
			}
			if failed > 0 {
				return fmt.Errorf("%d of %d receivers did not take the message", failed, len(receivers))
			}
			return err
		},
	}
	flags.add(cmd)
	checkedFlag(cmd, &hub, "hub", "NAME", "the hub that the message names", events.CheckHub)
	return cmd
}

func newNotifyForget() *cobra.Command {
	var source storeFlags
	cmd := &cobra.Command{
		Use:   "forget RECEIVER",
		Short: "Drop a receiver's position, and all that it is still owed",
		Long: `Drop what is stored of a receiver for one hub: its position, its firing episodes and the notifications that wait.
It is sent no recoveries. If it is configured again, it starts from the present state.`,
		Example: "  fleetfold notify forget old-chat --hub prod",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return source.withLog(cmd, func(log *eventlog.Log) error {
				known, err := notify.Forget(cmd.Context(), log.Hub(), args[0])
				if err != nil {
					return err
				}
				if !known {
					return fmt.Errorf(`hub %q has no receiver %q: "fleetfold status" lists them`, log.Hub().Name(), args[0])
				}
				return say(cmd, "Receiver %s of hub %s is forgotten.", args[0], log.Hub().Name())
			})
		},
	}
	source.addStore(cmd)
	return cmd
}
