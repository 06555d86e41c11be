package segment

import (
	"bytes"
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/flow"
)

// A Selection picks the facts after After, up to and including Through, or the decisions that those caused.
type Selection struct {
	Filter
	After, Through uint64
	// Reverse yields the newest first.
	Reverse bool
}

func (s Selection) overlaps(first, last uint64) bool { return last > s.After && first <= s.Through }

// isSearch tells a look for some events from a pass over all.
func (s Selection) isSearch() bool { return s.Reverse || len(s.Subjects) > 0 }

func inOrder[T any](items []T, reverse bool) iter.Seq2[int, T] {
	if reverse {
		return slices.Backward(items)
	}
	return slices.All(items)
}

// From returns a reader that passes over the segments before one.
func (r *Reader) From(first *Entry) *Reader {
	later := *r
	later.after = first.After.Sequence
	return &later
}

// each calls visit with the table of every segment that wanted accepts, until it reports false or an error.
func (r *Reader) each(ctx context.Context, reverse bool, wanted func(*Entry) bool, visit func(*Entry, *table) (bool, error)) error {
	for i := range inOrder(r.Segments, reverse) {
		entry := &r.Segments[i]
		if entry.After.Sequence < r.after || !wanted(entry) {
			continue
		}
		t, err := r.table(ctx, entry)
		if err != nil {
			return err
		}
		if more, err := visit(entry, t); !more || err != nil {
			return err
		}
	}
	return nil
}

// A placedBlock is a block of facts, and its segment.
type placedBlock struct {
	*factBlock
	entry *Entry
}

// factBlocks yields those that may have selected facts.
func (r *Reader) factBlocks(ctx context.Context, s Selection) iter.Seq2[placedBlock, error] {
	wanted := func(entry *Entry) bool { return s.overlaps(entry.After.Sequence+1, entry.Through.Sequence) }
	return flow.Fallible(func(yield func(placedBlock, error) bool) error {
		return r.each(ctx, s.Reverse, wanted, func(entry *Entry, t *table) (bool, error) {
			for _, block := range inOrder(t.Facts, s.Reverse) {
				if s.overlaps(block.After.Sequence+1, block.Through.Sequence) && block.Summary.mayHave(s.Filter) && !yield(placedBlock{&block, entry}, nil) {
					return false, nil
				}
			}
			return true, nil
		})
	})
}

// Facts yields the selected facts, each checked against the chain.
func (r *Reader) Facts(ctx context.Context, s Selection) iter.Seq2[events.Fact, error] {
	read := func(block placedBlock) ([]events.Fact, error) {
		return r.factsOf(ctx, block.entry, block.factBlock, s.isSearch())
	}
	return flow.Fallible(func(yield func(events.Fact, error) bool) error {
		for facts, err := range flow.Map(r.factBlocks(ctx, s), read) {
			if err != nil {
				return err
			}
			for _, fact := range inOrder(facts, s.Reverse) {
				if !s.overlaps(fact.Sequence, fact.Sequence) || !s.Matches(fact.Type, fact.Subject) {
					continue
				}
				// One event that is kept must not keep its block.
				fact.Data = bytes.Clone(fact.Data)
				if !yield(fact, nil) {
					return nil
				}
			}
		}
		return nil
	})
}

func (r *Reader) factsOf(ctx context.Context, entry *Entry, block *factBlock, search bool) ([]events.Fact, error) {
	return load(ctx, r, entry, block.Extent, search, func(data []byte) ([]events.Fact, error) { return decodeFacts(nil, data, block) })
}

// Locate returns the last sealed fact up to both a sequence and a time, or the place before the first. A zero time sets no bound.
func (r *Reader) Locate(ctx context.Context, sequence uint64, at time.Time) (events.Position, error) {
	if known := r.Fact(sequence); known != nil && at.IsZero() {
		return known.Position, nil
	}
	beyond := func(p events.Position) bool { return p.Sequence > sequence || !at.IsZero() && p.Time.After(at) }
	i := slices.IndexFunc(r.Segments, func(entry Entry) bool { return beyond(entry.Through) })
	if i < 0 {
		return r.Through(), nil
	}
	entry := &r.Segments[i]
	t, err := r.table(ctx, entry)
	if err != nil {
		return events.Position{}, err
	}
	i = slices.IndexFunc(t.Facts, func(block factBlock) bool { return beyond(block.Through) })
	if i < 0 {
		return events.Position{}, r.damaged(entry, errors.New("it ends before its last fact"))
	}
	found := t.Facts[i].After
	facts, err := r.factsOf(ctx, entry, &t.Facts[i], true)
	for _, fact := range facts {
		if !beyond(fact.Position) {
			found = fact.Position
		}
	}
	if found.Sequence == 0 {
		return events.Position{}, err
	}
	return found, err
}

