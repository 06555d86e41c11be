package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/archives"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/archive"
)

func newExport() *cobra.Command {
	var (
		flags   readFlags
		segment string
	)
	cmd := &cobra.Command{
		Use:   "export FILE",
		Short: "Write a hub's facts and decisions to an archive",
		Long: `Write a hub's facts and decisions as JSON Lines of structured CloudEvents, compressed if the name ends in .gz or
.zst. The file appears only once it is whole. "-" is standard output. The store may be running.

"import" restores an archive, and every reading command takes one with --archive. It holds a sealed log's segments too.
With --from-segment it is made from one of those and all before it, and needs no store.`,
		Example: `  fleetfold export prod.jsonl.zst --hub prod
  fleetfold export - | jq -r .type | sort | uniq -c`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return fmt.Errorf("name one file to write, or %q for standard output", "-")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if segment == "" {
				return flags.withLog(cmd, func(log *eventlog.Log) error { return export(cmd, log, args[0], flags.output) })
			}
			if typed(cmd, "data") || typed(cmd, "nats") || typed(cmd, "archive") {
				return usagef("--from-segment is read in place of a store, so give none of --data, --nats and --archive with it")
			}
			return exportSegments(cmd, segment, args[0], flags.output)
		},
	}
	flags.add(cmd)
	cmd.Flags().StringVar(&segment, "from-segment", "", "read this segment, a `file or URL`, and those before it in place of a store")
	return cmd
}

func export(cmd *cobra.Command, log *eventlog.Log, path string, output format) error {
	return reportExport(cmd, path, output, func(progress archive.Progress) (archive.Report, error) {
		if path == "-" {
			return archive.Export(cmd.Context(), log, cmd.OutOrStdout(), progress)
		}
		return archive.ExportFile(cmd.Context(), log, path, progress)
	})
}

func exportSegments(cmd *cobra.Command, segment, path string, output format) error {
	from, name, err := archives.OpenFile(segment)
	if err != nil {
		return usagef("--from-segment: %w", err)
	}
	return reportExport(cmd, path, output, func(progress archive.Progress) (archive.Report, error) {
		if path == "-" {
			return archive.ExportSegments(cmd.Context(), from, name, cmd.OutOrStdout(), progress)
		}
		return archive.ExportSegmentsFile(cmd.Context(), from, name, path, progress)
	})
}

func reportExport(cmd *cobra.Command, path string, output format, write func(archive.Progress) (archive.Report, error)) error {
	report, err := withSteps(cmd, write)
	if err != nil {
		return err
	}
	if report.Fault != nil {
		return answerIsNo{fmt.Errorf("the archive is written whole, but the log does not verify: %w", report.Fault)}
	}
	for _, backlog := range report.Undecided {
		note(cmd, "The worker is behind: the archive lacks %d %s decisions, from fact %d on, and says so. An import derives them.",
			backlog.Decisions, backlog.Projection, backlog.FromFact)
	}
	summary := fmt.Sprintf("Exported %d facts and %d decisions, up to fact %d, %s.\nHead hash: %s",
		report.Facts, report.Decisions, report.Head.Sequence, render.Time(report.Head.Time), report.Head.Hash)
	if path == "-" {
		_, err := fmt.Fprintln(cmd.ErrOrStderr(), summary)
		return err
	}
	return output.printText(cmd, report, summary)
}
