package query

import (
	"context"
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/segment"
)

// FactsAfter is [Queries.Facts] of a subject or a kind, without the facts up to one. It opens no segment that lies before that.
func (p *Past) FactsAfter(ctx context.Context, selection FactSelection, after uint64) iter.Seq2[events.Fact, error] {
	if p.sealed == nil {
		return downTo(p.Facts(ctx, selection), after)
	}
	seal := p.sealed.seal.Through.Sequence
	live := downTo(p.sealed.live.Facts(ctx, selection), max(after, seal))
	if after >= seal {
		return live
	}
	wanted := segment.Selection{After: after, Through: min(selection.Through, seal), Reverse: true}
	wanted.Subjects = []string{selection.subjects()}
	if after >= p.Pruning.Through.Sequence {
		return Concat(live, p.sealed.sealed.Facts(ctx, wanted))
	}
	return Concat(live, downTo(p.sealed.backTo(ctx, &p.sealed.sealed.Segments[0], wanted), after))
}

func downTo(facts iter.Seq2[events.Fact, error], after uint64) iter.Seq2[events.Fact, error] {
	return func(yield func(events.Fact, error) bool) {
		for fact, err := range facts {
			if err == nil && fact.Sequence <= after || !yield(fact, err) {
				return
			}
		}
	}
}

// Audited reports whether the log has ever recorded a request. A base keeps the last.
func (p *Past) Audited(ctx context.Context) (bool, error) {
	last, err := First(p.Facts(ctx, FactSelection{Subject: events.RequestSubjects, Through: p.Head.Sequence, Standing: true}))
	return last.Sequence > 0, err
}
