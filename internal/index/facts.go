package index

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

func (v *view) Locate(ctx context.Context, bound query.Bound) (events.Position, error) {
	return query.First(read(ctx, v.db, key{tablePositions}, func(c cursor, yield func(events.Position) bool) error {
		found := v.reach.Pruning.Through
		if bound.Fact < found.Sequence || !bound.Time.IsZero() && bound.Time.Before(found.Time) {
			return nil
		}
		// Facts are in the order of their times.
		for high := min(bound.Fact, v.reach.Head.Sequence); found.Sequence < high; {
			middle := high
			if !bound.Time.IsZero() {
				middle -= (high - found.Sequence) / 2
			}
			var at place
			if target := (key{tablePositions}).inverted(middle); !c.SeekGE(target) || !bytes.Equal(c.Key(), target) {
				return fmt.Errorf("it lacks fact %d", middle)
			}
			if err := decode(c.Value(), &at); err != nil {
				return err
			}
			if !bound.Time.IsZero() && at.Time.After(bound.Time) {
				high = middle - 1
			} else {
				found = events.Position{Log: v.reach.Head.Log, Sequence: middle, Time: at.Time, Hash: at.Hash}
			}
		}
		yield(found)
		return nil
	}))
}

func (v *view) Facts(ctx context.Context, selection query.FactSelection) iter.Seq2[events.Fact, error] {
	through := min(selection.Through, v.reach.Head.Sequence)
	prefix, subjectOf := factTable(selection)
	return join(ctx, v.db, prefix, tableFacts, func(c, facts cursor, yield func(events.Fact) bool) error {
		start := prefix.copy().inverted(through)
		if selection.Owner != "" {
			start = prefix
		}
		for c.SeekGE(start); c.Valid(); c.Next() {
			subject, sequence := subjectOf(c), through
			if selection.Owner == "" {
				sequence = ^numberAt(c.Key(), numberSize)
			}
			versions := key{tableFacts}.text(subject)
			facts.SeekGE(versions.copy().inverted(sequence))
			if !facts.within(versions) && selection.Owner != "" {
				continue
			}
			if !facts.within(versions) {
				return fmt.Errorf("it lacks fact %d", sequence)
			}
			var fact query.FlatFact
			if err := decode(facts.Value(), &fact); err != nil || !yield(fact.Fact()) {
				return err
			}
		}
		return nil
	})
}

// factTable returns the rows that point at a selection's facts, and a call that gives the subject of each.
func factTable(selection query.FactSelection) (key, func(cursor) string) {
	namespace := query.NamespaceSubject(selection.Kind, selection.Namespace)
	switch {
	case selection.Owner != "":
		prefix := key{tableOwners}.text(namespace, selection.Owner)
		return prefix, func(c cursor) string {
			subject, _ := cutText(c.Key()[len(prefix):], "")
			return subject
		}
	case selection.Kind != "":
		return key{tableByKind}.text(kindSubject(namespace)), func(c cursor) string { return string(c.Value()) }
	case selection.Subject == events.RequestSubjects:
		return key{tableByKind}.text(selection.Subject), func(c cursor) string { return string(c.Value()) }
	case selection.Lifecycle:
		return key{tableLifecycle}.text(selection.Subject), func(cursor) string { return selection.Subject }
	case selection.Subject != "":
		return key{tableFacts}.text(selection.Subject), func(cursor) string { return selection.Subject }
	}
	return key{tablePositions}, func(c cursor) string {
		var at place
		_ = decode(c.Value(), &at) // Without a subject, the fact is found lacking.
		return at.Subject
	}
}
