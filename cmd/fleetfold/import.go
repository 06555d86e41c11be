package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

func newImport() *cobra.Command {
	var (
		destination storeFlags
		rules       settingsFlags
		options     = k8sbridge.ImportOptions{UsageInterval: k8sbridge.DefaultUsageInterval}
		output      format
		audit       bool
	)
	cmd := &cobra.Command{
		Use:   "import FILE...",
		Short: "Append dumps, watch recordings or audit logs to a log, or restore an archive",
		Long: `Append what the files show to a hub's log, then bring its decisions up to date. All input is checked
first, so invalid input appends nothing. Run the same command again to finish an import that was interrupted.
Settings that are not given stay as the log has them.

--complete deletes what a dump lacks, so it refuses one that cannot be whole or is older than the log, and one that
lacks a kind altogether unless --emptied names it. "fleetfold eval --help" shows how to dump every kind.

An archive that "export" or "prune" wrote is restored as it is, on its own and into an empty hub.

With --audit, each FILE holds Kubernetes audit events as JSON. Import the hub's changes first.

` + filesHelp,
		Example: `  fleetfold import watch.jsonl
  fleetfold import --audit audit.log audit-2030-01-31.log.gz
  fleetfold import --hub prod --complete dump.yaml
  fleetfold import --complete --emptied all --at 14:02 dump.yaml`,
		Args: needsFiles,
		RunE: func(cmd *cobra.Command, files []string) error {
			if audit {
				return importAudit(cmd, &destination, files, output)
			}
			if _, err := rules.settings(cmd); err != nil {
				return err
			}
			if typed(cmd, "emptied") && !options.Complete {
				return usagef("--emptied needs --complete")
			}
			if time.Until(options.At) > time.Minute {
				note(cmd, "warning: --at %s is in the future, and nothing dated earlier can be added after it.", render.Time(options.At))
			}
			archive, err := findArchive(cmd, files)
			if err != nil {
				return err
			}
			if archive != nil {
				defer archive.Close()
				return importArchive(cmd, &destination, archive, files[0], output)
			}
			input, err := readFiles(cmd, files, false)
			if err != nil {
				return err
			}
			s, err := destination.open(cmd, warnings(cmd))
			if err != nil {
				return err
			}
			defer s.close()
			options.Configure = func(settings *events.Settings) { rules.apply(cmd, settings) }
			result, err := importAndDecide(cmd, s.hub, input, options)
			if err != nil {
				return err
			}
			notePassedOver(cmd, result.PassedOver)
			return output.print(cmd, result, func() error { return describeImport(cmd, s.hub.Name(), result) })
		},
	}
	destination.addWriting(cmd)
	rules.add(cmd)
	rules.addRecording(cmd)
	cmd.Flags().BoolVar(&options.Complete, "complete", false, "the dump holds the whole hub, so an object that it lacks was deleted")
	cmd.Flags().StringSliceVar(&options.Emptied, "emptied", nil, "with --complete, the `kinds` of which the hub really has none left, or all")
	cmd.Flags().BoolVar(&audit, "audit", false, "the files are the hub's audit logs, which say who made the recorded changes")
	timeFlag(cmd, &options.At, "at", "when the dump was taken (default the time that its objects suggest, or now if the log is past that)")
	usageIntervalFlag(cmd, &options.UsageInterval)
	output.addFlag(cmd)
	return cmd
}

func describeImport(cmd *cobra.Command, hub string, result k8sbridge.ImportResult) error {
	if result.Ignored > 0 {
		note(cmd, "Objects of other kinds, passed over without --record-resources: %d.", result.Ignored)
	}
	if unseen := result.Unseen; len(unseen) > 0 {
		note(cmd, "Kinds not seen, in the input or the log: %s. Nothing is concluded from their absence; "+
			"--complete says that a dump holds every kind.", render.Kinds(unseen))
	}
	summary := fmt.Sprintf("Objects read: %d. Facts appended: %d.", result.Objects, result.Facts)
	if result.Repeated {
		summary = "This input was imported already, so nothing was appended."
	} else if result.Resumed {
		summary = "Finished an interrupted import. " + summary
	}
	return say(cmd, "%s Hub %s is at fact %d, %s.", summary, hub, result.Head.Sequence, render.Time(result.Head.Time))
}
