package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/projector"
)

// VerifyOptions add to what is checked. The zero value is ready to use.
type VerifyOptions struct {
	// Anchor, unless nil, is a hash to look for in the chain.
	Anchor   *events.Hash
	Progress Progress
	// Base and Fact, unless nil, are shown the chain as far as it is sound: where a pruned log begins, and each fact.
	Base func(through events.Position, tree *events.Tree)
	Fact func(events.Position)
}

// VerifyLog checks a log's chain and derives each of its decisions again. It holds the snapshots against the
// facts too, and removes a bad one. What it finds is in the report; an error means that it could not look.
func VerifyLog(ctx context.Context, log *eventlog.Log, options VerifyOptions) (Report, error) {
	v := newVerifier(options)
	c, err := cutAtHead(ctx, log)
	if err != nil {
		return v.conclude(err)
	}
	snapshots, err := newSnapshotCheck(ctx, log)
	if err != nil {
		return Report{}, err
	}
	v.total, v.noted = c.through, c.noted
	seals := newSealCheck(c)
	if v.report.Sealed, err = log.Sealed(ctx); err == nil {
		err = seals.headers(ctx)
	}
	if err != nil {
		return v.conclude(err)
	}
	stored := func(take func(entry) error) error { return c.merge(ctx, take) }
	report, err := v.run(ctx, stored, func(e entry) error {
		if e.fact == nil {
			return nil
		}
		return cmp.Or(seals.at(ctx, *e.fact, (*fold.Engine)(v.fold)), snapshots.At(ctx, (*fold.Engine)(v.fold)))
	})
	if fact, problem := snapshots.Conclude(ctx); problem != "" && report.Fault == nil {
		report.Fault = &Fault{Fact: fact, Problem: problem}
	}
	return report, err
}

// VerifyFile does the same for an archive, which must hold every decision unless it says otherwise.
func VerifyFile(ctx context.Context, r io.Reader, options VerifyOptions) (Report, error) {
	return newFileVerifier(options).run(ctx, readFile(r), nil)
}

// A verifier judges entries in their order. Its methods return a [*Fault] for the first bad one.
type verifier struct {
	options VerifyOptions
	step    string
	total   uint64
	inFile  bool
	// partial is set for segments, which may end before the facts that commit the log to their bases.
	partial bool
	report  Report
	fold    *projector.Fold
	// streams are in the order of [events.Projections]. Since the last fact, those before turn have had theirs.
	streams []*streamCheck
	turn    int
	// base is nil in a whole log. committed says whether the last Pruned fact names it.
	base      *events.Base
	committed bool
	undecided *events.Undecided
	// awaitedSeals has a fault for each fact that is given corrections as only the last of a seal may be, until that seal comes.
	awaitedSeals map[uint64]*Fault
	line         int
	// noted is how far a worker had got in a store before it was read.
	noted eventlog.ProgressNote
}

func newVerifier(options VerifyOptions) *verifier {
	v := &verifier{options: options, step: "Verifying facts", fold: projector.New(), committed: true, awaitedSeals: map[uint64]*Fault{}}
	if options.Anchor != nil {
		v.report.Anchor = &Anchor{Hash: *options.Anchor, Place: AnchorAbsent}
	}
	for _, projection := range events.Projections() {
		s := &streamCheck{verifier: v, projection: projection, ours: projector.RulesVersion(projection), stored: map[string]events.Decision{}}
		v.streams = append(v.streams, s)
	}
	return v
}

func newFileVerifier(options VerifyOptions) *verifier {
	v := newVerifier(options)
	v.inFile = true
	return v
}

// run hands each sound entry to pass, unless that is nil.
func (v *verifier) run(ctx context.Context, all entries, pass func(entry) error) (Report, error) {
	err := all(func(e entry) error {
		err := context.Cause(ctx)
		if err == nil {
			err = v.take(e)
		}
		if err == nil && pass != nil {
			err = pass(e)
		}
		return err
	})
	if err == nil {
		err = v.end()
	}
	return v.conclude(err)
}

