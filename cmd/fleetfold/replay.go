package main

import (
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/replay"
)

func newReplay() *cobra.Command {
	var (
		flags readFlags
		at    replay.Point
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
			return flags.withLog(cmd, func(log *eventlog.Log) error {
				options, done := foldOptions(cmd)
				options.FromStart = true
				fold, err := replay.FoldAt(cmd.Context(), log, at, options)
				done()
				if err != nil {
					return err
				}
				if fold.Position().Sequence == 0 {
					note(cmd, "Nothing had been recorded by %s.", at)
				}
				return printResult(cmd, fold.View().Result(), flags.output)
			})
		},
	}
	flags.add(cmd)
	pointFlag(cmd, &at, "at", "the point to stop at (default the last fact)")
	return cmd
}
