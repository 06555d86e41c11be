package fold

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A Scope is the projections that somebody wants. An engine leaves out the objects that they do not
// read, and gives them the same values as ever. The zero value is everything.
type Scope struct{ Projections []events.Projection }

func (s Scope) runs(projection events.Projection) bool {
	return len(s.Projections) == 0 || slices.Contains(s.Projections, projection)
}

// needs reports whether an engine of a scope holds the objects of a kind.
func (r *Rules) needs(scope Scope, kind events.Kind) bool {
	for i := range r.Specs {
		if scope.runs(r.Specs[i].Name) && r.Specs[i].Reads(kind) {
			return true
		}
	}
	return len(scope.Projections) == 0
}

// Parse decodes a fact for the engines of a scope.
func (r *Rules) Parse(scope Scope, fact events.Fact) (Fact, error) {
	if kind, ok := kindOf(fact); ok {
		if !r.needs(scope, kind) {
			// It confirms its kind all the same.
			return Fact{position: fact.Position, body: events.ObjectChange{Change: events.ObjectDeleted, Ref: events.Ref{Kind: kind}}}, nil
		}
		if input, ok := r.parseAtOnce(kind, fact); ok {
			return input, nil
		}
	}
	return r.parseInSteps(fact)
}
