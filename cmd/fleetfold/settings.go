package main

import (
	"regexp"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
)

// settingsFlags are the settings that affect decisions. They are recorded in the log, so the
// commands that only read it do not take them.
type settingsFlags struct {
	given      events.Settings
	stuckAfter time.Duration
}

func (f *settingsFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	choiceFlag(cmd, &f.given.Rules, "rules", "", "whose answers to give", events.KubeFleet03, events.Fleet014)
	f.stuckAfter = events.DefaultSettings().StuckAfter()
	durationFlag(cmd, &f.stuckAfter, "stuck-after", "warn of a rollout that has made no progress for this long")
	flags.StringSliceVar(&f.given.SkippedNamespaces, "skip-namespaces", nil, "namespaces that the hub agent does not propagate")
	flags.StringSliceVar(&f.given.SkippedKinds, "skip-kinds", nil, "kinds that it does not propagate, each GROUP[/VERSION[/KIND]] or v1[/KIND]")
	flags.StringSliceVar(&f.given.AllowedKinds, "allow-kinds", nil, "the only kinds that it propagates, written as for --skip-kinds")
	flags.BoolVar(&f.given.HubRunsWorkloads, "hub-runs-workloads", false, "the hub runs workloads, so PersistentVolumeClaims do not propagate")
}

// addRecording is for a command that writes a log.
func (f *settingsFlags) addRecording(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.given.RecordResources, "record-resources", false,
		"also record the names and labels of all other objects, for resource selection")
	cmd.Flags().BoolVar(&f.given.OmitCandidates, "omit-candidates", false,
		"store no decision for each placement and candidate cluster; commands work those out when asked")
}

// apply changes those settings whose flags were given.
func (f *settingsFlags) apply(cmd *cobra.Command, settings *events.Settings) {
	for name, set := range map[string]func(){
		"rules":              func() { settings.Rules = f.given.Rules },
		"stuck-after":        func() { settings.StuckAfterSeconds = int64(f.stuckAfter / time.Second) },
		"record-resources":   func() { settings.RecordResources = f.given.RecordResources },
		"skip-namespaces":    func() { settings.SkippedNamespaces = f.given.SkippedNamespaces },
		"skip-kinds":         func() { settings.SkippedKinds = f.given.SkippedKinds },
		"allow-kinds":        func() { settings.AllowedKinds = f.given.AllowedKinds },
		"omit-candidates":    func() { settings.OmitCandidates = f.given.OmitCandidates },
		"hub-runs-workloads": func() { settings.HubRunsWorkloads = f.given.HubRunsWorkloads },
	} {
		if cmd.Flags().Changed(name) {
			set()
		}
	}
}

var kindPattern = regexp.MustCompile(`^(v1(/[A-Z]\w*)?|[a-z0-9.-]+(/(v\w+|\*)(/[A-Z]\w*)?)?)$`)

// settings returns the defaults with the given flags applied.
func (f *settingsFlags) settings(cmd *cobra.Command) (events.Settings, error) {
	settings := events.DefaultSettings()
	f.apply(cmd, &settings)
	if len(settings.SkippedKinds) > 0 && len(settings.AllowedKinds) > 0 {
		return settings, usagef("give --skip-kinds or --allow-kinds, not both")
	}
	for _, pattern := range slices.Concat(settings.SkippedKinds, settings.AllowedKinds) {
		if !kindPattern.MatchString(pattern) {
			return settings, usagef("%q does not name kinds: write GROUP, GROUP/VERSION, GROUP/VERSION/KIND, v1 or v1/KIND", pattern)
		}
	}
	return settings, nil
}
