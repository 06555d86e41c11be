package eventlog

import (
	"context"
	"iter"
	"slices"
)

// Find yields what [Decisions.Read] does, but for [Follow]. If the filters are all about one name,
// it takes what it can from the index, which is a small part of the stream's size.
func (d *Decisions) Find(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	return func(yield func(StoredDecision, error) bool) {
		done, more := d.findIndexed(ctx, after, through, filters, func(decision StoredDecision) bool { return yield(decision, nil) })
		if more {
			d.Read(ctx, done, through, filters...)(yield)
		}
	}
}

// findIndexed returns the sequence up to which it has yielded all matches, and whether yield wants
// more. It stops at any fault, since the stream has those decisions too.
func (d *Decisions) findIndexed(
	ctx context.Context, after, through uint64, filters []string, yield func(StoredDecision) bool,
) (done uint64, more bool) {
	shelf, ok := commonShelf(filters)
	if !ok || after >= through {
		return after, true
	}
	stored, _ := d.hub.store.openStream(ctx, resourceName(d.hub.name, indexPart))
	if stored == nil {
		return after, true
	}
	x := &index{decisions: d, stream: stored}
	runs, floor, _ := x.runs(ctx)
	if len(runs) > 0 && after < floor {
		for decision, err := range d.Read(ctx, after, min(floor, through), filters...) {
			if err != nil || !yield(decision) {
				return after, err != nil
			}
			after = decision.Sequence
		}
	}
	wanted := func(decision *StoredDecision) bool {
		return after < decision.Sequence && decision.Sequence <= through &&
			slices.ContainsFunc(filters, func(filter string) bool { return subjectMatches(filter, decision.Subject) })
	}
	for _, r := range runs {
		if r.Through.Sequence <= after || r.After >= through {
			continue
		}
		for decision, err := range unbundle(x.shelf(ctx, r, shelf), wanted) {
			if err != nil || !yield(decision) {
				return after, err != nil
			}
			after = decision.Sequence
		}
		after = r.Through.Sequence
	}
	return after, true
}
