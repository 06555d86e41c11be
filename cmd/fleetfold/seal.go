package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/core/age"
	"github.com/fleetfold/fleetfold/internal/edge/archives"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edge/sealer"
	"github.com/fleetfold/fleetfold/replay/archive"
)

const defaultKeep = "30d"

// sealingFlags say how much of a log stays in the store, and where the rest goes.
type sealingFlags struct{ archive.SealOptions }

func (f *sealingFlags) add(cmd *cobra.Command) {
	archiveFlag(cmd, &f.Archive, "archive-to", "seal old facts and decisions into this folder or s3://BUCKET/PREFIX, and purge them from the store")
	f.Keep, _ = parseKeep(defaultKeep) // It is an age.
	cmd.Flags().Var(&parsedFlag[archive.Keep]{&f.Keep, parseKeep, defaultKeep, "AGE|SIZE"}, "keep", "how much history stays in the store, with --archive-to")
}

func archiveFlag(cmd *cobra.Command, target *eventlog.Archive, name, usage string) {
	cmd.Flags().Var(&parsedFlag[eventlog.Archive]{target, archives.Open, "", "PLACE"}, name, usage)
}

// parseKeep takes only binary units for a size, since 5m could be either.
func parseKeep(text string) (archive.Keep, error) {
	if size, err := resource.ParseQuantity(text); err == nil && strings.HasSuffix(text, "i") {
		if size.CmpInt64(archive.MinKeepBytes) < 0 {
			return archive.Keep{}, fmt.Errorf("keep at least %dKi", archive.MinKeepBytes>>10)
		}
		return archive.Keep{Bytes: uint64(size.Value())}, nil //nolint:gosec // It is positive.
	}
	now := time.Now()
	if then, ok := age.Before(text, now); ok && now.Sub(then) >= time.Second {
		return archive.Keep{Age: now.Sub(then)}, nil
	}
	return archive.Keep{}, errors.New("give an age such as 12h, 30d or 8w, or a size such as 500Mi or 20Gi")
}

func (f *sealingFlags) check(cmd *cobra.Command) error {
	if f.Archive == nil && cmd.Flags().Changed("keep") {
		return usagef("--keep needs --archive-to, since nothing is purged that is not archived")
	}
	return nil
}

func (f *sealingFlags) options(signing *signingFlags) sealer.Options {
	return sealer.Options{SealOptions: f.SealOptions, Keys: signing.keys, Destinations: signing.destinations}
}

// during seals one hub's log, or with no name all of them, for as long as work runs.
func (f *sealingFlags) during(s *service, hub string, signing *signingFlags, work func(context.Context) error) func(context.Context) error {
	if f.Archive == nil {
		return work
	}
	return s.beside(work, func(ctx context.Context) { sealer.Run(ctx, s.Store, hub, f.options(signing), s.logger) })
}

func newSeal() *cobra.Command {
	var (
		source  storeFlags
		sealing sealingFlags
		signing signingFlags
		output  format
	)
	cmd := &cobra.Command{
		Use:   "seal --archive-to PLACE",
		Short: "Move old history into segments, from which every command still reads it",
		Long: `Do once what "up" and "worker" do all the time when they are given --archive-to: write the facts beyond --keep, and
their decisions, to a segment, read that back and verify it, and then purge them from the store. No answer changes.

Run the same command again to finish one that was interrupted. For a bucket, the server and the credentials come from
AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or else as for AWS's own tools.`,
		Example: `  fleetfold seal --archive-to /mnt/archive --keep 30d
  fleetfold seal --archive-to s3://audit/fleet --keep 2Gi --signing-key signing.key`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := signing.load(cmd); err != nil {
				return err
			}
			return source.withRoom(cmd, func(s *store, log *eventlog.Log) error {
				if err := catchUpToHead(cmd, s); err != nil {
					return err
				}
				result, err := withSteps(cmd, func(progress archive.Progress) (archive.SealResult, error) {
					sealing.Progress = progress
					return sealer.Once(cmd.Context(), log, sealing.options(&signing))
				})
				if err == nil && result.Facts > 0 {
					// The seal's fact decides nothing, but would count as the worker's lag.
					err = catchUpToHead(cmd, s)
				}
				if err != nil {
					return err
				}
				return output.printText(cmd, result, render.Text(describeSeal(result)))
			})
		},
	}
	source.addStore(cmd)
	sealing.add(cmd)
	signing.add(cmd)
	_ = cmd.MarkFlagRequired("archive-to") // The flag exists.
	output.addFlag(cmd)
	return cmd
}

func describeSeal(r archive.SealResult) string {
	summary := fmt.Sprintf("Sealed %d facts.", r.Facts)
	if r.Facts == 0 && r.Waiting == "" {
		summary = "The store holds no more than is to be kept."
	}
	if r.Waiting != "" {
		summary += " More is due, but " + r.Waiting + "."
	}
	if r.Sealed != nil {
		summary += " " + render.Sealed(*r.Sealed)
	}
	return summary
}
