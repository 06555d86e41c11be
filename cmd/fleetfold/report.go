package main

import (
	"bufio"
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

const (
	formatCSV  format = "csv"
	formatHTML format = "html"
)

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Add up compliance, evictions or rollouts over a range of time",
		Example: `  fleetfold report compliance --from 30d
  fleetfold report rollouts -o html > rollouts.html`,
	}
	cmd.AddCommand(newComplianceReport(), reportCommand(&cobra.Command{
		Use:     "evictions",
		Short:   "List each eviction's verdict and outcome",
		Long:    "List the eviction requests that were decided in a range, deleted ones too, with what had become of them by its end.",
		Example: "  fleetfold report evictions --from 7d --cluster west-1 -o csv",
	}, report.Evictions, render.EvictionSheet), reportCommand(&cobra.Command{
		Use:     "rollouts",
		Short:   "List each rollout's duration, stalls and slowest clusters",
		Long:    "List the rollouts that were under way in a range. Each is measured from its own start, even if that is earlier.",
		Example: "  fleetfold report rollouts --from 7d -o html > rollouts.html",
	}, report.Rollouts, render.RolloutSheet))
	return cmd
}

func newComplianceReport() *cobra.Command {
	var options report.ComplianceOptions
	cmd := reportCommand(&cobra.Command{
		Use:   "compliance",
		Short: "Show how long each policy was in each state on each cluster",
		Long: `Show, for each policy and cluster, the exact time in each state, the number of transitions and the last violation.
Time in which the hub was not observed is shown as such, and never counts as compliant.`,
		Example: `  fleetfold report compliance --from 2030-01-01 --to 2030-02-01 -o html > january.html
  fleetfold report compliance --from 7d --standard "NIST SP 800-53" --control AU-2 -o csv`,
	}, func(ctx context.Context, log *eventlog.Log, common report.Options) (report.ComplianceReport, error) {
		options.Options = common
		return report.Compliance(ctx, log, options)
	}, render.ComplianceSheet)
	cmd.Flags().StringSliceVar(&options.Standards, "standard", nil, "only policies of one of these standards, each in full or by its first words")
	cmd.Flags().StringSliceVar(&options.Categories, "category", nil, "only policies of one of these categories")
	cmd.Flags().StringSliceVar(&options.Controls, "control", nil, "only policies of one of these controls")
	return cmd
}

// reportCommand gives a command the flags that all reports have, and makes it print one.
func reportCommand[R any](
	cmd *cobra.Command, build func(context.Context, *eventlog.Log, report.Options) (R, error), layOut func(R) render.Sheet,
) *cobra.Command {
	var (
		source  storeFlags
		options report.Options
		output  format
	)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return source.withLog(cmd, func(log *eventlog.Log) error {
			result, err := build(cmd.Context(), log, options)
			if errors.Is(err, replay.ErrBadRange) {
				return usageError{err}
			}
			if err != nil {
				return err
			}
			return output.print(cmd, result, func() error { return printSheet(cmd, layOut(result), output) })
		})
	}
	source.add(cmd)
	pointFlag(cmd, &options.From, "from", "the start of the range (default the oldest fact)")
	pointFlag(cmd, &options.To, "to", "the end of the range (default the newest fact)")
	cmd.Flags().StringSliceVar(&options.Clusters, "cluster", nil, "only these clusters")
	output.addFlag(cmd, formatCSV, formatHTML)
	return cmd
}

func printSheet(cmd *cobra.Command, sheet render.Sheet, output format) error {
	write := sheet.Table
	switch output {
	case formatCSV:
		write = sheet.CSV
	case formatHTML:
		write = sheet.HTML
	}
	w := bufio.NewWriter(cmd.OutOrStdout())
	if err := write(w); err != nil {
		return err
	}
	return w.Flush()
}
