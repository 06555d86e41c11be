package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func newRoot(begin func()) *cobra.Command {
	var zone *time.Location
	root := &cobra.Command{
		Use:   "fleetfold",
		Short: "Record a Kubernetes fleet's hub, publish decisions about it, and rebuild any past state",
		Long: `fleetfold records a KubeFleet or Open Cluster Management hub's changes as facts, folds them into
decisions that any service can subscribe to, and rebuilds any past state.

A point P is a fact sequence (1042), a time (14:02, "2030-01-31 12:00", 2030-01-31T12:00:00Z), a date (its first
instant) or an age (2h, 3d, 1w). Times without a zone are in that of --tz.
Each flag has a variable: --nats-listen is FLEETFOLD_NATS_LISTEN.
Exit status: 0 success, 1 failure, 2 bad usage, 3 a check whose answer is no, 4 an answer of --all-hubs that is partial.`,
		Example: `  fleetfold demo
  fleetfold up --kubeconfig hub.yaml
  fleetfold get placements --at 2h`,
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			if err := applyEnvironment(cmd.Flags()); err != nil {
				return err
			}
			if err := cmd.ValidateRequiredFlags(); err != nil {
				return err
			}
			if err := applyZone(cmd, zone); err != nil {
				return err
			}
			begin()
			return nil
		},
	}
	zoneFlag(root, &zone)
	addGroup(root, "Record", newDemo(), newUp(), newBridge(), newWorker(), newImport())
	addGroup(root, "Look", newGet(), newWatch(), newHistory(), newReplay(), newEval(), newStatus(), newServe())
	addGroup(root, "Ask", newExplain(), newDiff(), newWhatIf(), newReport())
	addGroup(root, "Tell", newNotify())
	addGroup(root, "Keep", newVerify(), newExport(), newSeal(), newPrune(), newRepair())
	addGroup(root, "Prove", newKeygen(), newCheckpoint(), newEvidence())
	root.AddCommand(newProbe(), newVersion())
	refuseUnknownCommands(root)
	return root
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
	for _, cmd := range commands {
		cmd.GroupID = title
		root.AddCommand(cmd)
	}
}

// refuseUnknownCommands makes a mistyped subcommand a usage error at every level, on one line.
func refuseUnknownCommands(cmd *cobra.Command) {
	if !cmd.HasSubCommands() {
		return
	}
	cmd.SuggestionsMinimumDistance = 2
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) == 0 {
			return nil
		}
		if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
			return fmt.Errorf("%q is not a command: did you mean %s?", args[0], strings.Join(near, " or "))
		}
		return fmt.Errorf("%q is not a command", args[0])
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	for _, sub := range cmd.Commands() {
		refuseUnknownCommands(sub)
	}
}

// fromEnvironment marks a flag that a variable set, so that one on the command line can overrule it.
const fromEnvironment = "from-environment"

func variableOf(flag string) string {
	return "FLEETFOLD_" + strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
}

func applyEnvironment(flags *pflag.FlagSet) (err error) {
	flags.VisitAll(func(flag *pflag.Flag) {
		variable := variableOf(flag.Name)
		value := os.Getenv(variable)
		if flag.Changed || value == "" || err != nil {
			return
		}
		if err = flags.Set(flag.Name, value); err != nil {
			err = fmt.Errorf("%s: %w", variable, err)
		} else {
			err = flags.SetAnnotation(flag.Name, fromEnvironment, []string{variable})
		}
	})
	return err
}

// typed reports whether a flag was given on the command line itself.
func typed(cmd *cobra.Command, name string) bool {
	flag := cmd.Flags().Lookup(name)
	return flag != nil && flag.Changed && flag.Annotations[fromEnvironment] == nil
}
