package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/edge/progress"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/edge/signer"
	"github.com/fleetfold/fleetfold/internal/signed"
)

// signingFlags say which keys sign a log's checkpoints, and where those are sent.
type signingFlags struct {
	keyFiles, places []string
	every            time.Duration

	keys         []signed.PrivateKey
	destinations []signer.Destination
}

func (f *signingFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&f.keyFiles, "signing-key", nil, "sign checkpoints with the private key in this `file`; repeat it while keys are rotated")
	cmd.Flags().StringArrayVar(&f.places, "checkpoint-to", nil, "also send each checkpoint to this `folder or URL`; may be repeated")
}

// addRunning is for a command that keeps running.
func (f *signingFlags) addRunning(cmd *cobra.Command) {
	f.add(cmd)
	f.every = 10 * time.Minute
	durationFlag(cmd, &f.every, "sign-every", "how often to sign a checkpoint, with --signing-key")
}

// load reads the keys. It comes before the store is opened, so that a bad one creates nothing.
func (f *signingFlags) load(cmd *cobra.Command) (err error) {
	if len(f.keyFiles) == 0 && (len(f.places) > 0 || typed(cmd, "sign-every")) {
		return usagef("--checkpoint-to and --sign-every need --signing-key")
	}
	for _, place := range f.places {
		destination, err := signer.ParseDestination(place)
		if err != nil {
			return usagef("--checkpoint-to: %w", err)
		}
		f.destinations = append(f.destinations, destination)
	}
	f.keys, err = signed.SigningKeys(f.keyFiles)
	return err
}

// during signs one hub's log, or with no name all of them, for as long as work runs.
func (f *signingFlags) during(s *service, hub string, work func(context.Context) error) func(context.Context) error {
	if len(f.keys) == 0 {
		return work
	}
	return s.beside(work, func(ctx context.Context) {
		signer.Run(ctx, signer.Options{Store: s.Store, Hub: hub, Keys: f.keys, Every: f.every, Destinations: f.destinations, Logger: s.logger})
	})
}

// checkpoint signs the log's head and sends that, or without keys returns the last that was signed.
func (f *signingFlags) checkpoint(cmd *cobra.Command, log *eventlog.Log, fork bool) (signed.Published, error) {
	if len(f.keys) == 0 {
		last, err := signed.Last(cmd.Context(), log)
		if err == nil && last.Note == "" {
			err = fmt.Errorf(`hub %q has no signed checkpoint yet: give --signing-key, from "fleetfold keygen"`, log.Hub().Name())
		}
		return last, err
	}
	meter := progress.Start(cmd.ErrOrStderr(), "Reading facts")
	defer meter.Stop()
	s := &signed.Signer{Keys: f.keys, Progress: meter.Set}
	sign := s.Sign
	if fork {
		sign = s.Fork
	}
	published, err := sign(cmd.Context(), log)
	if errors.Is(err, signed.ErrNotExtended) {
		err = answerIsNo{err}
	}
	if err != nil {
		return published, err
	}
	for _, destination := range f.destinations {
		err = errors.Join(err, destination(cmd.Context(), log.Hub().Name(), published))
	}
	return published, err
}

func newCheckpoint() *cobra.Command {
	var (
		source  storeFlags
		signing signingFlags
		fork    bool
	)
	cmd := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the log's last signed checkpoint, or sign one now",
		Long: `Print the last checkpoint that "up" or "worker" has signed. With --signing-key, first sign one of the log's head.

Keep it where neither the store's writers nor the key's holder can change it. "verify --key --checkpoint" then
proves that nothing up to there was rewritten or removed.`,
		Example: `  fleetfold checkpoint > january.checkpoint
  fleetfold checkpoint --signing-key signing.key --checkpoint-to https://example.com/keep
  fleetfold checkpoint --signing-key signing.key --fork`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if fork && (len(signing.keyFiles) == 0 || !typed(cmd, "fork")) {
				return usagef("--fork needs --signing-key, and is not taken from a variable")
			}
			if err := signing.load(cmd); err != nil {
				return err
			}
			source.reads = len(signing.keys) == 0
			return source.withLog(cmd, func(log *eventlog.Log) error {
				published, err := signing.checkpoint(cmd, log, fork)
				if err != nil {
					return err
				}
				note(cmd, "Signed through fact %d, %s.", published.Head.Sequence, render.Time(published.Head.Time))
				_, err = io.WriteString(cmd.OutOrStdout(), published.Note)
				return err
			})
		},
	}
	source.addStore(cmd)
	signing.add(cmd)
	cmd.Flags().BoolVar(&fork, "fork", false, "sign under a new origin from now on, since this log is a restored or repaired copy")
	return cmd
}
