// Package fold keeps a type under the path that the deprecated Spec functions were released with.
package fold

import "github.com/fleetfold/fleetfold/internal/core/fold"

// A Spec describes a projection.
type Spec struct{ fold.Spec }
