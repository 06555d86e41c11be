package query

import (
	"context"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// HasCandidates reports whether a selection may have keys that a hub can choose not to store.
func (s *Selection) HasCandidates() bool {
	candidates := *s
	candidates.Entities = []events.Entity{events.EntityCandidate}
	return (len(s.Entities) == 0 || slices.Contains(s.Entities, events.EntityCandidate)) && len(candidates.Reads()) > 0
}

// OmitsCandidates reports whether the settings at a fact keep candidates from being stored.
func (p *Past) OmitsCandidates(ctx context.Context, fact uint64) (bool, error) {
	last, err := First(p.Facts(ctx, FactSelection{Subject: events.FactSubject(events.Settings{}), Through: fact}))
	if err != nil || last.Sequence == 0 {
		return false, err
	}
	body, err := last.Body()
	settings, _ := body.(events.Settings)
	return settings.OmitCandidates, err
}

// withOmitted adds to the stored items the selected candidates that were not stored. It folds for those alone.
func (s State) withOmitted(ctx context.Context, selection Selection, stored iter.Seq2[Item, error]) iter.Seq2[Item, error] {
	if s.At.Sequence == 0 || !selection.HasCandidates() {
		return stored
	}
	omitted, err := s.past.OmitsCandidates(ctx, s.At.Sequence)
	if err == nil && !omitted {
		return stored
	}
	var folded State
	if err == nil {
		folded, err = s.past.fold(ctx, s.At, events.EntityCandidate.Projections())
	}
	if err != nil {
		return Failed[Item](err)
	}
	selection.Entities = []events.Entity{events.EntityCandidate}
	// Those from before the setting stay stored for as long as the projection is stale.
	stored = keep(stored, func(item Item) bool { return item.Entity != events.EntityCandidate })
	return Merge(func(a, b *Item) int { return a.Compare(b.Key) }, stored, folded.Items(ctx, selection))
}