// Decisions yields a projection's selected decisions.
func (r *Reader) Decisions(ctx context.Context, projection events.Projection, s Selection) iter.Seq2[Decision, error] {
	// A change of rules may add corrections to the last fact of the segment before.
	wanted := func(entry *Entry) bool { return s.overlaps(entry.After.Sequence, entry.Through.Sequence) }
	return flow.Fallible(func(yield func(Decision, error) bool) error {
		return r.each(ctx, s.Reverse, wanted, func(entry *Entry, t *table) (bool, error) {
			return r.yieldDecisions(ctx, entry, projection, t.Decisions[projection], s, yield)
		})
	})
}

// Stream yields a projection's decisions after a sequence.
func (r *Reader) Stream(ctx context.Context, projection events.Projection, after uint64) iter.Seq2[Decision, error] {
	wanted := func(entry *Entry) bool { return entry.Streams[projection] > after }
	return flow.Fallible(func(yield func(Decision, error) bool) error {
		return r.each(ctx, false, wanted, func(entry *Entry, t *table) (bool, error) {
			blocks := slices.DeleteFunc(slices.Clone(t.Decisions[projection]), func(block decisionBlock) bool { return block.Sequence <= after })
			return r.yieldDecisions(ctx, entry, projection, blocks, Selection{Through: entry.Through.Sequence}, func(decision Decision, _ error) bool {
				return decision.Sequence <= after || yield(decision, nil)
			})
		})
	})
}

func (r *Reader) yieldDecisions(
	ctx context.Context, entry *Entry, projection events.Projection, blocks []decisionBlock, s Selection, yield func(Decision, error) bool,
) (more bool, _ error) {
	decode := func(data []byte) ([]Decision, error) { return decodeDecisions(data, entry.Through.Log, projection) }
	for _, block := range inOrder(blocks, s.Reverse) {
		if !s.overlaps(block.FirstFact, block.LastFact) || !block.Summary.mayHave(s.Filter) {
			continue
		}
		decisions, err := load(ctx, r, entry, block.Extent, s.isSearch(), decode)
		if err != nil {
			return false, err
		}
		for _, decision := range inOrder(decisions, s.Reverse) {
			if !s.overlaps(decision.Fact, decision.Fact) || !s.Matches(decision.Type, decision.Subject) {
				continue
			}
			decision.Data = bytes.Clone(decision.Data)
			if !yield(decision, nil) {
				return false, nil
			}
		}
	}
	return true, nil
}

// Nearest returns the latest segment from whose start a reader can get to a fact: one with an opening that usable
// accepts, or else the first.
func (r *Reader) Nearest(fact uint64, usable func(*Opening) bool) *Entry {
	for i, entry := range slices.Backward(r.Segments) {
		if entry.Opening != nil && entry.After.Sequence <= fact && usable(entry.Opening) {
			return &r.Segments[i]
		}
	}
	return &r.Segments[0]
}

// Kept yields the selected decisions of a segment's opening, if it has one.
func (r *Reader) Kept(ctx context.Context, entry *Entry, projection events.Projection, s Selection) iter.Seq2[Decision, error] {
	return flow.Fallible(func(yield func(Decision, error) bool) error {
		if entry.Opening == nil || s.After >= entry.After.Sequence {
			return nil
		}
		t, err := r.table(ctx, entry)
		if err == nil {
			_, err = r.yieldDecisions(ctx, entry, projection, t.Kept[projection], s, yield)
		}
		return err
	})
}

// Base returns that of a segment's opening, or nil if it has none.
func (r *Reader) Base(ctx context.Context, entry *Entry) (*events.Base, error) {
	if entry.Opening == nil {
		return nil, nil
	}
	t, err := r.table(ctx, entry)
	if err != nil {
		return nil, err
	}
	base, err := bases.Pack(flow.Fallible(func(yield func([]byte, error) bool) error {
		for _, extent := range t.Base {
			lines, err := load(ctx, r, entry, extent, false, decodeLines)
			if err != nil || slices.ContainsFunc(lines, func(line []byte) bool { return !yield(line, nil) }) {
				return err
			}
		}
		return nil
	}))
	if err == nil && base.Digest != entry.Opening.Base {
		return nil, r.damaged(entry, errors.New("its base does not match its digest"))
	}
	return base, err
}

// BaseFacts returns those of [Reader.Base], in the log's order. It remembers the last base that it was asked for.
func (r *Reader) BaseFacts(ctx context.Context, entry *Entry) ([]events.Fact, error) {
	if entry.Opening == nil {
		return nil, nil
	}
	if known := r.baseFacts.Load(); known != nil && known.digest == entry.Opening.Base {
		return known.events.([]events.Fact), nil
	}
	base, err := r.Base(ctx, entry)
	if err != nil {
		return nil, err
	}
	facts, err := bases.AllFacts(base)
	if err == nil {
		r.baseFacts.Store(&cachedBlock{base.Digest, facts})
	}
	return facts, err
}
