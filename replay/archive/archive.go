// Package archive makes a hub's log a record that can leave its store and be checked: it exports,
// verifies, restores, prunes and seals.
//
// A store and a file are both read as one series of entries: the base of a pruned log and the
// decisions that were kept with it, then each fact followed by the decisions that it caused. One
// verifier judges that series, wherever it comes from or goes.
package archive

import (
	"fmt"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
)

// An entry has one of its pointers set.
type entry struct {
	// line is where the entry begins in a file. It is 0 in a store.
	line      int
	base      *events.Base
	fact      *events.Fact
	decision  *events.Decision
	undecided *events.Undecided
	// own is the event that carried undecided.
	own *events.ArchiveEvent
}

// entries hands each one to take, and returns the first error of either.
type entries = func(take func(entry) error) error

// Progress is told of each fact that a step has dealt with. A total of 0 is one that is not known.
type Progress func(step string, done, total uint64)

func (p Progress) tell(step string, done, total uint64) {
	if p != nil {
		p(step, done, total)
	}
}

// A Report says what a log or an archive holds, and how much of it is verified. After a fault it
// covers only what came before.
type Report struct {
	// Head is the last fact.
	Head events.Position `json:"head"`
	// Pruned is set if the record begins with a base.
	Pruned *Pruned `json:"pruned,omitzero"`
	// Sealed is set if a store's record was read in part from segments.
	Sealed *eventlog.Sealed `json:"sealed,omitzero"`
	Facts  uint64           `json:"facts"`
	// Decisions counts all that are stored: those derived again, those kept, and those of the spans.
	Decisions uint64 `json:"decisions"`
	// Derived counts the decisions that were derived again and found equal, byte for byte.
	Derived uint64 `json:"derived"`
	// Unverified lists the spans that were decided under other rules than this release's.
	Unverified []Span `json:"unverified"`
	// Undecided lists the streams that a worker has yet to bring up to the head.
	Undecided []Backlog `json:"undecided"`
	// Anchor is set if a hash was given to look for.
	Anchor *Anchor `json:"anchor,omitzero"`
	// Fault is the first place at which the record is not what was written.
	Fault *Fault `json:"fault,omitzero"`
}

// Pruned describes the part of a log that a base replaces.
type Pruned struct {
	Through events.Position `json:"through"`
	// Fact is the one that commits the log to the base.
	Fact uint64 `json:"fact,omitzero"`
	// Archive names the file that holds the pruned events.
	Archive string `json:"archive,omitempty"`
	// Kept counts the decisions of pruned facts that remain. They are checked against the base's digests.
	Kept uint64 `json:"kept"`
}

// A Span is a run of decisions whose order and form are checked, but not their content.
type Span struct {
	Projection   events.Projection `json:"projection"`
	RulesVersion int               `json:"rulesVersion"`
	FromFact     uint64            `json:"fromFact"`
	ToFact       uint64            `json:"toFact"`
	Decisions    uint64            `json:"decisions"`
}

// A Backlog is the decisions that follow from the facts, and that a stream does not have yet.
type Backlog struct {
	Projection events.Projection `json:"projection"`
	// FromFact causes the first of them.
	FromFact  uint64 `json:"fromFact"`
	Decisions uint64 `json:"decisions"`
}

// An Anchor is a hash that was kept elsewhere, and where the chain has it.
type Anchor struct {
	Hash  events.Hash `json:"hash"`
	Place AnchorPlace `json:"place"`
	// Fact is the fact with that hash, if there is one.
	Fact uint64 `json:"fact,omitzero"`
}

// An AnchorPlace says where a chain has a hash.
type AnchorPlace string

// Only AnchorAbsent shows a log to be rewritten or cut short.
const (
	AnchorHead    AnchorPlace = "head"
	AnchorEarlier AnchorPlace = "earlier"
	AnchorAbsent  AnchorPlace = "absent"
)

// A Fault names a fact, a decision or a base that is not what was written.
type Fault struct {
	// Line is set in an archive.
	Line int `json:"line,omitzero"`
	// Fact is the bad fact, or the cause of the bad decision.
	Fact uint64 `json:"fact,omitzero"`
	// Projection and Decision, the sequence in its stream, are set for a decision as far as they are known.
	Projection events.Projection `json:"projection,omitempty"`
	Decision   uint64            `json:"decision,omitzero"`
	// Problem is a sentence that names what is bad.
	Problem string `json:"problem"`
}

func (f *Fault) Error() string {
	if f.Line == 0 {
		return f.Problem
	}
	return fmt.Sprintf("line %d: %s", f.Line, f.Problem)
}
