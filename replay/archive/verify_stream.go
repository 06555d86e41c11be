package archive

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/linesum"
)

// A streamCheck compares one projection's stored decisions with those that the fold gives.
type streamCheck struct {
	*verifier
	projection events.Projection
	// ours is this release's rules version.
	ours int
	// last is the decision before, whose version is 0 until the first has come, and sequence is its place.
	last     events.Decision
	sequence uint64
	// stored has the last decision on each subject, from which corrections start. None can come under this release's rules.
	stored map[string]events.Decision
	// expected is what the present fact still owes. correcting is set if those are corrections.
	expected   []events.Change
	correcting bool
	// missing is the first decision that did not come in its turn, and lacking counts all such. They
	// are a worker's backlog if the stream ends there, and a fault if it goes on.
	missing *Fault
	lacking uint64
	// pruned describes the decisions that a pruning kept, and kept sums them, from a line on, until all have come.
	pruned   events.PrunedStream
	kept     *linesum.Sum
	keptFrom int
	// owesBase is set from a base on, until the stream shows how it begins.
	owesBase bool
	spans    []Span
}

func (s *streamCheck) begun() bool { return s.last.RulesVersion != 0 }

// awaits reports whether the stream's next decision is known to belong to the present fact.
func (s *streamCheck) awaits() bool { return len(s.expected) > 0 && s.missing == nil }

// expect takes what this release derives, unless the stream is known to be under other rules.
func (s *streamCheck) expect(changes []events.Change, correcting bool) {
	if !s.begun() || s.last.RulesVersion == s.ours {
		s.expected, s.correcting = changes, correcting
	}
}

// beginAtBase expects a stream that was rebuilt from the base, until its epoch shows that it was not.
func (s *streamCheck) beginAtBase(pruned events.PrunedStream) {
	s.pruned, s.owesBase = pruned, true
}

// expectBase is put off until it is needed, since it lists every key of the fleet.
func (s *streamCheck) expectBase() {
	if s.owesBase {
		s.owesBase = false
		s.expect(events.State{}.Diff(s.fold.State(s.projection)), true)
	}
}

// fault describes the stream's next decision.
func (s *streamCheck) fault(format string, args ...any) *Fault {
	fact := s.report.Head.Sequence
	return &Fault{
		Line: s.line, Fact: fact, Projection: s.projection, Decision: s.sequence + 1,
		Problem: fmt.Sprintf("%s decision %d, at fact %d, %s", s.projection, s.sequence+1, fact, fmt.Sprintf(format, args...)),
	}
}

func (s *streamCheck) closeFact() error {
	if s.kept != nil {
		return s.keptFault()
	}
	s.expectBase()
	if s.awaits() {
		s.missing = s.fault("is missing or out of place: the fact changes %s", s.expected[0].Key)
	}
	s.lacking, s.expected = s.lacking+uint64(len(s.expected)), nil
	if s.begun() && s.last.RulesVersion != s.ours && len(s.spans) > 0 {
		s.spans[len(s.spans)-1].ToFact = s.report.Head.Sequence
	}
	return nil
}

func (s *streamCheck) take(decision events.Decision) error {
	var err error
	switch {
	case decision.RulesVersion < 1 || decision.RulesVersion > s.ours:
		return s.fault("claims rules version %d, which no release up to this one has had", decision.RulesVersion)
	case s.kept != nil || !s.begun() && s.pruned.Kept > 0 && decision.Epoch == s.pruned.Epoch:
		s.owesBase = false
		err = s.takeKept(decision)
	default:
		s.expectBase()
		err = s.takeDecided(decision)
	}
	s.last = decision
	if decision.RulesVersion == s.ours {
		clear(s.stored)
	} else {
		s.stored[decision.Subject] = decision
	}
	s.sequence++
	return err
}

func (s *streamCheck) takeKept(decision events.Decision) error {
	if s.kept == nil {
		s.sequence, s.expected, s.keptFrom, s.kept = s.pruned.Sequence-s.pruned.Kept, nil, s.line, new(linesum.Sum)
	}
	line, err := decision.Structured()
	s.kept.Add(line)
	if err != nil || !s.atBase() || s.pruned.Kept > s.pruned.Sequence {
		return s.keptFault()
	}
	if s.kept.Lines < s.pruned.Kept {
		return nil
	}
	if s.kept.Digest() != s.pruned.Digest {
		return s.keptFault()
	}
	s.report.Pruned.Kept += s.pruned.Kept
	s.kept = nil
	if decision.RulesVersion != s.ours {
		s.openSpan(decision.RulesVersion)
	}
	return nil
}

func (s *streamCheck) keptFault() error {
	through := s.base.Through.Sequence
	return &Fault{Line: s.keptFrom, Fact: through, Projection: s.projection, Problem: fmt.Sprintf(
		"the %d %s decisions that were kept from the facts up to %d are not the ones that the base describes", s.pruned.Kept, s.projection, through)}
}

// takeFirst learns the stream's epoch and rules.
func (s *streamCheck) takeFirst(decision events.Decision) error {
	var floor uint64
	if s.base != nil {
		floor = s.base.Through.Sequence
	}
	// A stream that had decided nothing when the log was pruned may come from any earlier time.
	if _, suffix, _ := strings.Cut(decision.Epoch, "."); s.pruned.Kept == 0 {
		earlier, _ := strconv.ParseUint(suffix, 10, 64) // What is no number fails the comparison below.
		floor = min(floor, earlier)
	}
	if decision.Epoch != events.Epoch(decision.RulesVersion, floor) {
		return s.fault("has an epoch, %q, that no worker begins this stream with", decision.Epoch)
	}
	s.last.Epoch, s.last.Last = decision.Epoch, true
	if decision.RulesVersion != s.ours {
		s.expected, s.missing, s.lacking = nil, nil, 0
		s.openSpan(decision.RulesVersion)
	}
	return nil
}

