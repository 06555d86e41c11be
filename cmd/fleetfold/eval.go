package main

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/projector"
)

func newEval() *cobra.Command {
	var (
		rules   settingsFlags
		options k8sbridge.EvaluateOptions
		output  format
	)
	cmd := &cobra.Command{
		Use:   "eval FILE...",
		Short: "Fold files in memory and print the result document",
		Long: `Fold files in memory and print the result document, with the manifests that each placement selects. Nothing is stored.
A kind of which the files hold no object counts as not seen, and nothing is concluded from its absence, unless
--complete says that the dump holds every kind. In the examples, leave out a kind that the hub does not serve.

` + filesHelp,
		Example: dumpExamples() + "  fleetfold eval --rules fleet-0.14 -o json manifests/",
		Args:    needsFiles,
		RunE: func(cmd *cobra.Command, files []string) error {
			settings, err := rules.settings(cmd)
			if err != nil {
				return err
			}
			settings.RecordResources = true
			options.Settings = settings
			input, err := readFiles(cmd, files, true)
			if err != nil {
				return err
			}
			fold := projector.New()
			evaluation, err := input.EvaluateWith(options, func(fact events.Fact) error {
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
			notePassedOver(cmd, evaluation.Omissions.PassedOver)
			result := fold.View().Result()
			if err := evaluation.AddManifests(&result); err != nil {
				return err
			}
			return printResult(cmd, result, output)
		},
	}
	rules.add(cmd)
	cmd.Flags().BoolVar(&options.Complete, "complete", false, "the dump holds every kind, so the hub has none of a kind that it lacks")
	timeFlag(cmd, &options.Now, "at", "what time it is; later events are left out (default the input's own time)")
	output.addFlag(cmd)
	return cmd
}

// dumpExamples gives the commands for a complete dump of each product.
func dumpExamples() (text string) {
	for _, product := range products.All {
		text += "  # " + product.Name + "\n"
		earlier := ""
		for _, d := range product.Kinds {
			if !d.Legacy && !d.Optional {
				text += "  kinds=" + earlier + strings.TrimSuffix(d.Plural+"."+d.Preferred, ".") + "." + d.Kind.Group() + "\n"
				earlier = "$kinds,"
			}
		}
		text += `  kubectl get "$kinds" -A -o yaml > hub.yaml && fleetfold eval --complete hub.yaml` + "\n\n"
	}
	return text
}
