package query

import (
	"context"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/segment"
)

func (u *unsealed) Facts(ctx context.Context, selection FactSelection) iter.Seq2[events.Fact, error] {
	switch {
	case selection.Standing && u.isLive(selection.Through):
		return u.live.Facts(ctx, selection)
	case selection.Owner != "":
		return u.owned(ctx, selection)
	case !u.isLive(selection.Through):
		return u.sealedFacts(ctx, selection)
	}
	return flow.Fallible(func(yield func(events.Fact, error) bool) error {
		rest := selection
		rest.Through = u.seal.Through.Sequence
		for fact, err := range u.live.Facts(ctx, selection) {
			// If the base has a subject at all it has the last fact on it, which is all that most callers want.
			sealed := fact.Sequence <= u.seal.Through.Sequence
			if err == nil && sealed && (selection.Subject == "" || selection.Lifecycle) {
				break
			}
			if err != nil || !yield(fact, nil) {
				return err
			}
			if sealed {
				rest.Through = fact.Sequence - 1
				break
			}
		}
		u.sealedFacts(ctx, rest)(yield)
		return nil
	})
}

func (u *unsealed) sealedFacts(ctx context.Context, selection FactSelection) iter.Seq2[events.Fact, error] {
	wanted := segment.Selection{Through: selection.Through, Reverse: true}
	if subjects := selection.subjects(); subjects != "" {
		wanted.Subjects = []string{subjects}
	}
	if selection.Lifecycle {
		wanted.Types = []string{events.FactObjectAdded, events.FactObjectDeleted}
	}
	if segment.HasFacts(selection.Subject) {
		return matching(inSliceOrder(true, u.sealed.Catalog.Facts), wanted)
	}
	return u.backTo(ctx, &u.sealed.Segments[0], wanted)
}

// backTo yields the wanted facts from the newest to a segment's first, and then those of its opening.
func (u *unsealed) backTo(ctx context.Context, from *segment.Entry, wanted segment.Selection) iter.Seq2[events.Fact, error] {
	opening := flow.Fallible(func(yield func(events.Fact, error) bool) error {
		facts, err := u.sealed.BaseFacts(ctx, from)
		if err == nil {
			matching(inSliceOrder(true, facts), wanted)(yield)
		}
		return err
	})
	return Concat(u.sealed.From(from).Facts(ctx, wanted), opening)
}

func matching(facts iter.Seq2[events.Fact, error], wanted segment.Selection) iter.Seq2[events.Fact, error] {
	return keep(facts, func(fact events.Fact) bool {
		return fact.Sequence <= wanted.Through && wanted.Matches(fact.Type, fact.Subject)
	})
}

// owned finds the objects that a base or the facts after it show, and then those that were deleted before that base.
func (u *unsealed) owned(ctx context.Context, selection FactSelection) iter.Seq2[events.Fact, error] {
	wanted := segment.Selection{
		Filter: segment.Filter{Subjects: []string{NamespaceSubject(selection.Kind, selection.Namespace) + "*"}}, Through: selection.Through, Reverse: true,
	}
	seen := map[string]bool{}
	isLast := func(fact events.Fact) bool {
		first := !seen[fact.Subject]
		seen[fact.Subject] = true
		// One that shows no owner, as after a deletion that nobody saw, may have had this one.
		owners := products.Rules.OwnersIn(fact.Data)
		return first && (len(owners) == 0 || slices.Contains(owners, selection.Owner))
	}
	base, since := u.seal.Through.Sequence, u.live.Facts(ctx, selection)
	if !u.isLive(selection.Through) {
		from := u.sealed.Nearest(selection.Through, func(*segment.Opening) bool { return true })
		base, since = from.After.Sequence, u.backTo(ctx, from, wanted)
	}
	if selection.Standing {
		return keep(since, isLast)
	}
	wanted.Through, wanted.Types = base, []string{events.FactObjectDeleted}
	deleted := flow.Fallible(func(yield func(events.Fact, error) bool) error {
		for fact, err := range keep(u.sealed.Facts(ctx, wanted), isLast) {
			// An index leaves out an object of the same name that has since belonged to another.
			var later events.Fact
			if err == nil && u.isLive(selection.Through) && u.reach.Indexed {
				later, err = First(u.live.Facts(ctx, FactSelection{Subject: fact.Subject, Through: selection.Through}))
			}
			if err != nil || later.Sequence == 0 && !yield(fact, nil) {
				return err
			}
		}
		return nil
	})
	return Concat(keep(since, isLast), deleted)
}
