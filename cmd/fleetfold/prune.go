package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/archive"
)

func newPrune() *cobra.Command {
	var (
		source  storeFlags
		options archive.PruneOptions
		output  format
	)
	cmd := &cobra.Command{
		Use:   "prune --before P --archive FILE",
		Short: "Move the past before a point into an archive, and free its space",
		Long: `Write the facts before a point, and their decisions, to an archive. Once that is verified, replace them in the store
by a base. The present state, later points and verify work as before; an earlier point is read with --archive.

Run the same command again to finish a prune that was interrupted. Each prune needs a file of its own.
To free the space and still have every command read the past, use "seal" instead.`,
		Example: `  fleetfold prune --before 90d --archive "prod-$(date +%F).jsonl.zst"`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return source.withRoom(cmd, func(_ *store, log *eventlog.Log) error {
				options.Decide = func(_ context.Context, through uint64) error { return catchUp(cmd, log.Hub(), through) }
				result, err := withSteps(cmd, func(progress archive.Progress) (archive.PruneResult, error) {
					options.Progress = progress
					return archive.Prune(cmd.Context(), log, options)
				})
				if err != nil {
					return err
				}
				return output.printText(cmd, result, render.Text(describePrune(result)))
			})
		},
	}
	source.addStore(cmd)
	pointFlag(cmd, &options.Before, "before", `the earliest point to keep, or "head" to keep only the present`)
	checkedFlag(cmd, &options.Archive, "archive", "FILE", "the archive to write, compressed if its name ends in .gz or .zst", func(path string) error {
		if path == "" || path == "-" {
			return errors.New("name a file, since the archive is read back before anything is purged")
		}
		return nil
	})
	_, _ = cmd.MarkFlagRequired("before"), cmd.MarkFlagRequired("archive") // The flags exist.
	output.addFlag(cmd)
	return cmd
}

func describePrune(r archive.PruneResult) string {
	summary := "There is nothing more to prune before that point, so no archive was written."
	switch {
	case r.Facts > 0:
		summary = fmt.Sprintf("Pruned %d facts.", r.Facts)
	case r.Resumed:
		summary = "Finished an interrupted prune."
	case r.UnfinishedImport > 0:
		summary = "No archive was written."
	case r.Through.Sequence == 0:
		summary = "No fact lies before that point, so no archive was written."
	}
	if r.Through.Sequence > 0 {
		state := map[bool]string{false: "pruned", true: "sealed"}[r.Sealed]
		summary += fmt.Sprintf(" The log is %s through fact %d, %s, into %s.", state, r.Through.Sequence, render.Time(r.Through.Time), r.Archive)
	}
	if r.UnfinishedImport > 0 {
		summary += fmt.Sprintf(" The import that began at fact %d has not finished, and needs the rest: run it again, and then prune.", r.UnfinishedImport)
	}
	return summary
}
