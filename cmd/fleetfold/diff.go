package main

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

func newDiff() *cobra.Command {
	var flags readFlags
	cmd := &cobra.Command{
		Use:   "diff P1 P2",
		Short: "Show what changed between two points",
		Long: `Show the net change from the state at one point to that at another, in each projection. "head" is the present.
What came and went between the two is left out: history lists that. Then come the edits that were made on the hub meanwhile.`,
		Example: `  fleetfold diff 2h head
  fleetfold diff 2030-01-30 2030-01-31 -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 2 {
				return errors.New("give two points")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			// The zone is known only by now.
			now := time.Now()
			from, fromErr := parsePoint(cmd, args[0], now)
			to, toErr := parsePoint(cmd, args[1], now)
			if err := cmp.Or(fromErr, toErr); err != nil {
				return usageError{err}
			}
			return flags.withPast(cmd, pastQuestion{answer: func(ctx context.Context, past *query.Past) error {
				options, done := foldOptions(cmd)
				diff, err := replay.DiffPoints(ctx, past.Log, from, to, options)
				done()
				if err != nil {
					return err
				}
				return flags.output.print(cmd, diff, func() error { return render.Diff(cmd.OutOrStdout(), diff) })
			}})
		},
	}
	flags.add(cmd)
	return cmd
}
