package whatif

import (
	"cmp"
	"context"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/internal/products"
)

// ErrUnknownCluster means that the hub has no such cluster, and no binding names it.
var ErrUnknownCluster = products.ErrUnknownCluster

// ReasonNamespacedPlacement goes with the verdict Invalid on a placement that no eviction request can name.
const ReasonNamespacedPlacement = products.ReasonNamespacedPlacement

type (
	// A DrainPreview says what would come of evicting everything from some clusters.
	DrainPreview = products.DrainPreview
	// An Eviction is the verdict that one request would get.
	Eviction = products.Eviction
	// A Breach is a placement that would have fewer available bindings than its budget intends.
	Breach = products.Breach
)

// Drain judges one eviction request for each placement with a binding on the clusters: cluster by
// cluster as given, and on each by namespace and name. An allowed one counts against those after it.
func Drain(ctx context.Context, log *eventlog.Log, clusters []string, options Options) (DrainPreview, error) {
	s, err := openSandbox(ctx, log, options)
	if err != nil {
		return DrainPreview{}, err
	}
	preview, err := products.Drain(s, clusters)
	return preview, cmp.Or(err, s.err)
}
