package main

import (
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/projector"
	"github.com/fleetfold/fleetfold/replay"
)

func newReplay() *cobra.Command {
	var (
		source storeFlags
		at     replay.Point
		output format
	)
	cmd := &cobra.Command{
		Use:   "replay",
		Short: "Rebuild the result document from the facts alone",
		Long: `Rebuild the result document by folding every fact up to a point, checking the hash chain on the way.
It uses no snapshot and no stored decision, and writes nothing.`,
		Example: `  fleetfold replay
  fleetfold replay --at 2030-01-31T12:00:00Z -o json`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return source.withLog(cmd, func(log *eventlog.Log) error {
				fold, err := foldAt(cmd, log, at, true, projector.Scope{})
				if err != nil {
					return err
				}
				return printResult(cmd, fold.View().Result(), output)
			})
		},
	}
	source.add(cmd)
	pointFlag(cmd, &at, "at", "the point to stop at (default the last fact)")
	output.addFlag(cmd)
	return cmd
}
