package signed

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nuid"
	"golang.org/x/mod/sumdb/note"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/damage"
)

// ErrNotExtended means that signing would put two histories under one name.
var ErrNotExtended = errors.New("the log does not extend its last signed checkpoint")

// A Published checkpoint is a hub's last, with what it takes to sign the next.
type Published struct {
	// Note is the checkpoint with its signatures.
	Note string          `json:"note"`
	Head events.Position `json:"head"`
	Tree events.Tree     `json:"tree"`
	Fork string          `json:"fork,omitempty"`
	// Copy is the stream's [eventlog.Log.CopyID] at the time.
	Copy string `json:"copy,omitempty"`
}

// Origin returns the name of the history that was signed.
func (p Published) Origin() Origin { return Origin{p.Head.Log, p.Tree.After, p.Fork} }

// Last returns the log's last checkpoint. Its Note is empty if there is none.
func Last(ctx context.Context, log *eventlog.Log) (Published, error) {
	last, _, _, err := load(ctx, log)
	return last, err
}

// load reads the head second, so that it is not before a rival's checkpoint.
func load(ctx context.Context, log *eventlog.Log) (last Published, revision uint64, head events.Position, err error) {
	if revision, err = log.Hub().Signed(ctx, &last); err == nil {
		head, err = log.Head(ctx)
	}
	if copyID := log.CopyID(); last.Head.Log != head.Log || copyID != "" && copyID != last.Copy {
		last = Published{Fork: copyID, Copy: copyID}
	}
	return last, revision, head, err
}

// A Signer signs one hub's log. It is not safe for concurrent use, but any number may share a hub.
type Signer struct {
	Keys []PrivateKey
	// Progress, unless nil, is told of each fact that is added to the tree.
	Progress func(done, total uint64)
	// own is the last that this signer published. Unlike the store's, it is out of reach of whoever can rewrite the log.
	own Published
}

// Sign publishes a checkpoint of the log's head. It reads only the facts since the last one.
func (s *Signer) Sign(ctx context.Context, log *eventlog.Log) (Published, error) {
	return s.publish(ctx, log, "")
}

// Fork is [Signer.Sign] under a new origin, which all later checkpoints have too.
func (s *Signer) Fork(ctx context.Context, log *eventlog.Log) (Published, error) {
	return s.publish(ctx, log, nuid.Next())
}

func (s *Signer) publish(ctx context.Context, log *eventlog.Log, fork string) (Published, error) {
	for {
		pruning, err := log.Pruning(ctx)
		if err != nil {
			return Published{}, err
		}
		last, revision, head, err := load(ctx, log)
		if err != nil {
			return Published{}, err
		}
		if fork != "" {
			last = Published{Fork: fork, Copy: last.Copy}
		}
		next, err := s.extend(ctx, chain{log, pruning, head}, last)
		if err == nil && next.Note != last.Note {
			err = log.Hub().SetSigned(ctx, next, revision)
		}
		if err == nil {
			s.own = next
		}
		if !errors.Is(err, eventlog.ErrConflict) {
			return next, err
		}
	}
}

func (s *Signer) extend(ctx context.Context, c chain, last Published) (Published, error) {
	err := c.extends(ctx, last.Head)
	if err == nil && s.own.Head.Log == c.head.Log && s.own.Fork == last.Fork {
		err = c.extends(ctx, s.own.Head)
	}
	if err == nil {
		err = damage.CheckHead(ctx, c.log)
	}
	if err != nil {
		return Published{}, err
	}
	from := c.pruning.Through
	tree, err := TreeAt(from.Sequence, c.pruning.Tree)
	// An auditor starts from the base, so the tree must begin where the base's does.
	if err == nil && last.Head.Sequence > from.Sequence && last.Tree.After == tree.After {
		from = last.Head
		tree, err = TreeAt(from.Sequence, &last.Tree)
	}
	if err != nil {
		return Published{}, err
	}
	for fact, err := range c.log.Facts(ctx, from, c.head.Sequence) {
		if err != nil {
			return Published{}, err
		}
		tree.Add(fact.Hash)
		if s.Progress != nil {
			s.Progress(fact.Sequence, c.head.Sequence)
		}
	}
	next := Published{Head: c.head, Tree: tree.Tree, Fork: last.Fork, Copy: last.Copy}
	signed, err := note.Sign(&note.Note{Text: Checkpoint{Origin: next.Origin(), Size: tree.size, Root: tree.Root()}.text()}, s.Keys...)
	next.Note = string(signed)
	return next, err
}

// A chain is a log from its base to a head.
type chain struct {
	log     *eventlog.Log
	pruning eventlog.Pruning
	head    events.Position
}

// extends cannot tell for a position that has been pruned since.
func (c chain) extends(ctx context.Context, signed events.Position) error {
	const advice = `If it was restored or repaired on purpose, "fleetfold checkpoint --fork" goes on under a new origin`
	found := c.pruning.Through
	switch {
	case signed.Sequence < found.Sequence:
		return nil
	case signed.Sequence > c.head.Sequence:
		return fmt.Errorf("%w: it ends at fact %d, and %d were signed. %s", ErrNotExtended, c.head.Sequence, signed.Sequence, advice)
	case signed.Sequence > found.Sequence:
		fact, err := c.log.Fact(ctx, signed.Sequence)
		if err != nil {
			return err
		}
		found = fact.Position
	}
	if found.Hash != signed.Hash {
		return fmt.Errorf("%w: fact %d is not the one that was signed. %s", ErrNotExtended, signed.Sequence, advice)
	}
	return nil
}
