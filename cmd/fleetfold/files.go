package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

const filesHelp = `A FILE holds manifests, what "kubectl get -o yaml" or "-o json" prints, or the watch events of
"kubectl get --watch --output-watch-events -o json", each with an optional "time". It may be gzipped.
A folder stands for the Kubernetes objects in its YAML and JSON files, and "-" for standard input.`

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

// kindsShown keeps the many kinds of a must-gather from burying the answer.
const kindsShown = 10

func notePassedOver(cmd *cobra.Command, passed []k8sbridge.PassedOver) {
	for _, ofKind := range passed[:min(len(passed), kindsShown)] {
		note(cmd, "Passed over %s.", ofKind)
	}
	if len(passed) > kindsShown {
		var rest []events.Kind
		for _, ofKind := range passed[kindsShown:] {
			rest = append(rest, events.Kind(ofKind.Kind))
		}
		note(cmd, "Also passed over: %s.", render.Kinds(rest))
	}
}
