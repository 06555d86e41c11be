package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/atomicfile"
	"github.com/fleetfold/fleetfold/internal/edge/evidence"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/internal/signed"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/report"
)

func newEvidence() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "evidence",
		Short: "Write or check a compliance report together with its proof",
		Example: `  fleetfold evidence write january.zip --from 2030-01-01 --to 2030-02-01
  fleetfold evidence check january.zip --key signing.key.pub`,
	}
	cmd.AddCommand(newEvidenceWrite(), newEvidenceCheck())
	return cmd
}

func needsBundle(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" || args[0] == standardInput {
		return errors.New("name one zip file")
	}
	return nil
}

func newEvidenceWrite() *cobra.Command {
	var (
		source  storeFlags
		signing signingFlags
		options report.ComplianceOptions
	)
	cmd := &cobra.Command{
		Use:   "write FILE",
		Short: "Write an evidence bundle for a period",
		Long: `Write a zip file with the compliance report and its episodes, the log that it is computed from, and a signed
checkpoint of that log. The checkpoint is the last that was signed, or with --signing-key a new one.

The bundle holds the whole log up to the checkpoint, whatever the range and the filters leave out of the report.`,
		Example: `  fleetfold evidence write january.zip --from 2030-01-01 --to 2030-02-01
  fleetfold evidence write all.zip --signing-key signing.key --standard NIST`,
		Args: needsBundle,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := signing.load(cmd); err != nil {
				return err
			}
			source.reads = len(signing.keys) == 0
			return source.withLog(cmd, func(log *eventlog.Log) error {
				checkpoint, err := signing.checkpoint(cmd, log, false)
				if err == nil && source.reads {
					err = evidence.CheckCovers(cmd.Context(), log, checkpoint.Head, options.To)
				}
				if _, early := errors.AsType[*evidence.NotCoveredError](err); early {
					return fmt.Errorf("%w: wait for the next, or give --signing-key", err)
				}
				if err != nil {
					return err
				}
				return writeBundle(cmd, args[0], log, checkpoint, evidence.NewManifest(log.Hub().Name(), options))
			})
		},
	}
	source.addStore(cmd)
	signing.add(cmd)
	rangeFlags(cmd, &options.Options)
	cmd.Flag("to").Usage = "the end of the range (default the checkpoint's fact)"
	annotationFlags(cmd, &options)
	return cmd
}

func writeBundle(cmd *cobra.Command, path string, log *eventlog.Log, checkpoint signed.Published, manifest evidence.Manifest) error {
	var result report.ComplianceReport
	err := atomicfile.Write(path, 0o600, func(w io.Writer) (err error) {
		result, err = withMaker(cmd, func(maker evidence.Maker) (report.ComplianceReport, error) {
			return maker.Write(cmd.Context(), w, log, checkpoint, manifest)
		})
		return err
	})
	if _, unsound := errors.AsType[evidence.UnsoundError](err); unsound {
		return answerIsNo{err}
	}
	if errors.Is(err, replay.ErrBadRange) {
		return usageError{err}
	}
	if err != nil {
		return err
	}
	if err := underEarlierRules(result); err != nil {
		note(cmd, `"evidence check" will not accept this bundle, since %v.`, err)
	}
	return say(cmd, "Wrote the report on %d pairs of a policy and a cluster from %s to %s, and the log as signed through fact %d.",
		len(result.Rows), render.Time(result.From), render.Time(result.To), checkpoint.Head.Sequence)
}

func withMaker(cmd *cobra.Command, job func(evidence.Maker) (report.ComplianceReport, error)) (report.ComplianceReport, error) {
	return withSteps(cmd, func(progress archive.Progress) (report.ComplianceReport, error) {
		return job(evidence.Maker{Logger: warnings(cmd), Progress: progress})
	})
}

// underEarlierRules refuses decisions that cannot be derived again. A checkpoint signs only facts, so anyone could have written those.
func underEarlierRules(r report.ComplianceReport) error {
	if len(r.EarlierRules) == 0 {
		return nil
	}
	return fmt.Errorf("the report rests on decisions under rules version %d, which only the release with those rules can derive from the facts", r.EarlierRules[0])
}
