package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/notify"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

type previewResult struct {
	Hub       string           `json:"hub"`
	Receivers []notify.Preview `json:"receivers"`
}

func newNotifyPreview() *cobra.Command {
	var (
		flags    notifyFlags
		source   readFlags
		from, to replay.Point
	)
	cmd := &cobra.Command{
		Use:   "preview [RECEIVER...]",
		Short: "Show what a configuration would have sent over a past period",
		Long: `Show what some receivers, or all, would have been sent of one hub. It sends nothing, and needs no secret.
Imported history counts as if a bridge had recorded it. Labels are the objects' latest.`,
		Example: `  fleetfold notify preview --notify notify.yaml --from 7d
  fleetfold notify preview --notify notify.yaml oncall --from 2030-01-01 --to 2030-02-01 -o json`,
		RunE: func(cmd *cobra.Command, names []string) error {
			config, receivers, err := flags.receivers(names)
			if err != nil {
				return err
			}
			return source.withPast(cmd, pastQuestion{about: to, answer: func(ctx context.Context, past *query.Past) error {
				result := previewResult{Hub: past.Log.Hub().Name()}
				for _, r := range receivers {
					preview, err := config.Preview(ctx, r, past.Log, from, to)
					if err != nil {
						return err
					}
					result.Receivers = append(result.Receivers, preview)
				}
				return source.output.print(cmd, result, func() error { return result.print(cmd) })
			}})
		},
	}
	flags.add(cmd)
	source.add(cmd)
	pointFlag(cmd, &from, "from", "the period's first point")
	pointFlag(cmd, &to, "to", "its last point")
	return cmd
}

func (r previewResult) print(cmd *cobra.Command) error {
	var rows [][]any
	for _, p := range r.Receivers {
		for _, n := range p.Notifications {
			rows = append(rows, []any{p.Receiver, render.Time(n.Time), n.Status, n.Rule, n.Summary})
		}
	}
	if len(rows) > 0 {
		if err := render.Table(cmd.OutOrStdout(), []string{"RECEIVER", "TIME", "STATUS", "RULE", "SUMMARY"}, rows); err != nil {
			return err
		}
	}
	for _, p := range r.Receivers {
		if len(p.Read) == 0 {
			note(cmd, "No rule of receiver %s is for hub %s.", p.Receiver, r.Hub)
			continue
		}
		note(cmd, "Receiver %s would have been sent %d from %s to %s.", p.Receiver, len(p.Notifications), render.Time(p.From), render.Time(p.To))
		for _, read := range p.Read {
			cause := "its kinds were not observed"
			if read.Projection.Optional() {
				cause += ", or it was dormant"
			}
			if unobserved := read.Unobserved.Duration().Round(time.Second); unobserved > 0 {
				note(cmd, "For %s of that the %s projection decided nothing, since %s.", unobserved, read.Projection, cause)
			}
		}
	}
	return nil
}
