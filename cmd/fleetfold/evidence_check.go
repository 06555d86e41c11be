package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/internal/edge/evidence"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/archive"
	"github.com/fleetfold/fleetfold/replay/report"
)

// A bundleVerdict is what evidence check prints. It has the report only if that is confirmed.
type bundleVerdict struct {
	OK       bool                     `json:"ok"`
	Problem  string                   `json:"problem,omitempty"`
	Manifest evidence.Manifest        `json:"manifest"`
	Log      verdict                  `json:"log"`
	Report   *report.ComplianceReport `json:"report,omitzero"`
}

func newEvidenceCheck() *cobra.Command {
	var (
		auditor  auditFlags
		output   format
		episodes bool
	)
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Check an evidence bundle, with no hub and no server",
		Long: `Check the checkpoint's signature, that the bundle's log is the one that was signed, and that its decisions follow
from its facts. Then compute the report again, compare it with the bundle's, and print it. Exit 3 on any mismatch.

Whoever holds the key can sign a rewritten log. Give the checkpoints that you kept earlier as --checkpoint to rule that out.`,
		Example: `  fleetfold evidence check january.zip --key signing.key.pub --checkpoint kept/
  fleetfold evidence check january.zip --key signing.key.pub --episodes -o html > january.html`,
		Args: needsBundle,
		RunE: func(cmd *cobra.Command, args []string) error {
			found, err := checkBundle(cmd, args[0], &auditor)
			if err != nil {
				return err
			}
			err = output.print(cmd, found, func() error { return found.print(cmd, output, episodes) })
			if err == nil && !found.OK {
				err = answerIsNo{fmt.Errorf("the report is not confirmed: %s", found.Problem)}
			}
			return err
		},
	}
	auditor.add(cmd)
	_ = cmd.MarkFlagRequired("key") // The flag exists.
	output.addFlag(cmd, formatCSV, formatHTML, formatOSCAL)
	cmd.Flags().BoolVar(&episodes, "episodes", false, "print a row for each episode, and not for each policy and cluster")
	return cmd
}

func checkBundle(cmd *cobra.Command, path string, auditor *auditFlags) (found bundleVerdict, _ error) {
	if err := auditor.load(); err != nil {
		return found, err
	}
	bundle, err := evidence.Open(path)
	if err != nil {
		return found, err
	}
	defer bundle.Close()
	found.Manifest = bundle.Manifest
	if found.Log, err = verifyBundled(cmd, bundle, auditor); err != nil {
		return found, err
	}
	problem := found.Log.failure(false)
	found.Log.OK = problem == nil
	if own := found.Log.Checkpoints[len(found.Log.Checkpoints)-1]; problem == nil && own.Fact != found.Log.Head.Sequence {
		problem = fmt.Errorf("the bundle's checkpoint is of fact %d, so nothing vouches for the rest up to %d", own.Fact, found.Log.Head.Sequence)
	}
	if problem != nil {
		found.Problem = problem.Error()
		return found, nil
	}
	var result report.ComplianceReport
	if err := bundle.ReadArchive(func(r io.Reader) (err error) {
		result, err = withMaker(cmd, func(maker evidence.Maker) (report.ComplianceReport, error) {
			return maker.Recompute(cmd.Context(), bundle.Manifest, r)
		})
		return err
	}); err != nil {
		return found, err
	}
	line, err := bundle.FirstDifference(result)
	switch problem := underEarlierRules(result); {
	case problem != nil:
		found.Problem = problem.Error()
	case line > 0:
		found.Problem = fmt.Sprintf("from line %d on, it is not what the facts give", line)
	default:
		found.OK, found.Report = true, &result
	}
	return found, err
}

// verifyBundled checks the bundle's own checkpoint last.
func verifyBundled(cmd *cobra.Command, bundle *evidence.Bundle, auditor *auditFlags) (found verdict, _ error) {
	if err := auditor.keep("in the bundle", bundle.Checkpoint); err != nil {
		return found, fmt.Errorf("the checkpoint %w", err)
	}
	var options archive.VerifyOptions
	auditor.follow(&options)
	err := bundle.ReadArchive(func(r io.Reader) (err error) {
		found.Report, err = withSteps(cmd, func(progress archive.Progress) (archive.Report, error) {
			options.Progress = progress
			return archive.VerifyFile(cmd.Context(), r, options)
		})
		return err
	})
	if err == nil {
		found.Checkpoints = auditor.conclude(found.Report)
	}
	return found, err
}

// print keeps the verdict out of a format that is a file of its own.
func (v bundleVerdict) print(cmd *cobra.Command, output format, episodes bool) error {
	w := cmd.ErrOrStderr()
	if output == formatTable {
		w = cmd.OutOrStdout()
	}
	if err := v.Log.print(w); err != nil || !v.OK {
		return err
	}
	sheet := render.ComplianceOrEpisodes(*v.Report, episodes)
	sheet.Provenance = true
	_, err := fmt.Fprintf(w, "The bundle's report is what these facts give. %s\n", render.Text(v.scope()))
	if output == formatOSCAL {
		return cmp.Or(err, render.OSCAL(cmd.OutOrStdout(), *v.Report))
	}
	return cmp.Or(err, sheetWriters[output](sheet, cmd.OutOrStdout()))
}

// scope shows the filters, with which a true report can still leave a violation out.
func (v bundleVerdict) scope() string {
	var filters []string
	for i, values := range [][]string{v.Manifest.Clusters, v.Manifest.Standards, v.Manifest.Categories, v.Manifest.Controls} {
		if len(values) > 0 {
			filters = append(filters, fmt.Sprintf("the %s %q", []string{"clusters", "standards", "categories", "controls"}[i], values))
		}
	}
	if len(filters) == 0 {
		return "It covers all policies and clusters."
	}
	return "It covers only " + strings.Join(filters, " and ") + "."
}
