package eventlog

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strconv"
)

// Find yields what [Decisions.Read] does, but for [Follow]. If each filter names its entity and its
// name, it takes what it can from the index, which is a small part of the stream's size.
func (d *Decisions) Find(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	return func(yield func(StoredDecision, error) bool) {
		done := after
		read := func(end uint64) bool {
			for decision, err := range d.Read(ctx, done, end, filters...) {
				if !yield(decision, err) || err != nil {
					return false
				}
			}
			return true
		}
		for s, decisions := range d.bundled(ctx, after, through, filters) {
			if s.After > done && !read(s.After) {
				return
			}
			for _, decision := range decisions {
				if decision.Sequence > done && !yield(decision, nil) {
					return
				}
			}
			done = max(done, s.Through.Sequence)
		}
		read(through)
	}
}

// bundled yields each segment within a range that the index has whole, and its decisions that
// match. It ends at any fault, since the stream has them too.
func (d *Decisions) bundled(ctx context.Context, after, through uint64, filters []string) iter.Seq2[segment, []StoredDecision] {
	wanted := func(decision StoredDecision) bool {
		return decision.Sequence <= through && slices.ContainsFunc(filters, func(filter string) bool { return matches(filter, decision.Subject) })
	}
	return func(yield func(segment, []StoredDecision) bool) {
		subjects := d.shelvesOf(filters)
		if len(subjects) == 0 || after >= through {
			return
		}
		index, _ := d.hub.store.openStream(ctx, resourceName(d.hub.name, indexPart))
		if index == nil {
			return
		}
		last, floor, err := d.indexed(ctx, index)
		if err != nil || last.Sequence == 0 {
			return
		}
		var open gathering
		for msg, err := range index.read(ctx, query{through: index.info.State.LastSeq, filters: subjects}) {
			if err != nil {
				return
			}
			s, ok := segmentOf(msg)
			if ok && s.After >= through {
				return
			}
			ofThisStream := ok && s.Through.Log == last.Log && s.Through.Epoch == last.Epoch && s.Through.Sequence <= last.Sequence
			if !ofThisStream || s.After < floor || s.Through.Sequence <= after {
				continue
			}
			if open.add(s, msg, wanted); len(open.shelves) == len(subjects) && !yield(s, open.take()) {
				return
			}
		}
	}
}

// shelvesOf returns the subjects of the shelves that have all that some filters select, or nothing if any shelf may.
func (d *Decisions) shelvesOf(filters []string) (subjects []string) {
	for _, filter := range filters {
		shelf, ok := shelfOf(filter)
		if !ok {
			return nil
		}
		subjects = append(subjects, d.shelfSubject(strconv.Itoa(shelf)))
	}
	slices.Sort(subjects)
	return slices.Compact(subjects)
}

// A gathering holds the bundles of one segment that have been read.
type gathering struct {
	segment   segment
	shelves   []string
	decisions []StoredDecision
}

func (g *gathering) add(s segment, msg *message, wanted func(StoredDecision) bool) {
	if s != g.segment || slices.Contains(g.shelves, msg.subject) {
		*g = gathering{segment: s}
	}
	if decisions, err := unbundle(msg.payload, wanted); err == nil {
		g.shelves, g.decisions = append(g.shelves, msg.subject), append(g.decisions, decisions...)
	}
}

func (g *gathering) take() []StoredDecision {
	decisions := g.decisions
	*g = gathering{}
	slices.SortFunc(decisions, func(a, b StoredDecision) int { return cmp.Compare(a.Sequence, b.Sequence) })
	return decisions
}
