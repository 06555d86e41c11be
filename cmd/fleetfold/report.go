package main

import (
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

const (
	formatCSV   format = "csv"
	formatHTML  format = "html"
	formatOSCAL format = "oscal"
)

var sheetWriters = map[format]func(render.Sheet, io.Writer) error{
	formatTable: render.Sheet.Table, formatCSV: render.Sheet.CSV, formatHTML: render.Sheet.HTML,
}

func newReport() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Add up compliance, evictions or rollouts over a range of time",
		Example: `  fleetfold report compliance --from 30d
  fleetfold report compliance --all-hubs --from 30d -o csv
  fleetfold report rollouts -o html > rollouts.html`,
	}
	cmd.AddCommand(newComplianceReport(), reportCommand(&cobra.Command{
		Use:     "evictions",
		Short:   "List each eviction's verdict and outcome",
		Long:    "List the eviction requests that were decided in a range, deleted ones too, with what had become of them by its end.",
		Example: "  fleetfold report evictions --from 7d --cluster west-1 -o csv",
	}, reportKind[report.EvictionReport]{build: report.Evictions, layOut: render.EvictionSheet, reads: events.ProjectionEviction}), reportCommand(&cobra.Command{
		Use:     "rollouts",
		Short:   "List each rollout's duration, stalls and slowest clusters",
		Long:    "List the rollouts that were under way in a range. Each is measured from its own start, even if that is earlier.",
		Example: "  fleetfold report rollouts --from 7d -o html > rollouts.html",
	}, reportKind[report.RolloutReport]{build: report.Rollouts, layOut: render.RolloutSheet, reads: events.ProjectionPlacement}), reportCommand(&cobra.Command{
		Use:     "works",
		Short:   "List the same of the rollouts of OCM's ManifestWorks",
		Long:    "List the rollouts of works that were under way in a range, as \"report rollouts\" does those of placements.",
		Example: "  fleetfold report works --from 7d",
	}, reportKind[report.RolloutReport]{build: report.WorkRollouts, layOut: render.RolloutSheet, reads: events.ProjectionWorks}))
	return cmd
}

func newComplianceReport() *cobra.Command {
	var (
		options report.ComplianceOptions
		policy  string
	)
	cmd := reportCommand(&cobra.Command{
		Use:   "compliance",
		Short: "Show how long each policy was in each state on each cluster",
		Long: `Show, for each policy and cluster, the exact time in each state, the number of transitions and the last violation.
Time in which the hub was not observed, the cluster was unreachable or the policy was disabled is shown as
such, and never counts as compliant. A row's times add up to its span.`,
		Example: `  fleetfold report compliance --from 2030-01-01 --to 2030-02-01 -o html > january.html
  fleetfold report compliance --from 7d --standard "NIST SP 800-53" --control AU-2 -o csv
  fleetfold report compliance --from 30d --episodes --provenance -o csv
  fleetfold report compliance --from 30d -o oscal > assessment-results.json`,
	}, reportKind[report.ComplianceReport]{
		build: func(ctx context.Context, log *eventlog.Log, common report.Options) (report.ComplianceReport, error) {
			// Several hubs' reports are built at once.
			own := options
			own.Options, own.Policy.Name = common, policy
			if namespace, name, qualified := strings.Cut(policy, "/"); qualified {
				own.Policy = events.NamespacedName{Namespace: namespace, Name: name}
			}
			return report.Compliance(ctx, log, own)
		},
		layOut: func(r report.ComplianceReport) render.Sheet { return render.ComplianceOrEpisodes(r, options.Episodes) },
		oscal:  render.OSCAL,
		reads:  events.ProjectionCompliance,
	})
	annotationFlags(cmd, &options)
	checkedFlag(cmd, &policy, "policy", "name", "only this policy, as NAMESPACE/NAME or as a NAME in any namespace", func(name string) error {
		if name == "" || strings.HasPrefix(name, "/") || strings.HasSuffix(name, "/") {
			return errors.New("give NAMESPACE/NAME or NAME")
		}
		return nil
	})
	cmd.Flags().BoolVar(&options.Episodes, "episodes", false, "list each time that a policy was NonCompliant on a cluster")
	return cmd
}

func annotationFlags(cmd *cobra.Command, options *report.ComplianceOptions) {
	cmd.Flags().StringSliceVar(&options.Standards, "standard", nil, "only policies of one of these standards, each in full or by its first words")
	cmd.Flags().StringSliceVar(&options.Categories, "category", nil, "only policies of one of these categories")
	cmd.Flags().StringSliceVar(&options.Controls, "control", nil, "only policies of one of these controls")
}

func rangeFlags(cmd *cobra.Command, options *report.Options) {
	pointFlag(cmd, &options.From, "from", "the start of the range (default the oldest fact)")
	pointFlag(cmd, &options.To, "to", "the end of the range (default the newest fact)")
	cmd.Flags().StringSliceVar(&options.Clusters, "cluster", nil, "only these clusters")
}

// A reportKind says how a report is made and written. Only compliance has oscal.
type reportKind[R any] struct {
	build  func(context.Context, *eventlog.Log, report.Options) (R, error)
	layOut func(R) render.Sheet
	oscal  func(io.Writer, R) error
	reads  events.Projection
}

// reportTimeout is how long a report waits for a running worker.
const reportTimeout = 5 * time.Second

// reportCommand gives a command the flags that all reports have, and makes it print one.
func reportCommand[R any](cmd *cobra.Command, kind reportKind[R]) *cobra.Command {
	var (
		flags      hubsFlags
		options    report.Options
		provenance bool
	)
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if flags.all {
			return flags.withAllHubs(cmd, func(a allHubs) error { return kind.printOfAllHubs(a, options, provenance, flags.output) })
		}
		return flags.withPast(cmd, pastQuestion{timeout: reportTimeout, answer: func(ctx context.Context, past *query.Past) error {
			result, err := kind.build(ctx, past.Log, options)
			switch {
			case errors.Is(err, replay.ErrBadRange):
				return usageError{err}
			case err != nil:
				return err
			case flags.output == formatOSCAL:
				return kind.oscal(cmd.OutOrStdout(), result)
			}
			return flags.output.print(cmd, result, func() error {
				sheet := kind.layOut(result)
				sheet.Provenance = provenance
				return sheetWriters[flags.output](sheet, cmd.OutOrStdout())
			})
		}})
	}
	formats := []format{formatCSV, formatHTML}
	if kind.oscal != nil {
		formats = append(formats, formatOSCAL)
	}
	flags.add(cmd, formats...)
	rangeFlags(cmd, &options)
	cmd.Flags().BoolVar(&provenance, "provenance", false, "name the hub, the range, the log's head and each unobserved span, in a table and in CSV too")
	return cmd
}