func (v *verifier) take(e entry) error {
	v.line = e.line
	switch {
	case v.undecided != nil:
		return &Fault{Line: e.line - 1, Problem: "the notice of undecided facts is not the last line"}
	case e.base != nil:
		return v.takeBase(e.base)
	case e.fact != nil:
		return v.takeFact(*e.fact)
	case e.decision != nil:
		return v.takeDecision(*e.decision)
	}
	if want, err := undecidedEvent(v.report.Head, *e.undecided); err != nil || !sameOwnEvent(*e.own, want) {
		return &Fault{Line: e.line, Problem: "the notice of undecided facts is damaged, or was not written after the fact before it"}
	}
	v.undecided = e.undecided
	return nil
}

func (v *verifier) takeBase(base *events.Base) (err error) {
	if v.fold, err = projector.Restore(base.All()); err != nil {
		return &Fault{Line: v.line, Problem: "the base is damaged: " + err.Error()}
	}
	// Its lines are no longer needed.
	v.base = &events.Base{BaseHeader: base.BaseHeader, Digest: base.Digest}
	v.committed, v.report.Pruned = false, &Pruned{Through: base.Through}
	v.reach(base.Through)
	if v.options.Base != nil {
		v.options.Base(base.Through, base.Tree)
	}
	for _, s := range v.streams {
		s.beginAtBase(base.Streams.Of(s.projection))
	}
	return nil
}

// Subjects and types are held to what a store can take, whoever computed the hashes.
var (
	soundSubject = regexp.MustCompile(`^[\w=-]+(\.[\w=-]+)*$`)
	soundType    = regexp.MustCompile(`^fleetfold(\.[\w-]+)+$`)
)

const maxSubject = 3900

func checkForm(eventType, subject string) error {
	if len(subject) > maxSubject || len(eventType) > maxSubject || !soundSubject.MatchString(subject) || !soundType.MatchString(eventType) {
		return errors.New("its type or subject is not well formed")
	}
	return nil
}

func (v *verifier) takeFact(fact events.Fact) error {
	if err := v.report.Head.Check(fact); err != nil {
		return err
	}
	input, err := projector.Parse(fact)
	if err == nil && v.inFile {
		err = checkForm(fact.Type, fact.Subject)
	}
	if err != nil {
		return &events.ChainError{Sequence: fact.Sequence, Problem: "is damaged: " + err.Error()}
	}
	if err := v.closeFact(); err != nil {
		return err
	}
	if fact.Type == events.FactPruned {
		v.takePruned(fact)
	}
	v.report.Facts++
	v.reach(fact.Position)
	if v.options.Fact != nil {
		v.options.Fact(fact.Position)
	}
	for _, output := range v.fold.Apply(input) {
		v.streams[slices.Index(events.Projections(), output.Projection)].expect(output.Changes, false)
	}
	v.options.Progress.tell(v.step, fact.Sequence, v.total)
	return nil
}

func (v *verifier) takePruned(fact events.Fact) {
	body, _ := fact.Body() // The fold has just parsed it.
	pruned, _ := body.(events.Pruned)
	if pruned.Sealed != nil {
		delete(v.awaitedSeals, pruned.Through.Sequence)
	}
	if v.base != nil && pruned.Base == v.base.Digest {
		v.committed, v.report.Pruned.Fact, v.report.Pruned.Archive = true, fact.Sequence, pruned.Archive
	}
}

func (v *verifier) reach(position events.Position) {
	v.report.Head, v.turn = position, 0
	if anchor := v.report.Anchor; anchor != nil && anchor.Hash == position.Hash {
		anchor.Place, anchor.Fact = AnchorEarlier, position.Sequence
	}
}

func (v *verifier) atBase() bool { return v.base != nil && v.report.Facts == 0 }

