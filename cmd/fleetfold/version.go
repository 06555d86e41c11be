package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector"
)

// version is set by the linker in a release's build.
var version string

type versionInfo struct {
	Version       string                    `json:"version"`
	Go            string                    `json:"go"`
	LogFormat     int                       `json:"logFormat"`
	RulesVersions map[events.Projection]int `json:"rulesVersions"`
}

func newVersion() *cobra.Command {
	var output format
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Show the versions of the program, the log's format and the rules",
		Example: "  fleetfold version -o json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			info := versionInfo{Version: version, Go: runtime.Version(), LogFormat: events.Format, RulesVersions: map[events.Projection]int{}}
			if build, ok := debug.ReadBuildInfo(); ok && version == "" {
				info.Version = build.Main.Version
			}
			rules := ""
			for _, projection := range events.Projections() {
				info.RulesVersions[projection] = projector.RulesVersion(projection)
				rules += fmt.Sprintf(" %s=%d", projection, info.RulesVersions[projection])
			}
			return output.printText(cmd, info, fmt.Sprintf("fleetfold %s (%s)\nlog format: %d\nrules versions:%s", info.Version, info.Go, info.LogFormat, rules))
		},
	}
	output.addFlag(cmd)
	return cmd
}
