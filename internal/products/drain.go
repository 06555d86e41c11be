package products

import "github.com/fleetfold/fleetfold/internal/products/kubefleet/whatif"

// Only KubeFleet has evictions, so its preview of a drain is the only one.
var (
	Drain             = whatif.Drain
	ErrUnknownCluster = whatif.ErrUnknownCluster
)

// ReasonNamespacedPlacement is a reason that only a preview gives.
const ReasonNamespacedPlacement = whatif.ReasonNamespacedPlacement

type (
	// A DrainPreview is what Drain returns.
	DrainPreview = whatif.DrainPreview
	// An Eviction is one verdict in it.
	Eviction = whatif.Eviction
	// A Breach is a budget that it would break.
	Breach = whatif.Breach
)
