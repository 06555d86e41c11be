// Package resources is kept for the programs that import it.
//
// Deprecated: use package projector, which runs every projection.
package resources

import (
	"github.com/fleetfold/fleetfold/internal/products/kubefleet/resources"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// Spec describes the projection.
func Spec() fold.Spec { return fold.Spec{Spec: resources.Spec()} }
