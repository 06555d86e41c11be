package compliance

import (
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// unavailable returns the condition that says so of a managed cluster, or nil.
func unavailable(cluster *fold.Object) *events.Condition {
	if view := fold.View[kube.ManagedCluster](cluster); view != nil {
		return view.Unavailable()
	}
	return nil
}

const unavailableRule = "A managed cluster is warned of while its Available condition is False or Unknown."

// watchCluster keeps a cluster's ClusterUnavailable warning, and marks its entries that say otherwise.
func (p *projection) watchCluster(ledger *fold.Ledger, cluster string) {
	object := p.world.Object(events.KindManagedCluster, "", cluster)
	condition := unavailable(object)
	for name := range p.roots {
		entry := fold.Published[events.PolicyCluster](ledger, key(events.EntityPolicyCluster, name, cluster))
		if entry != nil && entry.Unreachable != (condition != nil) {
			p.mark(name.Namespace, name.Name).clusters.Add(cluster)
		}
	}
	switch warning := events.WarningClusterUnavailable.Key(events.AboutCluster, "", cluster); {
	case condition == nil || object.View.Meta().Deleting():
		ledger.Remove(warning)
	case ledger.Get(warning) == nil:
		ledger.Raise(warning, &events.Warning{
			Type: events.WarningClusterUnavailable, About: events.AboutCluster, Since: condition.LastTransitionTime, Clusters: []string{cluster},
			Message: fold.Excerpt(fmt.Sprintf("The cluster's Available condition is %s (%s), so its policies show what it last reported.",
				condition.Status, condition.Reason)),
		})
	}
}
