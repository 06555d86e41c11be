package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/zstd"
	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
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
					err = checkCovers(cmd, log, checkpoint.Head, options.To)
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

// checkCovers refuses a checkpoint that would leave out a part of the range which the log has, or the log's base.
func checkCovers(cmd *cobra.Command, log *eventlog.Log, checkpoint events.Position, to replay.Point) error {
	pruning, err := log.Beginning(cmd.Context())
	needed := pruning.Fact
	if err == nil && !to.IsHead() {
		var last uint64
		last, err = to.Resolve(cmd.Context(), log)
		needed = max(needed, last)
	}
	if err == nil && needed > checkpoint.Sequence {
		err = fmt.Errorf("the bundle needs the log up to fact %d, and its last checkpoint is of fact %d, %s: wait for the next, or give --signing-key",
			needed, checkpoint.Sequence, render.Time(checkpoint.Time))
	}
	return err
}

// writeBundle computes the report from the archive and not from the store, just as a check will.
func writeBundle(cmd *cobra.Command, path string, log *eventlog.Log, checkpoint signed.Published, manifest evidence.Manifest) error {
	var result report.ComplianceReport
	err := atomicfile.Write(path, 0o600, func(w io.Writer) error {
		temporary, err := os.CreateTemp("", "fleetfold-archive-")
		if err != nil {
			return err
		}
		defer spooled{temporary}.Close()
		size, err := exportSigned(cmd, temporary, log, checkpoint.Head)
		if err == nil {
			result, err = recompute(cmd, manifest, io.NewSectionReader(temporary, 0, size))
		}
		if err != nil {
			return err
		}
		return evidence.Write(w, manifest, result, checkpoint.Note, io.NewSectionReader(temporary, 0, size))
	})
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

func exportSigned(cmd *cobra.Command, file *os.File, log *eventlog.Log, checkpoint events.Position) (size int64, _ error) {
	compressor, err := zstd.NewWriter(file)
	if err != nil {
		return 0, err
	}
	exported, err := withSteps(cmd, func(progress archive.Progress) (archive.Report, error) {
		return archive.ExportThrough(cmd.Context(), log, checkpoint.Sequence, compressor, progress)
	})
	switch err := cmp.Or(err, compressor.Close()); {
	case err != nil:
		return 0, err
	case exported.Fault != nil:
		return 0, answerIsNo{fmt.Errorf("the log does not verify, so no bundle is written: %w", exported.Fault)}
	case exported.Head.Hash != checkpoint.Hash:
		return 0, answerIsNo{fmt.Errorf("no bundle is written, since the log was pruned meanwhile or %w", signed.ErrNotExtended)}
	}
	return file.Seek(0, io.SeekCurrent)
}

// recompute answers a manifest's question from an archive alone.
func recompute(cmd *cobra.Command, manifest evidence.Manifest, content io.Reader) (none report.ComplianceReport, _ error) {
	options, err := manifest.Options()
	if err != nil {
		return none, err
	}
	s := new(store)
	defer s.close()
	if err = openThrowaway(cmd.Context(), s, warnings(cmd), func(string) error { return nil }); err == nil {
		err = s.attach(manifest.Hub, eventlog.Options{})
	}
	if err == nil {
		err = fillFrom(cmd, s, content)
	}
	if err != nil {
		return none, err
	}
	log, err := s.log(cmd, s.hub)
	if err != nil {
		return none, err
	}
	return report.Compliance(cmd.Context(), log, options)
}

// underEarlierRules refuses decisions that cannot be derived again. A checkpoint signs only facts, so anyone could have written those.
func underEarlierRules(r report.ComplianceReport) error {
	if len(r.EarlierRules) == 0 {
		return nil
	}
	return fmt.Errorf("the report rests on decisions under rules version %d, which only the release with those rules can derive from the facts", r.EarlierRules[0])
}
