package edits

import (
	"cmp"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

func anyEdit(*Edit) bool { return true }

// Behind returns, in order, the edits that an explanation rests on: the last of each input and of what is related
// to it, any earlier one that it cites, and those that cost it a binding. The rule read the inputs at a fact.
func (r *Reader) Behind(inputs []fold.Input, removals []fold.Removal, through uint64) (edits []Edit) {
	var found []*Edit
	queue, queued := slices.Clone(inputs), map[events.Ref]bool{}
	for _, input := range inputs {
		queued[input.Object] = true
	}
	for ; len(queue) > 0; queue = queue[1:] {
		ref, cited := queue[0].Object, queue[0].Fact
		v := r.standing(ref, through, cited > 0)
		if v == nil {
			continue
		}
		// What controllers write is the hub at work, and only its deletion may be somebody's doing.
		leaving := v.deleting() || v.Change == events.ObjectDeleted
		if !v.generated() || leaving && r.audited {
			last := r.Last(ref, through, func(e *Edit) bool { return !v.generated() || e.Action != Changed })
			found = append(found, last)
			if last != nil && 0 < cited && cited < last.Fact {
				found = append(found, r.at(ref, cited))
			}
		}
		if related := v.known.Edits.Related; related != nil && !leaving {
			for _, other := range related(ref, v.object()) {
				if !queued[other] {
					queue, queued[other] = append(queue, fold.Input{Object: other}), true
				}
			}
		}
	}
	for _, removal := range removals {
		found = append(found, r.behindRemoval(removal))
	}
	for _, e := range found {
		// An addition without an author or a tool says nothing that its citation does not.
		if e != nil && (e.Action != Added || e.By() != "" || len(e.Details) > 0) {
			edits = append(edits, *e)
		}
	}
	slices.SortFunc(edits, func(a, b Edit) int { return cmp.Compare(a.Fact, b.Fact) })
	return slices.CompactFunc(edits, func(a, b Edit) bool { return a.Fact == b.Fact })
}

// standing returns an object's last version up to a fact, or nil. It looks for one that is gone only if there is known to be one.
func (r *Reader) standing(ref events.Ref, through uint64, exists bool) *version {
	if products.Find(ref.Kind) == nil {
		return nil
	}
	selection := query.FactsAbout(ref, through)
	selection.Standing = !exists
	for v := range r.versions(r.past.Facts(r.ctx, selection)) {
		return v
	}
	return nil
}

// at returns the edit that a fact records, or nil.
func (r *Reader) at(ref events.Ref, fact uint64) *Edit {
	if e := r.Last(ref, fact, anyEdit); e != nil && e.Fact == fact {
		return e
	}
	return nil
}

func (r *Reader) behindRemoval(removal fold.Removal) *Edit {
	if removal.Cause == fold.CauseUnknown || removal.Evidence == 0 {
		return r.at(removal.Binding, removal.Fact)
	}
	fact, err := query.First(r.past.Facts(r.ctx, query.FactSelection{Through: removal.Evidence}))
	if !r.ok(err) || fact.Sequence != removal.Evidence {
		return nil
	}
	if v := r.decode(fact); v != nil && !v.generated() {
		return r.Last(v.Ref, v.Fact, anyEdit)
	}
	return nil
}
