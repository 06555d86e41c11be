package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/replay"
)

func newHistory() *cobra.Command {
	var (
		what       target
		source     storeFlags
		query      replay.Query
		cluster    string
		eventNames []string
		output     format
	)
	cmd := &cobra.Command{
		Use:   "history [KIND [NAME]]",
		Short: "List past decisions",
		Long:  "List the stored decisions, oldest first. With -o json, each is a structured CloudEvent on a line of its own.\n\n" + targetHelp,
		Example: `  fleetfold history placements storefront
  fleetfold history policies --cluster west-2 --state NonCompliant --from 7d
  fleetfold history warnings --event added -o json`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			query.Filter, query.ClusterScoped = what.filter, what.clusterScoped
			query.Cluster = cluster
			for _, name := range eventNames {
				event := events.KeyEvent(name)
				if !slices.Contains([]events.KeyEvent{events.KeyAdded, events.KeyChanged, events.KeyRemoved}, event) {
					return usagef("--event takes added, changed or removed, not %q", name)
				}
				query.Events = append(query.Events, event)
			}
			defer allowGarbage()()
			return source.withLog(cmd, func(log *eventlog.Log) error { return printHistory(cmd, log, query, output) })
		},
	}
	what.bind(cmd)
	source.add(cmd)
	pointFlag(cmd, &query.From, "from", "the first point to include")
	pointFlag(cmd, &query.To, "to", "the last point to include")
	cmd.Flags().StringVar(&cluster, "cluster", "", "only decisions about this cluster")
	cmd.Flags().StringSliceVar(&query.States, "state", nil, "only decisions with one of these new states")
	cmd.Flags().StringSliceVar(&eventNames, "event", nil, "only keys that were added, changed or removed")
	output.addFlag(cmd)
	return cmd
}

func printHistory(cmd *cobra.Command, log *eventlog.Log, query replay.Query, output format) error {
	w := bufio.NewWriter(cmd.OutOrStdout())
	defer w.Flush()
	write, found := output.decisionWriter(w), false
	for entry, err := range replay.History(cmd.Context(), log.Hub(), query) {
		if err == nil {
			found, err = true, write(entry.Decision, entry.Change)
		}
		if err != nil {
			return err
		}
	}
	if !found {
		note(cmd, "No stored decision matches.")
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if pruning, err := log.Pruning(cmd.Context()); err == nil && pruning.Fact > 0 && query.From.IsHead() {
		note(cmd, "Up to fact %d the store has only each key's last decision. The others are in the archive %s.", pruning.Through.Sequence, pruning.Archive)
	}
	return noteIdleWorker(cmd, log)
}

// noteIdleWorker keeps a history that nobody is bringing up to date from passing for a complete one.
func noteIdleWorker(cmd *cobra.Command, log *eventlog.Log) error {
	lag, err := replay.Lag(cmd.Context(), log)
	if lag == 0 || err != nil {
		return err
	}
	worker, err := log.Hub().Holder(cmd.Context(), eventlog.RoleWorker)
	if worker == nil && err == nil {
		note(cmd, `No worker is running, and the last %d facts may lack their decisions: run "fleetfold worker --once".`, lag)
	}
	return err
}

func (f format) decisionWriter(w io.Writer) func(events.Decision, events.Change) error {
	if f == formatTable {
		return (&render.Feed{W: w}).Write
	}
	return func(decision events.Decision, _ events.Change) error {
		event, err := decision.Structured()
		switch {
		case err != nil:
			return err
		case f == formatJSON:
			return render.JSONLine(w, event)
		}
		fmt.Fprintln(w, "---")
		return render.YAML(w, jsontext.Value(event))
	}
}
