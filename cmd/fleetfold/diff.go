package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/replay"
)

func newDiff() *cobra.Command {
	var (
		source   storeFlags
		from, to replay.Point
		output   format
	)
	cmd := &cobra.Command{
		Use:   "diff P1 P2",
		Short: "Show what changed between two points",
		Long: `Show the net change from the state at one point to that at another, in each projection. "head" is the present.
What came and went between the two is left out: history lists that.`,
		Example: `  fleetfold diff 2h head
  fleetfold diff 2030-01-30 2030-01-31 -o json`,
		Args: func(_ *cobra.Command, args []string) (err error) {
			if len(args) != 2 {
				return errors.New("give two points")
			}
			now := time.Now()
			if from, err = replay.ParsePoint(args[0], now); err == nil {
				to, err = replay.ParsePoint(args[1], now)
			}
			return err
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			return source.withLog(cmd, func(log *eventlog.Log) error {
				options, done := foldOptions(cmd)
				diff, err := replay.DiffPoints(cmd.Context(), log, from, to, options)
				if done(); err != nil {
					return err
				}
				return output.print(cmd, diff, func() error { return render.Diff(cmd.OutOrStdout(), diff) })
			})
		},
	}
	source.add(cmd)
	output.addFlag(cmd)
	return cmd
}
