package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

func newEval() *cobra.Command {
	var (
		rules  settingsFlags
		at     time.Time
		output format
	)
	cmd := &cobra.Command{
		Use:   "eval FILE...",
		Short: "Fold files in memory and print the result document",
		Long:  "Fold files in memory and print the result document, with the manifests that each placement selects. Nothing is stored.\n\n" + filesHelp,
		Example: `  kubectl get policies,placementbindings,placements,placementdecisions -A -o yaml | fleetfold eval -
  fleetfold eval --rules fleet-0.14 -o json manifests/`,
		Args: needsFiles,
		RunE: func(cmd *cobra.Command, files []string) error {
			settings, err := rules.settings(cmd)
			if err != nil {
				return err
			}
			settings.RecordResources = true
			input, err := readFiles(cmd, files, true)
			if err != nil {
				return err
			}
			fold := projector.New()
			evaluation, err := input.Evaluate(settings, at, func(fact events.Fact) error {
				parsed, err := projector.Parse(fact)
				if err != nil {
					return err
				}
				fold.Apply(parsed)
				return cmd.Context().Err()
			})
			if err != nil {
				return err
			}
			result := fold.View().Result()
			if err := evaluation.AddManifests(&result); err != nil {
				return err
			}
			return printResult(cmd, result, output)
		},
	}
	rules.add(cmd)
	timeFlag(cmd, &at, "at", "what time it is; later events are left out (default the input's newest time)")
	output.addFlag(cmd)
	return cmd
}
