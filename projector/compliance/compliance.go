// Package compliance is kept for the programs that import it.
//
// Deprecated: use package projector, which runs every projection.
package compliance

import (
	"github.com/fleetfold/fleetfold/internal/products/ocm/compliance"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// Spec describes the projection.
func Spec() fold.Spec { return fold.Spec{Spec: compliance.Spec()} }