func (v *verifier) closeFact() error {
	for _, s := range v.streams {
		if err := s.closeFact(); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) takeDecision(decision events.Decision) error {
	next := v.report.Head.Sequence + 1
	turn := slices.IndexFunc(v.streams, func(s *streamCheck) bool { return s.projection == decision.Projection })
	switch {
	case turn < 0:
		return &Fault{Line: v.line, Fact: decision.Fact, Problem: fmt.Sprintf(
			"a decision of fact %d belongs to the projection %q, which this release does not have", decision.Fact, decision.Projection)}
	case v.inFile && decision.Fact >= next:
		return &events.ChainError{Sequence: next, Problem: fmt.Sprintf("is missing or out of place: a decision of fact %d stands there", decision.Fact)}
	case decision.Fact >= next && decision.Log == v.report.Head.Log && next > v.total:
		sequence := v.streams[turn].sequence + 1
		return &Fault{Fact: next, Projection: decision.Projection, Decision: sequence, Problem: fmt.Sprintf(
			"fact %d is missing: the log ends before it, but %s decision %d cites fact %d", next, decision.Projection, sequence, decision.Fact)}
	case turn < v.turn:
		return v.streams[turn].fault("is out of place: it stands after another projection's")
	}
	v.turn = turn
	if err := v.streams[turn].take(decision); err != nil {
		return err
	}
	v.report.Decisions++
	return nil
}

func (v *verifier) end() error {
	if v.inFile && v.undecided == nil {
		v.line++
	}
	if v.report.Head.Sequence == 0 {
		return &events.ChainError{Sequence: 1, Problem: "is missing"}
	}
	if err := v.closeFact(); err != nil {
		return err
	}
	var faults []*Fault
	for _, fact := range slices.Sorted(maps.Keys(v.awaitedSeals)) {
		if !v.partial {
			faults = append(faults, v.awaitedSeals[fact])
		}
	}
	for _, s := range v.streams {
		if fault := s.end(); fault != nil {
			faults = append(faults, fault)
		}
	}
	if len(faults) > 0 {
		return slices.MinFunc(faults, func(a, b *Fault) int { return cmp.Compare(a.Line, b.Line) })
	}
	if !v.committed && !v.partial {
		return &Fault{Line: min(v.line, 1), Problem: "no fact commits the log to its base, " + v.base.Digest.String()}
	}
	if anchor := v.report.Anchor; anchor != nil && anchor.Fact == v.report.Head.Sequence {
		anchor.Place = AnchorHead
	}
	return nil
}

// conclude puts an error into the report if it is a finding.
func (v *verifier) conclude(err error) (Report, error) {
	for _, s := range v.streams {
		v.report.Unverified = append(v.report.Unverified, s.spans...)
	}
	v.report.Fault = v.finding(err)
	if v.report.Fault != nil {
		// What lies beyond the fault was not looked at.
		if anchor := v.report.Anchor; anchor != nil && anchor.Place == AnchorAbsent {
			v.report.Anchor = nil
		}
		return v.report, nil
	}
	return v.report, err
}

func (v *verifier) finding(err error) *Fault {
	if fault, ok := errors.AsType[*Fault](err); ok {
		return fault
	}
	if chain, ok := errors.AsType[*events.ChainError](err); ok {
		return &Fault{Line: v.line, Fact: chain.Sequence, Problem: chain.Error()}
	}
	if decision, ok := errors.AsType[*eventlog.DecisionError](err); ok {
		return &Fault{Projection: decision.Projection, Decision: decision.Sequence, Problem: decision.Error()}
	}
	if line, ok := errors.AsType[*lineError](err); ok {
		return v.badLine(line)
	}
	if unread, ok := errors.AsType[*segment.Error](err); ok && unread.Lost() {
		return &Fault{Fact: unread.Entry.After.Sequence + 1, Problem: unread.Error()}
	}
	if errors.Is(err, eventlog.ErrBaseLost) {
		return &Fault{Problem: err.Error()}
	}
	return nil
}

// badLine names the event that should have stood on a line.
func (v *verifier) badLine(bad *lineError) *Fault {
	v.line = bad.line
	head := v.report.Head.Sequence
	for _, s := range v.streams {
		s.expectBase()
	}
	due := slices.IndexFunc(v.streams[v.turn:], (*streamCheck).awaits)
	switch {
	case due >= 0 && !bad.fact:
		return v.streams[v.turn+due].fault("is damaged: %v", bad.err)
	case bad.decision:
		return &Fault{Line: bad.line, Fact: head, Problem: fmt.Sprintf("a decision of fact %d is damaged: %v", head, bad.err)}
	case bad.fact || head > 0 || bad.line == 1:
		return &Fault{Line: bad.line, Fact: head + 1, Problem: fmt.Sprintf("fact %d is damaged: %v", head+1, bad.err)}
	}
	return &Fault{Line: bad.line, Problem: fmt.Sprintf("the base is damaged: %v", bad.err)}
}
