package query

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/flow"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A CoverageChange is a fact about coverage, with the kinds that it names.
type CoverageChange struct {
	events.Fact
	Kinds []events.KindCoverage
}

// CoverageChanges yields those after one fact, up to and including another, the newest first.
func (p *Past) CoverageChanges(ctx context.Context, after, through uint64) iter.Seq2[CoverageChange, error] {
	facts := p.Facts(ctx, FactSelection{Subject: events.FactSubject(events.Coverage{}), Through: through})
	return flow.Map(downTo(facts, after), func(fact events.Fact) (CoverageChange, error) {
		body, err := fact.Body()
		coverage, _ := body.(events.Coverage)
		return CoverageChange{fact, coverage.Kinds}, err
	})
}

// Sightings say how the bridge learned of each change.
type Sightings struct {
	// coverage has each kind's changes of coverage, the newest first.
	coverage map[events.Kind][]covered
	pruned   uint64
}

type covered struct {
	fact  uint64
	state events.CoverageState
}

// Sightings returns those up to a fact.
func (p *Past) Sightings(ctx context.Context, through uint64) (Sightings, error) {
	s := Sightings{map[events.Kind][]covered{}, p.Pruning.Through.Sequence}
	for change, err := range p.CoverageChanges(ctx, 0, through) {
		if err != nil {
			return s, err
		}
		for _, kind := range change.Kinds {
			s.coverage[kind.Kind] = append(s.coverage[kind.Kind], covered{change.Sequence, kind.State})
		}
	}
	return s, nil
}

// Of says it of the change that a fact records.
func (s Sightings) Of(change *events.ObjectChange, fact uint64) fold.Seen {
	if change.Inferred {
		return fold.Inferred
	}
	for _, c := range s.coverage[change.Kind] {
		if c.fact <= fact && c.state == events.Listing {
			return fold.Listed
		} else if c.fact <= fact {
			return fold.Watched
		}
	}
	if fact <= s.pruned {
		// Only the last change of coverage outlives a prune.
		return ""
	}
	return fold.Watched
}

// Version decodes a fact about an object, and says how its change was seen.
func (s Sightings) Version(fact events.Fact) (fold.Version, error) {
	v, err := products.Rules.Version(fact)
	v.Seen = s.Of(&v.ObjectChange, v.Fact)
	return v, err
}

// InterruptedAfter reports whether any kind's coverage has changed since a fact.
func (s Sightings) InterruptedAfter(fact uint64) bool {
	for _, changes := range s.coverage {
		if changes[0].fact > fact {
			return true
		}
	}
	return false
}

// ChangesCoverage reports whether a fact does. The decisions that it causes are the net result of a listing.
func (s Sightings) ChangesCoverage(fact uint64) bool {
	for _, changes := range s.coverage {
		if _, found := slices.BinarySearchFunc(changes, fact, func(c covered, fact uint64) int { return cmp.Compare(fact, c.fact) }); found {
			return true
		}
	}
	return false
}
