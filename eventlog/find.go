package eventlog

import (
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/internal/flow"
)

// unindexedAhead is how many matches may wait while the index's are yielded.
const unindexedAhead = 256

// Find yields what [Decisions.Read] does, but for [Follow]. If the filters are all about one name,
// it takes what it can from the index, which is a small part of the stream's size.
func (d *Decisions) Find(ctx context.Context, after, through uint64, filters ...string) iter.Seq2[StoredDecision, error] {
	shelf, ok := commonShelf(filters)
	if !ok || after >= through {
		return d.Read(ctx, after, through, filters...)
	}
	return func(yield func(StoredDecision, error) bool) {
		x, runs := d.openIndex(ctx)
		if len(runs) == 0 {
			d.Read(ctx, after, through, filters...)(yield)
			return
		}
		indexed := min(max(after, runs[len(runs)-1].Through.Sequence), through)
		// The server scans the rest while the index is read.
		rest := flow.Ahead(ctx, unindexedAhead, func(ctx context.Context) iter.Seq2[StoredDecision, error] {
			return d.Read(ctx, indexed, through, filters...)
		})
		defer rest.Stop()
		s := search{decisions: d, filters: filters, done: after, through: indexed, yield: yield}
		if s.inStream(ctx, runs[0].After) && s.inIndex(ctx, x, runs, shelf) && s.inStream(ctx, indexed) {
			rest.All(yield)
		}
	}
}

// openIndex gives no runs after any fault, since the stream has those decisions too.
func (d *Decisions) openIndex(ctx context.Context) (*index, []run) {
	stored, _ := d.hub.store.openStream(ctx, resourceName(d.hub.name, indexPart))
	if stored == nil {
		return nil, nil
	}
	x := &index{decisions: d, stream: stored}
	runs, _, _ := x.runs(ctx)
	return x, runs
}

// A search has yielded all matches up to done. Its steps report whether it goes on.
type search struct {
	decisions     *Decisions
	filters       []string
	done, through uint64
	yield         func(StoredDecision, error) bool
}

func (s *search) inStream(ctx context.Context, through uint64) bool {
	through = min(through, s.through)
	for decision, err := range s.decisions.Read(ctx, s.done, through, s.filters...) {
		if !s.yield(decision, err) || err != nil {
			return false
		}
	}
	s.done = max(s.done, through)
	return true
}

// inIndex leaves to the next step whatever follows a fault.
func (s *search) inIndex(ctx context.Context, x *index, runs []run, shelf int) bool {
	for _, r := range runs {
		if r.Through.Sequence <= s.done || r.After >= s.through {
			continue
		}
		for decision, err := range unbundle(x.shelf(ctx, r, shelf), s.filters) {
			if err != nil {
				return true
			}
			if s.done < decision.Sequence && decision.Sequence <= s.through {
				if s.done = decision.Sequence; !s.yield(decision, nil) {
					return false
				}
			}
		}
		s.done = r.Through.Sequence
	}
	return true
}
