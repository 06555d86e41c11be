package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

func newWhatIf() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "whatif",
		Short: "Preview a drain or a manifest, changing nothing",
		Example: `  fleetfold whatif drain west-1
  fleetfold whatif apply budget.yaml`,
	}
	cmd.AddCommand(newDrain(), newApply())
	return cmd
}

// whatIfFlags are those of both previews.
type whatIfFlags struct {
	readFlags
	at replay.Point
}

func (f *whatIfFlags) add(cmd *cobra.Command) {
	f.readFlags.add(cmd)
	pointFlag(cmd, &f.at, "at", "the point to start from (default the present)")
}

func newDrain() *cobra.Command {
	var flags whatIfFlags
	cmd := &cobra.Command{
		Use:   "drain CLUSTER...",
		Short: "Judge the eviction of every placement from some clusters",
		Long: `Judge one eviction for each placement with a binding on the clusters: cluster by cluster as given, and on each by
namespace and name. An allowed eviction counts against those after it. Exit with 3 if any is blocked or invalid.`,
		Example: `  fleetfold whatif drain west-1
  fleetfold whatif drain west-1 west-2 --at 2h -o json`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("name at least one cluster")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, clusters []string) error {
			return flags.withLog(cmd, func(log *eventlog.Log) error {
				options, done := foldOptions(cmd)
				preview, err := whatif.Drain(cmd.Context(), log, clusters, whatif.Options{At: flags.at, Options: options})
				done()
				if err != nil {
					return err
				}
				if err := flags.output.print(cmd, preview, func() error { return render.Drain(cmd.OutOrStdout(), preview) }); err != nil {
					return err
				}
				return drainAnswer(preview)
			})
		},
	}
	flags.add(cmd)
	return cmd
}

func drainAnswer(preview whatif.DrainPreview) error {
	if preview.Drainable {
		return nil
	}
	verdicts := map[events.Verdict]int{}
	for _, eviction := range preview.Evictions {
		verdicts[eviction.Verdict]++
	}
	return answerIsNo{fmt.Errorf("the drain would not finish: %d blocked, %d invalid, %d allowed",
		verdicts[events.Blocked], verdicts[events.Invalid], verdicts[events.Allowed])}
}

func newApply() *cobra.Command {
	var flags whatIfFlags
	cmd := &cobra.Command{
		Use:   "apply FILE...",
		Short: "Show the decisions that some manifests would cause",
		Long: `Show the decisions that would follow at once from "kubectl apply", before any of the hub's controllers reacts.
An existing object keeps its UID, and its status unless the manifest gives one. A changed spec raises its generation.
A FILE holds YAML or JSON manifests. A folder stands for the files in it, and "-" for standard input.`,
		Example: `  fleetfold whatif apply budget.yaml
  kustomize build fleet | fleetfold whatif apply - -o json`,
		Args: needsFiles,
		RunE: func(cmd *cobra.Command, paths []string) error {
			input, err := readFiles(cmd, paths, false)
			if err != nil {
				return err
			}
			return flags.withLog(cmd, func(log *eventlog.Log) error {
				options, done := foldOptions(cmd)
				preview, err := whatif.Apply(cmd.Context(), log, input, whatif.Options{At: flags.at, Options: options})
				done()
				if err != nil {
					return err
				}
				return flags.output.print(cmd, preview, func() error { return render.Apply(cmd.OutOrStdout(), preview) })
			})
		},
	}
	flags.add(cmd)
	return cmd
}
