package projector

import (
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// A Scope makes folds of only some projections, which are quicker and smaller, and give those
// projections the same answers. Such a fold may lack the objects that none of them reads, and makes no
// snapshot or base. The zero value is not usable.
type Scope struct {
	specs []fold.Spec
	whole bool
}

// Only returns the scope of some projections, or of all if none is named.
func Only(projections ...events.Projection) Scope {
	s := Scope{specs: specs(), whole: true}
	for i := range s.specs {
		if len(projections) > 0 && !slices.Contains(projections, s.specs[i].Name) {
			s.specs[i].Skipped, s.whole = true, false
		}
	}
	return s
}

// New is [New] for the scope.
func (s Scope) New() *Fold { return &Fold{engine: fold.NewEngine(s.specs...), scope: s} }

// Restore is [Restore] for the scope.
func (s Scope) Restore(records iter.Seq2[[]byte, error]) (*Fold, error) {
	engine, err := fold.Restore(records, s.specs...)
	if err != nil {
		return nil, err
	}
	return &Fold{engine: engine, scope: s}, nil
}

// Parse is [Parse] for the scope's folds alone.
func (s Scope) Parse(fact events.Fact) (Input, error) {
	if s.whole {
		return Parse(fact)
	}
	decoded, err := fold.ParseFor(s.specs, fact)
	return Input{decoded}, err
}

// Scope returns the scope that made the fold.
func (f *Fold) Scope() Scope { return f.scope }
