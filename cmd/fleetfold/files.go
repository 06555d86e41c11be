package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/progress"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

const filesHelp = `A FILE holds manifests, what "kubectl get -o yaml" or "-o json" prints, or the watch events of
"kubectl get --watch --output-watch-events -o json", each with an optional "time". It may be gzipped.
A folder stands for the YAML and JSON files in it, and "-" for standard input.`

func readFiles(cmd *cobra.Command, paths []string, keepPayloads bool) (*k8sbridge.Input, error) {
	meter := progress.Start(cmd.ErrOrStderr(), "Reading objects")
	defer meter.Stop()
	type outcome struct {
		input *k8sbridge.Input
		err   error
	}
	// Reading standard input cannot be interrupted, so it is left behind instead.
	read := make(chan outcome, 1)
	go func() {
		input, err := k8sbridge.ReadFiles(paths, k8sbridge.ReadOptions{
			Stdin:        cmd.InOrStdin(),
			KeepPayloads: keepPayloads,
			Warn:         func(err *k8sbridge.InputError) { note(cmd, "warning: %v", err) },
			Progress:     func(objects uint64) { meter.Set(objects, 0) },
		})
		read <- outcome{input, err}
	}()
	select {
	case done := <-read:
		return done.input, done.err
	case <-cmd.Context().Done():
		return nil, context.Cause(cmd.Context())
	}
}
