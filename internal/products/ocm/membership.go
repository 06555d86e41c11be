package ocm

import (
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/product"
)

// membership has no heartbeat: that is in a Lease, which the hub itself turns into the Available condition.
func membership(view kube.Object, _ events.Heartbeat) product.Membership {
	conditions := view.(*kube.ManagedCluster).Status.Conditions
	switch accepted, available := conditions.Find("HubAcceptedManagedCluster"), conditions.Find("ManagedClusterConditionAvailable"); {
	case accepted != nil && accepted.Status == events.False:
		return product.Membership{Health: product.Joining, Why: "The hub does not accept it."}
	case available == nil:
		return product.Membership{Health: product.Joining, Why: "Its agent has not reported."}
	case available.Status == events.False:
		return product.Membership{Health: product.Unhealthy, Why: strings.TrimSpace("Its agent reports that it is not available. " + available.Message)}
	case available.Status != events.True:
		return product.Membership{Health: product.Lapsed, Why: "Its agent has stopped renewing its lease."}
	}
	return product.Membership{Health: product.Healthy}
}
