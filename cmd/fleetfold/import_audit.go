package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

func importAudit(cmd *cobra.Command, destination *storeFlags, paths []string, output format) error {
	for _, flag := range []string{
		"complete", "emptied", "at", "usage-interval", "rules", "stuck-after", "record-resources", "omit-candidates",
		"skip-namespaces", "skip-kinds", "allow-kinds", "hub-runs-workloads",
	} {
		if typed(cmd, flag) {
			return usagef("--%s does not go with --audit", flag)
		}
	}
	var log k8sbridge.AuditLog
	for _, path := range paths {
		file, err := openInput(cmd, path)
		if err != nil {
			return err
		}
		if err := errors.Join(log.Add(file), file.Close()); err != nil {
			return fmt.Errorf("%s: %w", inputName(path), err)
		}
	}
	s, err := destination.open(cmd, warnings(cmd))
	if err != nil {
		return err
	}
	defer s.close()
	result, err := log.Import(cmd.Context(), s.hub)
	if err == nil {
		err = catchUp(cmd, s.hub, result.Head.Sequence)
	}
	if err != nil {
		return err
	}
	if result.Later > 0 {
		note(cmd, "Requests left out because the log ends before them, at %s: %d. Import them again once it has their changes.",
			render.Time(result.Head.Time), result.Later)
	}
	if result.Facts+result.Repeated+result.Later == 0 {
		note(cmd, "No event is a successful write of a recorded kind, at the stage ResponseComplete. Is this the hub's audit log?")
	}
	return output.print(cmd, result, func() error {
		return say(cmd, "Audit events read: %d. Requests appended: %d. Already in the log: %d. Hub %s is at fact %d.",
			result.Events, result.Facts, result.Repeated, s.hub.Name(), result.Head.Sequence)
	})
}
