package projector

import (
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

// A Scope is the part of the answers that is wanted. A fold of that part alone is quicker and smaller,
// and gives it the same values. Such a fold may lack objects, makes no base, and its snapshot holds only its own projections. The zero
// value is everything.
type Scope struct {
	// Projections, unless empty, are the only ones to fold.
	Projections []events.Projection
	// Name is that of the keys that are wanted.
	//
	// Deprecated: it is ignored, and a fold has the keys of every name.
	Name string
}

// New is [New] for the scope.
func (s Scope) New() *Fold { return (*Fold)(products.Rules.New(s.inner())) }

// Restore is [Restore] for the scope.
func (s Scope) Restore(records iter.Seq2[[]byte, error]) (*Fold, error) {
	engine, err := products.Rules.Restore(s.inner(), records)
	return (*Fold)(engine), err
}

// Parse is [Parse] for the scope's folds alone.
func (s Scope) Parse(fact events.Fact) (Input, error) {
	decoded, err := products.Rules.Parse(s.inner(), fact)
	return Input{decoded}, err
}

// Scope returns the scope that made the fold.
func (f *Fold) Scope() Scope { return Scope{Projections: f.engine().Scope().Projections} }

func (s Scope) inner() fold.Scope { return fold.Scope{Projections: s.Projections} }
