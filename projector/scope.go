package projector

import (
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// A Scope is the part of the answers that is wanted. A fold of that part alone is quicker and smaller,
// and gives it the same values. Such a fold may lack objects, and makes no snapshot or base. The zero
// value is everything.
type Scope struct {
	// Projections, unless empty, are the only ones to fold.
	Projections []events.Projection
	// Name, unless empty, is that of the keys that are wanted, in any namespace, besides those of
	// freshness. Other keys may be missing or wrong.
	Name string
}

// New is [New] for the scope.
func (s Scope) New() *Fold { return &Fold{fold.Focus(s).NewEngine(specs...), s} }

// Restore is [Restore] for the scope.
func (s Scope) Restore(records iter.Seq2[[]byte, error]) (*Fold, error) {
	engine, err := fold.Focus(s).Restore(records, specs...)
	if err != nil {
		return nil, err
	}
	return &Fold{engine, s}, nil
}

// Parse is [Parse] for the scope's folds alone.
func (s Scope) Parse(fact events.Fact) (Input, error) {
	decoded, err := fold.Focus(s).Parse(specs, fact)
	return Input{decoded}, err
}

// Scope returns the scope that made the fold.
func (f *Fold) Scope() Scope { return f.scope }
