// Package placement is kept for the programs that import it.
//
// Deprecated: use package projector, which runs every projection.
package placement

import (
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/placement"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// Spec describes the projection.
func Spec() fold.Spec { return fold.Spec{Spec: placement.Spec()} }