func (s *streamCheck) openSpan(version int) {
	at := s.report.Head.Sequence
	s.spans = append(s.spans, Span{Projection: s.projection, RulesVersion: version, FromFact: at, ToFact: at})
}

// takeMarker passes to other rules. If they are this release's, their corrections can be derived too.
func (s *streamCheck) takeMarker(decision events.Decision) error {
	from, to := s.last.RulesVersion, decision.RulesVersion
	marker := events.NewChange(events.Key{Entity: events.EntityRules, Name: string(s.projection)}, nil, &events.RulesChange{From: from, To: to})
	want, err := decision.Decide(marker)
	fault := s.fault("passes from rules version %d to %d as no worker does", from, to)
	if err != nil || !want.Equal(decision) || to < from || !decision.Correction {
		return fault
	}
	if decision.Fact != s.last.Fact && !s.atBase() {
		s.awaitedSeals[decision.Fact] = fault
	}
	s.expected = nil
	if to != s.ours {
		s.openSpan(to)
		return nil
	}
	state := events.State{}
	for _, stored := range s.stored {
		if change, err := stored.Change(); err == nil {
			state.Apply(change)
		}
	}
	s.expected, s.correcting = append([]events.Change{marker}, state.Diff(s.fold.State(s.projection))...), true
	return nil
}

func (s *streamCheck) takeDecided(decision events.Decision) (err error) {
	if !s.begun() {
		err = s.takeFirst(decision)
	} else if decision.RulesVersion != s.last.RulesVersion {
		err = s.takeMarker(decision)
	}
	if err != nil {
		return err
	}
	if s.missing != nil {
		return s.missing
	}
	head := s.report.Head
	origin := events.Origin{
		Log: head.Log, Projection: s.projection, Epoch: s.last.Epoch, RulesVersion: decision.RulesVersion, Fact: head.Sequence, Time: head.Time,
		Last: len(s.expected) == 1, Correction: s.correcting,
	}
	if s.last.Fact == head.Sequence {
		origin.Index = s.last.Index + 1
	}
	if decision.RulesVersion != s.ours {
		return s.takeForeign(decision, origin)
	}
	if len(s.expected) == 0 {
		return s.fault("does not follow from the facts: it concerns %s and cites fact %d", decision.Subject, decision.Fact)
	}
	want, err := origin.Decide(s.expected[0])
	switch {
	case err != nil:
		return err
	case want.Equal(decision):
		s.expected = s.expected[1:]
		s.report.Derived++
		return nil
	case want.Index != decision.Index || want.Fact != decision.Fact:
		return s.fault("is missing or out of place: the fact changes %s there", s.expected[0].Key)
	}
	return s.fault("is not what the facts give for %s", s.expected[0].Key)
}

// takeForeign checks all of a decision under other rules that holds under any.
func (s *streamCheck) takeForeign(decision events.Decision, origin events.Origin) error {
	origin.Last, origin.Correction = decision.Last, decision.Correction
	inPlace := decision
	inPlace.Origin = origin
	continues := s.last.Fact == origin.Fact
	if !inPlace.Equal(decision) || continues == s.last.Last && decision.RulesVersion == s.last.RulesVersion {
		return s.fault("is missing or out of place")
	}
	change, err := decision.Change()
	if errors.Is(err, events.ErrUnknownEntity) {
		err = checkForm(decision.Type, decision.Subject)
	} else if err == nil && (decision.Type != change.Entity.Type() || decision.Subject != change.Subject(s.projection)) {
		err = errors.New("its type or subject is not its key's")
	}
	if err != nil {
		return s.fault("is damaged: %v", err)
	}
	s.spans[len(s.spans)-1].Decisions++
	return nil
}

// end accounts for the decisions that never came. A store may lack those that no worker has noted, and an archive those that it admits to.
func (s *streamCheck) end() *Fault {
	var admitted uint64
	if s.undecided != nil {
		admitted = s.undecided.Decisions[s.projection]
	}
	// An empty stream does not say its version, and earlier rules may have had nothing to decide.
	judged := s.last.RulesVersion == s.ours || !s.begun() && s.ours == 1
	switch {
	case !s.inFile || !judged || admitted == s.lacking:
	case s.missing != nil:
		return s.missing
	default:
		return s.fault("is said to be still to come, but the facts give no more")
	}
	if s.missing != nil {
		s.report.Undecided = append(s.report.Undecided, Backlog{Projection: s.projection, FromFact: s.missing.Fact, Decisions: s.lacking})
	}
	return s.checkNoted()
}

// checkNoted tells a stream that was deleted, cut or replaced by an older copy from one whose worker is behind.
func (s *streamCheck) checkNoted() *Fault {
	noted := s.noted.Projections[s.projection]
	if noted.Through.Log != s.report.Head.Log {
		return nil
	}
	shorter := s.sequence < noted.Stream.Sequence && (!s.begun() || s.last.Epoch == noted.Stream.Epoch)
	if !shorter && (!s.begun() || s.missing == nil || s.missing.Fact > noted.Through.Sequence) {
		return nil
	}
	return &Fault{Projection: s.projection, Decision: s.sequence + 1, Problem: fmt.Sprintf(
		`%s decision %d is missing: the stream ends before it, but a worker had stored %d, up to fact %d. Rebuild it from the facts with "fleetfold worker --once --rebuild %[1]s"`,
		s.projection, s.sequence+1, noted.Stream.Sequence, noted.Through.Sequence)}
}
