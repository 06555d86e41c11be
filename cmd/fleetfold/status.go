package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/embedded"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay"
)

type storeStatus struct {
	// NATS is where subscribers connect. It is empty if no other process is serving the data folder.
	NATS string `json:"nats,omitempty"`
	// NATSAccess is what a data folder's server lets a client without a password do.
	NATSAccess embedded.Access    `json:"natsAccess,omitempty"`
	Hubs       []replay.HubStatus `json:"hubs"`
	// Unread are the other hubs, whose faults hide none of those.
	Unread []unreadHub `json:"unread,omitempty"`
}

type unreadHub struct {
	Hub     string `json:"hub"`
	Problem string `json:"problem"`
}

func newStatus() *cobra.Command {
	var flags readFlags
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the hubs, their lag, coverage, size and receivers",
		Long: "Show every hub in the store. For a single hub, or the one that --hub names, add its projections, its coverage of each kind, " +
			"and the KubeFleet and Open Cluster Management kinds that it serves and fleetfold does not know.",
		Example: `  fleetfold status
  fleetfold status --nats nats://127.0.0.1:4222 --hub prod -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := flags.open(cmd, warnings(cmd))
			if err != nil {
				return err
			}
			defer s.close()
			status, err := readStatus(cmd, s)
			if err != nil {
				return err
			}
			return cmp.Or(flags.output.print(cmd, status, func() error { return status.print(cmd) }), status.fault())
		},
	}
	flags.add(cmd)
	return cmd
}

func readStatus(cmd *cobra.Command, s *store) (status storeStatus, err error) {
	status.NATS, status.NATSAccess = s.ownerURL()
	names := []string{s.hub.Name()}
	if !cmd.Flags().Changed("hub") {
		if names, err = s.KnownHubs(cmd.Context()); err != nil {
			return status, err
		}
	}
	for _, name := range names {
		hubStatus, err := readHubStatus(cmd, s, name)
		switch {
		case err == nil:
			status.Hubs = append(status.Hubs, hubStatus)
		case len(names) == 1 || cmd.Context().Err() != nil:
			return status, err
		default:
			status.Unread = append(status.Unread, unreadHub{name, err.Error()})
		}
	}
	return status, nil
}

func readHubStatus(cmd *cobra.Command, s *store, name string) (status replay.HubStatus, _ error) {
	hub, err := s.Hub(name)
	if err != nil {
		return status, err
	}
	log, err := s.log(cmd, hub)
	if err != nil {
		return status, err
	}
	if status, err = replay.Status(cmd.Context(), log); err != nil {
		return status, fmt.Errorf("hub %q: %w", name, err)
	}
	return status, nil
}

// fault returns the first of any hub, projection or receiver, or of sealing.
func (s storeStatus) fault() error {
	if len(s.Unread) > 0 {
		return fmt.Errorf("hub %q cannot be read: %s", s.Unread[0].Hub, s.Unread[0].Problem)
	}
	for _, hub := range s.Hubs {
		for _, projection := range hub.Projections {
			if projection.Fault != "" {
				return fmt.Errorf("hub %q, projection %s: %s", hub.Hub, projection.Projection, projection.Fault)
			}
		}
		if hub.SealingFault != nil {
			return fmt.Errorf("hub %q is not being sealed: %s", hub.Hub, hub.SealingFault.Problem)
		}
		for _, receiver := range hub.Receivers {
			if !receiver.FailingSince.IsZero() {
				return fmt.Errorf("hub %q, receiver %q: %s", hub.Hub, receiver.Name, receiver.LastError)
			}
		}
	}
	return nil
}

var accessLines = map[embedded.Access]string{
	embedded.Private:       "The password in this address gives full access to the store, until its server stops.\n",
	embedded.SubscribeOnly: "Any user of this machine can follow decisions there.\n",
	embedded.Unrestricted:  "Any user of this machine can read, change or erase the store there.\n",
}

func (s storeStatus) print(cmd *cobra.Command) error {
	if s.NATS != "" {
		fmt.Fprintf(cmd.OutOrStdout(), "NATS: %s\n%s\n", render.Text(s.NATS), accessLines[s.NATSAccess])
	}
	for _, hub := range s.Unread {
		fmt.Fprintf(cmd.OutOrStdout(), "Hub %s cannot be read: %s.\n\n", hub.Hub, render.Text(hub.Problem))
	}
	if len(s.Hubs)+len(s.Unread) == 0 {
		note(cmd, "Nothing has been recorded.")
	}
	return render.Status(cmd.OutOrStdout(), s.Hubs)
}
