package main

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/render"
	"github.com/fleetfold/fleetfold/replay/archive"
)

// A verdict is what verify prints.
type verdict struct {
	// OK is false if the exit status is 3.
	OK bool `json:"ok"`
	archive.Report
	Index       *indexCheck      `json:"index,omitzero"`
	Checkpoints checkpointChecks `json:"checkpoints,omitempty"`
}

func newVerify() *cobra.Command {
	var (
		flags   readFlags
		options archive.VerifyOptions
		auditor auditFlags
		strict  bool
	)
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check that a log or an archive is whole",
		Long: `Check the hash chain, derive every decision again and compare its bytes. On a mismatch, name the first bad fact
or decision and exit 3. A store's snapshots are held against the facts too, and a bad one is removed.
Its index, if it has one, is held against the streams.

Whoever can rewrite a log can also give it a new, sound chain, or cut its end off. Only what was kept elsewhere
exposes that: a signed checkpoint, given with its --key, or the head hash that is printed, given as --head.`,
		Example: `  fleetfold verify
  fleetfold verify --archive prod.jsonl.zst
  fleetfold verify --key signing.key.pub --checkpoint january.checkpoint
  fleetfold verify --head 18181a313ae6435629a7a80bf4630a4d0c175fa202c86d15afec40994dfcd527`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// A key alone may be another command's variable.
			if kept := len(auditor.paths) > 0; kept && len(auditor.keySources) == 0 || !kept && typed(cmd, "key") {
				return usagef("--key and --checkpoint go together")
			}
			if err := auditor.load(); err != nil {
				return err
			}
			auditor.follow(&options)
			found, err := withSteps(cmd, func(progress archive.Progress) (verdict, error) {
				options.Progress = progress
				return verify(cmd, &flags.storeFlags, options)
			})
			if err != nil {
				return err
			}
			found.Checkpoints = auditor.conclude(found.Report)
			failure := found.failure(strict)
			found.OK = failure == nil
			return cmp.Or(flags.output.print(cmd, found, func() error { return found.print(cmd.OutOrStdout()) }), failure)
		},
	}
	flags.add(cmd)
	parse := func(text string) (*events.Hash, error) {
		hash, err := events.ParseHash(text)
		return &hash, err
	}
	cmd.Flags().Var(&parsedFlag[*events.Hash]{&options.Anchor, parse, "", "HASH"}, "head", "a head hash kept from earlier, which the chain must hold")
	auditor.add(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "also exit 3 if anything could not be checked, such as decisions of older rules")
	return cmd
}

// failure returns why the answer is no, if it is.
func (v verdict) failure(strict bool) error {
	failure := cmp.Or(whyNot(v.Report), v.Index.fault(), v.Checkpoints.fault())
	if cause := v.unchecked(); failure == nil && strict && cause != "" {
		failure = errors.New("not everything could be checked: " + cause)
	}
	if failure == nil {
		return nil
	}
	return answerIsNo{failure}
}

func (v verdict) print(out io.Writer) error {
	w := bufio.NewWriter(out)
	say := func(format string, args ...any) { fmt.Fprintln(w, render.Text(fmt.Sprintf(format, args...))) }
	describeReport(say, v.Report)
	v.Index.describe(say)
	v.Checkpoints.describe(say, v.Report)
	return w.Flush()
}

// verify reads an archive itself, not a store restored from it, so that it can name a line.
func verify(cmd *cobra.Command, source *storeFlags, options archive.VerifyOptions) (found verdict, err error) {
	if err := source.checkOnePlace(cmd); err != nil {
		return found, err
	}
	if source.isArchive(cmd) {
		input, err := openInput(cmd, source.archive)
		if err != nil {
			return found, err
		}
		defer input.Close()
		found.Report, err = archive.VerifyFile(cmd.Context(), input, options)
		return found, err
	}
	s, err := source.open(cmd, warnings(cmd))
	if err != nil {
		return found, err
	}
	defer s.close()
	log, err := s.log(cmd, s.hub)
	if err == nil {
		if found.Report, err = archive.VerifyLog(cmd.Context(), log, options); err == nil && found.Fault == nil {
			found.Index, err = checkIndex(cmd, s, log, found.Head.Sequence)
		}
		return found, err
	}
	// A log that is damaged at either end does not even open.
	if broken, is := errors.AsType[*events.ChainError](err); is {
		facts, _ := checkFacts(cmd, s) // The fault that is known stands, whatever else goes wrong.
		broken = cmp.Or(facts.Fault, broken)
		return verdict{Report: archive.Report{Head: facts.Sound, Fault: &archive.Fault{Fact: broken.Sequence, Problem: broken.Error()}}}, nil
	}
	return found, err
}

// unchecked says what keeps a verdict with no fault from satisfying --strict, if anything does.
func (v verdict) unchecked() string {
	var older, undecided uint64
	for _, span := range v.Unverified {
		older += span.Decisions
	}
	for _, backlog := range v.Undecided {
		undecided += backlog.Decisions
	}
	switch {
	case older+undecided > 0:
		return fmt.Sprintf("%d decisions were made under older rules, and %d are not stored yet", older, undecided)
	case v.Index != nil && v.Index.Unchecked > 0:
		return fmt.Sprintf("the index from fact %d on", v.Index.Through+1)
	case v.Checkpoints.unsignedBase(v.Report):
		return "no checkpoint vouches for the base"
	}
	return ""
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

func describeReport(say noter, r archive.Report) {
	if r.Fault != nil {
		say("Mismatch: %v.", r.Fault)
		if r.Head.Sequence > 0 {
			say("The chain is sound up to fact %d, %s.", r.Head.Sequence, render.Time(r.Head.Time))
		}
		return
	}
	say("Verified %d facts and %d decisions, up to fact %d, %s.", r.Facts, r.Derived, r.Head.Sequence, render.Time(r.Head.Time))
	if p := r.Pruned; p != nil {
		say("Facts up to %d are pruned into the archive %s. The base and the %d decisions kept with it match their digests.", p.Through.Sequence, p.Archive, p.Kept)
	}
	if r.Sealed != nil {
		say("%s Each was read in full.", render.Sealed(*r.Sealed))
	}
	for _, span := range r.Unverified {
		if span.Decisions > 0 {
			say("Not verified: %d %s decisions from fact %d to %d, which were made under rules version %d.",
				span.Decisions, span.Projection, span.FromFact, span.ToFact, span.RulesVersion)
		}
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
}
