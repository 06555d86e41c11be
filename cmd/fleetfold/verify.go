package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/render"
	"github.com/fleetfold/fleetfold/replay/archive"
)

// A verdict is what verify prints.
type verdict struct {
	// OK is false if the exit status is 3.
	OK bool `json:"ok"`
	archive.Report
}

func newVerify() *cobra.Command {
	var (
		source  storeFlags
		options archive.VerifyOptions
		output  format
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a log or an archive is whole",
		Long: `Check the hash chain, derive every decision again and compare its bytes. On a mismatch, name the first bad fact
or decision and exit 3.

Whoever can rewrite a log can also give it a new, sound chain, or cut its end off. Only a head hash that was kept
elsewhere exposes that: note the one printed, and pass it as --head later.`,
		Example: `  fleetfold verify
  fleetfold verify --archive prod.jsonl.zst
  fleetfold verify --head 18181a313ae6435629a7a80bf4630a4d0c175fa202c86d15afec40994dfcd527`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			report, err := withSteps(cmd, func(progress archive.Progress) (archive.Report, error) {
				options.Progress = progress
				return verify(cmd, &source, options)
			})
			if err != nil {
				return err
			}
			failure := whyNot(report)
			if err := output.print(cmd, verdict{failure == nil, report}, func() error { return printReport(cmd.OutOrStdout(), report) }); err != nil {
				return err
			}
			if failure != nil {
				return answerIsNo{failure}
			}
			return nil
		},
	}
	source.add(cmd)
	parse := func(text string) (*events.Hash, error) {
		hash, err := events.ParseHash(text)
		return &hash, err
	}
	cmd.Flags().Var(&parsedFlag[*events.Hash]{&options.Anchor, parse, "", "HASH"}, "head", "a head hash kept from earlier, which the chain must hold")
	output.addFlag(cmd)
	return cmd
}

// verify reads an archive itself, not a store restored from it, so that it can name a line.
func verify(cmd *cobra.Command, source *storeFlags, options archive.VerifyOptions) (report archive.Report, err error) {
	if err := source.checkOnePlace(cmd); err != nil {
		return report, err
	}
	if source.isArchive(cmd) {
		input, err := openInput(cmd, source.archive)
		if err != nil {
			return report, err
		}
		defer input.Close()
		return archive.VerifyFile(cmd.Context(), input, options)
	}
	err = source.withLog(cmd, func(log *eventlog.Log) (err error) {
		report, err = archive.VerifyLog(cmd.Context(), log, options)
		return err
	})
	// A log whose first fact is damaged does not even open.
	if broken, is := errors.AsType[*events.ChainError](err); is {
		return archive.Report{Fault: &archive.Fault{Fact: broken.Sequence, Problem: broken.Error()}}, nil
	}
	return report, err
}

func whyNot(report archive.Report) error {
	switch anchor := report.Anchor; {
	case report.Fault != nil:
		return report.Fault
	case anchor == nil || anchor.Place != archive.AnchorAbsent:
		return nil
	case report.Pruned != nil:
		return fmt.Errorf("the chain from fact %d on does not hold the hash %s: look for it in the archive %s, or else the log was rewritten or cut short",
			report.Pruned.Through.Sequence, anchor.Hash, report.Pruned.Archive)
	default:
		return fmt.Errorf("the chain does not hold the hash %s: the log was rewritten or cut short, or is another one", anchor.Hash)
	}
}

func printReport(out io.Writer, r archive.Report) error {
	w := bufio.NewWriter(out)
	say := func(format string, args ...any) { fmt.Fprintln(w, render.Text(fmt.Sprintf(format, args...))) }
	if r.Fault != nil {
		say("Mismatch: %v.", r.Fault)
		if r.Head.Sequence > 0 {
			say("The chain is sound up to fact %d, %s.", r.Head.Sequence, render.Time(r.Head.Time))
		}
		return w.Flush()
	}
	say("Verified %d facts and %d decisions, up to fact %d, %s.", r.Facts, r.Derived, r.Head.Sequence, render.Time(r.Head.Time))
	if p := r.Pruned; p != nil {
		say("Facts up to %d are pruned into the archive %s. The base and the %d decisions kept with it match their digests.", p.Through.Sequence, p.Archive, p.Kept)
	}
	for _, span := range r.Unverified {
		say("Not verified: %d %s decisions from fact %d to %d, which were made under rules version %d.",
			span.Decisions, span.Projection, span.FromFact, span.ToFact, span.RulesVersion)
	}
	for _, backlog := range r.Undecided {
		say("Not stored yet: %d %s decisions from fact %d on.", backlog.Decisions, backlog.Projection, backlog.FromFact)
	}
	say("Head hash: %s", r.Head.Hash)
	switch anchor := r.Anchor; {
	case anchor == nil:
	case anchor.Place == archive.AnchorHead:
		say("The hash given is the head.")
	case anchor.Place == archive.AnchorEarlier:
		say("The hash given is that of fact %d: the log is unchanged up to there, and has %d facts after it.", anchor.Fact, r.Head.Sequence-anchor.Fact)
	default:
		say("The hash given is not in this chain.")
	}
	return w.Flush()
}
