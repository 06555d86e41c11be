package main

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/replay"
)

type storeStatus struct {
	// NATS is where subscribers connect. It is empty if no other process is serving the data folder.
	NATS string             `json:"nats,omitempty"`
	Hubs []replay.HubStatus `json:"hubs"`
}

func newStatus() *cobra.Command {
	var (
		source storeFlags
		output format
	)
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the hubs, their lag, coverage and size",
		Long:  "Show every hub in the store. For a single hub, or the one that --hub names, add its projections and its coverage of each kind.",
		Example: `  fleetfold status
  fleetfold status --nats nats://127.0.0.1:4222 --hub prod -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			s, err := source.open(cmd, warnings(cmd))
			if err != nil {
				return err
			}
			defer s.close()
			status, err := readStatus(cmd, s)
			if err != nil {
				return err
			}
			return output.print(cmd, status, func() error { return status.print(cmd) })
		},
	}
	source.add(cmd)
	output.addFlag(cmd)
	return cmd
}

func readStatus(cmd *cobra.Command, s *store) (status storeStatus, err error) {
	if s.folder == nil || !s.folder.Serving() {
		status.NATS = s.url()
	}
	names := []string{s.hub.Name()}
	if !cmd.Flags().Changed("hub") {
		if names, err = s.Hubs(cmd.Context()); err != nil {
			return status, err
		}
	}
	for _, name := range names {
		hub, err := s.Hub(name)
		if err != nil {
			return status, err
		}
		log, err := s.log(cmd, hub)
		if err != nil {
			return status, err
		}
		hubStatus, err := replay.Status(cmd.Context(), log)
		if err != nil {
			return status, fmt.Errorf("hub %q: %w", name, err)
		}
		status.Hubs = append(status.Hubs, hubStatus)
	}
	return status, nil
}

func (s storeStatus) print(cmd *cobra.Command) error {
	w := cmd.OutOrStdout()
	if s.NATS != "" {
		fmt.Fprintf(w, "NATS: %s\n\n", render.Text(s.NATS))
	}
	if len(s.Hubs) == 0 {
		note(cmd, "Nothing has been recorded.")
		return nil
	}
	table := render.NewTable(w, "HUB", "FACTS", "SIZE", "LAST FACT", "LAG", "SNAPSHOTS", "BRIDGE", "WORKER")
	for _, hub := range s.Hubs {
		table.Row(hub.Hub, hub.Head.Sequence, size(hub.Facts), render.Time(hub.Head.Time), hub.Lag, hub.Snapshots, holder(hub.Bridge), holder(hub.Worker))
	}
	if err := table.Flush(); err != nil || len(s.Hubs) > 1 {
		return err
	}
	if err := printProjections(w, s.Hubs[0].Projections); err != nil {
		return err
	}
	return printCoverage(w, s.Hubs[0].Coverage)
}

func printProjections(w io.Writer, projections []replay.ProjectionStatus) error {
	fmt.Fprintln(w)
	table := render.NewTable(w, "PROJECTION", "DECISIONS", "SIZE", "EPOCH", "STATE")
	for _, p := range projections {
		state := ""
		if p.Freshness != nil {
			state = strings.TrimSpace(p.Freshness.State() + " since " + render.Time(p.Freshness.Since) + ". " + p.Freshness.Detail())
		}
		table.Row(p.Projection, p.Decisions.Events, size(p.Decisions), p.Epoch, state)
	}
	return table.Flush()
}

func printCoverage(w io.Writer, coverage []events.KindStatus) error {
	fmt.Fprintln(w)
	table, absent := render.NewTable(w, "KIND", "VERSION", "COVERAGE", "CONFIRMED", "REASON"), 0
	for _, kind := range coverage {
		if kind.State == events.Absent {
			absent++
		} else {
			table.Row(kind.Kind, kind.Version, kind.State, render.Time(kind.Confirmed), kind.Reason)
		}
	}
	err := table.Flush()
	if absent > 0 {
		fmt.Fprintf(w, "Kinds that the hub does not serve: %d.\n", absent)
	}
	return err
}

func size(s eventlog.Size) string {
	// A cap matters once it is within sight.
	if limit := uint64(s.MaxBytes); limit > 0 && s.Bytes > limit/2 { //nolint:gosec // A cap is not negative.
		return render.Bytes(s.Bytes) + " of " + render.Bytes(limit)
	}
	return render.Bytes(s.Bytes)
}

func holder(h *eventlog.Holder) string {
	if h == nil {
		return "none"
	}
	return h.String()
}
