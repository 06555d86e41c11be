package archive

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/prune"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// A sealed log has short cuts, from which answers are given without a look at the events before them: the openings
// of segments, the store's base and kept decisions, and the copies in the catalog. Each is held against those events.

// A sealCheck does so for the facts. With a cut that has no segments it does nothing.
type sealCheck struct {
	cut
	// openings are by the fact that they stand at.
	openings map[uint64]*segment.Entry
	// copies are the catalog's facts that are still to come.
	copies []events.Fact
}

func newSealCheck(c cut) *sealCheck {
	check := &sealCheck{cut: c, openings: map[uint64]*segment.Entry{}}
	if c.sealed == nil {
		return check
	}
	for i, entry := range c.sealed.Segments {
		if entry.Opening != nil {
			check.openings[entry.After.Sequence] = &c.sealed.Segments[i]
		}
	}
	check.copies = slices.DeleteFunc(slices.Clone(c.sealed.Catalog.Facts), func(fact events.Fact) bool { return fact.Sequence <= c.pruning.Through.Sequence })
	return check
}

// headers also finds a missing segment at once, and not after all before it.
func (c *sealCheck) headers(ctx context.Context) error {
	if c.sealed == nil {
		return nil
	}
	return c.sealed.CheckHeaders(ctx)
}

// at follows each fact that the engine has folded.
func (c *sealCheck) at(ctx context.Context, fact events.Fact, engine *fold.Engine) error {
	if c.sealed == nil || fact.Sequence > c.seal.Through.Sequence {
		return nil
	}
	copied := len(c.copies) > 0 && c.copies[0].Sequence == fact.Sequence
	if copied != segment.HasFacts(fact.Subject) || copied && c.copies[0].Hash != fact.Hash {
		return &Fault{Fact: fact.Sequence, Problem: fmt.Sprintf("the catalog of segments differs from the log at fact %d", fact.Sequence)}
	}
	if copied {
		c.copies = c.copies[1:]
	}
	var (
		base  *events.Base
		rules map[events.Projection]int
		err   error
	)
	if entry := c.openings[fact.Sequence]; entry != nil {
		rules = entry.Opening.Rules
		base, err = c.sealed.Base(ctx, entry)
	} else if fact.Sequence == c.seal.Through.Sequence {
		rules = c.seal.Sealed.Rules
		base, err = c.log.PackedBase(ctx, c.seal)
	}
	// A newer seal has removed the store's base, and checked its own.
	if base == nil && query.Overtaken(err) {
		return nil
	}
	if base == nil {
		return err
	}
	return compareBase(base, rules, engine)
}

// compareBase passes over the projections that the base has under other rules, since no fold starts from those.
func compareBase(base *events.Base, rules map[events.Projection]int, engine *fold.Engine) error {
	current := slices.DeleteFunc(events.Projections(), func(p events.Projection) bool { return !products.Rules.Spec(p).MadeBy(rules) })
	if len(current) == 0 {
		return nil
	}
	restored, err := products.Rules.Restore(fold.Scope{Projections: current}, base.All())
	if err != nil {
		return &Fault{Fact: base.Through.Sequence, Problem: fmt.Sprintf("the base at fact %d is damaged: %v", base.Through.Sequence, err)}
	}
	if part := restored.Difference(engine); part != "" {
		return &Fault{Fact: base.Through.Sequence, Problem: fmt.Sprintf("the base at fact %d differs from the facts in %s", base.Through.Sequence, part)}
	}
	return nil
}

// sealedDecisions reads a projection's decisions from the first segment to the stream's tail, and checks their short cuts on the way.
func (c cut) sealedDecisions(
	ctx context.Context, projection events.Projection, stream *eventlog.Decisions, tail eventlog.StoredDecision,
) iter.Seq2[eventlog.StoredDecision, error] {
	first, mark := &c.sealed.Segments[0], c.seal.Streams.Of(projection)
	check := keptCheck{cut: c, projection: projection, stream: stream, pending: c.sealed.Segments[1:]}
	check.copies = slices.DeleteFunc(slices.Clone(c.sealed.Catalog.Decisions), func(d segment.Decision) bool { return d.Projection != projection })
	return flow.Fallible(func(yield func(eventlog.StoredDecision, error) bool) error {
		if tail.Sequence < mark.Sequence {
			return check.fault(tail.Sequence+1, `is missing: the stream ends before its segments do. Rebuild it with "fleetfold worker --once --rebuild `+string(projection)+`"`)
		}
		rest := flow.Fallible(func(yield func(eventlog.StoredDecision, error) bool) error {
			prune.ReadThrough(ctx, c.log, projection, stream, check.latest.Sequence, tail.Sequence)(yield)
			return nil
		})
		for decision, err := range query.Concat(prune.Stored(c.sealed.Kept(ctx, first, projection, segment.Selection{Through: query.End})), rest) {
			if err == nil && decision.Sequence <= mark.Sequence {
				err = check.take(ctx, decision)
			}
			if err != nil || !yield(decision, nil) {
				return err
			}
		}
		return nil
	})
}

// A keptCheck follows one projection's sealed decisions.
type keptCheck struct {
	cut
	projection events.Projection
	stream     *eventlog.Decisions
	latest     prune.Latest
	// pending are the segments whose openings are still to come, and copies the catalog's decisions that are.
	pending []segment.Entry
	copies  []segment.Decision
}

func (k *keptCheck) fault(sequence uint64, problem string) error {
	return &eventlog.DecisionError{Projection: k.projection, Sequence: sequence, Problem: problem}
}

func (k *keptCheck) take(ctx context.Context, decision eventlog.StoredDecision) error {
	k.latest.Take(decision)
	copied := len(k.copies) > 0 && k.copies[0].Sequence == decision.Sequence
	if copied != segment.HasDecisions(segment.EntityOf(decision.Subject)) || copied && !k.copies[0].Equal(decision.Decision) {
		return k.fault(decision.Sequence, "is not as the catalog of segments has it")
	}
	if copied {
		k.copies = k.copies[1:]
	}
	for ; len(k.pending) > 0; k.pending = k.pending[1:] {
		entry := &k.pending[0]
		if entry.Opening == nil {
			continue
		}
		if entry.Opening.Streams.Of(k.projection).Sequence > decision.Sequence {
			return nil
		}
		kept, err := query.Collect(prune.Stored(k.sealed.Kept(ctx, entry, k.projection, segment.Selection{Through: query.End})))
		if err == nil && entry.Opening.Streams.Of(k.projection).Sequence > 0 {
			err = k.compare(kept, "segment "+entry.Name)
		}
		if err != nil {
			return err
		}
	}
	if decision.Sequence < k.seal.Streams.Of(k.projection).Sequence {
		return nil
	}
	var kept []eventlog.StoredDecision
	start, err := prune.StartOf(ctx, k.stream, k.seal)
	if err == nil {
		kept, err = query.Collect(start.State)
	}
	// A newer seal may have purged some, and has checked them before it did.
	if now, nowErr := k.log.Pruning(ctx); err != nil || nowErr != nil || now.Fact != k.seal.Fact {
		return cmp.Or(err, nowErr)
	}
	return k.compare(kept, "the stream")
}

func (k *keptCheck) compare(kept []eventlog.StoredDecision, where string) error {
	if slices.EqualFunc(kept, k.latest.Decisions(), func(a eventlog.StoredDecision, b events.Decision) bool { return a.Equal(b) }) {
		return nil
	}
	return k.fault(k.latest.Sequence, "and those before it do not add up to what "+where+" keeps of them")
}
