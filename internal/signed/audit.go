package signed

import (
	"fmt"

	"github.com/google/uuid"
	"golang.org/x/mod/sumdb/tlog"

	"github.com/fleetfold/fleetfold/events"
)

// An Audit is shown a log from its beginning, and then says whether it extends some checkpoints.
type Audit struct {
	log  uuid.UUID
	tree Tree
	// base is the last pruned fact, and head the last of all.
	base, head uint64
	// roots has a key for each checkpoint's fact.
	roots  map[uint64]tlog.Hash
	damage error
}

// NewAudit prepares to judge some checkpoints.
func NewAudit(checkpoints ...Checkpoint) *Audit {
	a := &Audit{roots: map[uint64]tlog.Hash{}}
	for _, checkpoint := range checkpoints {
		a.roots[checkpoint.Fact()] = tlog.Hash{}
	}
	return a
}

// Base takes what a pruned log begins with.
func (a *Audit) Base(through events.Position, edge *events.Tree) {
	a.log, a.base, a.head = through.Log, through.Sequence, through.Sequence
	a.tree, a.damage = TreeAt(through.Sequence, edge)
}

// Fact takes the next fact, whose hash has been checked.
func (a *Audit) Fact(position events.Position) {
	a.log, a.head = position.Log, position.Sequence
	a.tree.Add(position.Hash)
	if _, wanted := a.roots[a.head]; wanted {
		a.roots[a.head] = a.tree.Root()
	}
}

// Check returns nil if the log is proved to extend one of the audit's checkpoints, and otherwise why it is not.
func (a *Audit) Check(c Checkpoint) error {
	switch fact := c.Fact(); {
	case c.Log != a.log:
		return fmt.Errorf("it is of log %s, and this is log %s", c.Log, a.log)
	case fact > a.head:
		return fmt.Errorf("it vouches for %d facts, and this record ends at %d: it was cut short, or copied before then", fact, a.head)
	case fact <= a.base:
		// Even at the base itself, nothing ties the stored edge to the chain that follows.
		return fmt.Errorf("it ends at fact %d, and the facts up to %d are pruned: check it against their archive", fact, a.base)
	case a.damage != nil:
		return a.damage
	case c.After != a.tree.After:
		return fmt.Errorf("its tree begins with fact %d and this record's with fact %d, as when one was pruned by a release that kept no tree", c.After+1, a.tree.After+1)
	case c.Root != a.roots[fact]:
		return fmt.Errorf("the facts up to %d are not those that were signed: the log was rewritten, or is a copy that went on by itself", fact)
	}
	return nil
}
