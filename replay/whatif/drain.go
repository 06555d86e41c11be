package whatif

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector"
)

// ErrUnknownCluster means that the hub has no such cluster, and no binding names it.
var ErrUnknownCluster = errors.New("the cluster is not known")

// ReasonNamespacedPlacement goes with the verdict Invalid on a ResourcePlacement, which no eviction request can name.
const ReasonNamespacedPlacement events.EvictionReason = "NamespacedPlacement"

// A DrainPreview says what would come of evicting everything from some clusters.
type DrainPreview struct {
	// At is the last fact that the preview rests on.
	At       events.Position `json:"at"`
	Clusters []string        `json:"clusters"`
	// Drainable is true if every eviction would be allowed.
	Drainable bool `json:"drainable"`
	// Evictions are in the order in which they were judged.
	Evictions []Eviction `json:"evictions"`
	// Breaches are by placement.
	Breaches []Breach `json:"breaches"`
	// Notes say what the preview cannot speak for.
	Notes []string `json:"notes,omitempty"`
}

// An Eviction is the verdict that one request would get.
type Eviction struct {
	// Namespace is set for a ResourcePlacement.
	Namespace string                `json:"namespace,omitempty"`
	Placement string                `json:"placement"`
	Cluster   string                `json:"cluster"`
	Verdict   events.Verdict        `json:"verdict"`
	Reason    events.EvictionReason `json:"reason"`
	Message   string                `json:"message"`
	// Budget is set where a budget decided. The preview's own requests are named "drain/CLUSTER/PLACEMENT" in it.
	Budget *events.BudgetEvidence `json:"budget,omitzero"`
}

// A Breach is a placement that would have fewer available bindings than its budget intends, once
// all that may leave has left and before anything replaces it.
type Breach struct {
	Placement string `json:"placement"`
	Available int    `json:"available"`
	Required  int    `json:"required"`
	// Already is true if the budget is breached without the drain too.
	Already bool `json:"already"`
}

// Drain judges one eviction request for each placement with a binding on the clusters: cluster by
// cluster as given, and on each by namespace and name. An allowed one counts against those after it.
func Drain(ctx context.Context, log *eventlog.Log, clusters []string, options Options) (DrainPreview, error) {
	s, err := openSandbox(ctx, log, options)
	if err != nil {
		return DrainPreview{}, err
	}
	if err := s.requireFresh(events.ProjectionEviction, events.ProjectionPlacement); err != nil {
		return DrainPreview{}, err
	}
	d := drain{sandbox: s, bindings: s.ObjectsOf(events.KindClusterResourceBinding, events.KindResourceBinding)}
	d.At = s.Position()
	for _, cluster := range clusters {
		if slices.Contains(d.Clusters, cluster) {
			continue
		}
		if err := d.request(cluster); err != nil {
			return DrainPreview{}, err
		}
	}
	d.readVerdicts()
	d.findBreaches()
	for _, binding := range d.bindings {
		if binding.View == nil {
			d.Notes = append(d.Notes, fmt.Sprintf("%s is malformed, so its cluster is not known and it is left out.", binding.Ref))
		}
	}
	return d.DrainPreview, s.err
}

type drain struct {
	DrainPreview
	*sandbox
	bindings []*projector.Object
}

func (e Eviction) request() string { return "drain/" + e.Cluster + "/" + e.Placement }

// parentOf returns nil for a binding that is malformed or belongs to no placement.
func parentOf(object *projector.Object) (string, *kube.Binding) {
	if binding, ok := object.View.(*kube.Binding); ok {
		if placement, owned := binding.Metadata.Labels.Lookup(kube.LabelParent); owned {
			return placement, binding
		}
	}
	return "", nil
}

func (d *drain) request(cluster string) error {
	var evictions []Eviction
	for _, object := range d.bindings {
		if placement, binding := parentOf(object); binding != nil && binding.Spec.TargetCluster == cluster {
			evictions = append(evictions, Eviction{Namespace: object.Namespace, Placement: placement, Cluster: cluster})
		}
	}
	if err := d.checkCluster(cluster, len(evictions) > 0); err != nil {
		return err
	}
	slices.SortFunc(evictions, func(a, b Eviction) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Placement, b.Placement))
	})
	evictions = slices.Compact(evictions)
	for _, eviction := range evictions {
		if eviction.Namespace == "" {
			request := new(kube.Eviction)
			request.Spec.PlacementName, request.Spec.ClusterName = eviction.Placement, cluster
			d.add(events.Ref{Kind: events.KindEviction, Name: eviction.request()}, request)
		}
	}
	d.Clusters, d.Evictions = append(d.Clusters, cluster), append(d.Evictions, evictions...)
	return nil
}

func (d *drain) checkCluster(cluster string, bound bool) error {
	exists := func(kind events.Kind) bool { return d.Object(events.Ref{Kind: kind, Name: cluster}) != nil }
	switch {
	case bound || exists(events.KindMemberCluster):
	case exists(events.KindManagedCluster) || exists(events.KindLegacyMemberCluster):
		d.Notes = append(d.Notes, fmt.Sprintf("Cluster %s belongs to OCM or to the legacy API, which have no evictions. What runs there is not judged.", cluster))
	default:
		return cmp.Or(d.requireFresh(events.ProjectionClusters),
			fmt.Errorf("%w: at fact %d the hub has no cluster %q, and no binding names it", ErrUnknownCluster, d.At.Sequence, cluster))
	}
	return nil
}

func (d *drain) readVerdicts() {
	state := d.State(events.ProjectionEviction)
	d.Drainable = true
	for i := range d.Evictions {
		e := &d.Evictions[i]
		if e.Namespace != "" {
			e.Verdict, e.Reason = events.Invalid, ReasonNamespacedPlacement
			e.Message = fmt.Sprintf("A namespaced placement cannot be evicted. Change its policy to take it off %s.", e.Cluster)
		} else if v, ok := state[events.Key{Entity: events.EntityEviction, Name: e.request()}].(*events.Eviction); ok {
			e.Verdict, e.Reason, e.Message, e.Budget = v.Verdict, v.Reason, v.Message, v.Budget
		}
		d.Drainable = d.Drainable && e.Verdict == events.Allowed
	}
}

// findBreaches has the projection do the arithmetic. A raised warning keeps its first numbers, so
// the budgets are taken away, and come back in a listing that finds the leaving bindings gone.
func (d *drain) findBreaches() {
	before := d.State(events.ProjectionEviction)
	budgets := map[string]*projector.Object{}
	for _, e := range d.Evictions {
		budget := d.Object(events.Ref{Kind: events.KindBudget, Name: e.Placement})
		if e.Verdict == events.Allowed && budget != nil && budget.View != nil {
			budgets[e.Placement] = budget
			d.remove(budget.Ref)
		}
	}
	cover := func(state events.CoverageState) {
		d.record(events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindBudget, State: state}}})
	}
	cover(events.Listing)
	for _, object := range d.bindings {
		if placement, binding := parentOf(object); binding != nil && object.Namespace == "" && budgets[placement] != nil {
			reservation := events.Key{Entity: events.EntityReservation, Name: placement, Cluster: binding.Spec.TargetCluster, Item: object.Name}
			if binding.Deleting() || before[reservation] != nil {
				d.remove(object.Ref)
			}
		}
	}
	placements := slices.Sorted(maps.Keys(budgets))
	for _, placement := range placements {
		d.add(budgets[placement].Ref, budgets[placement].View)
	}
	cover(events.Watching)
	after := d.State(events.ProjectionEviction)
	for _, placement := range placements {
		key := events.WarningBudgetBreached.Key(events.EntityPlacement, "", placement)
		if warning, ok := after[key].(*events.Warning); ok {
			d.Breaches = append(d.Breaches, Breach{placement, *warning.Available, *warning.Required, before[key] != nil})
		}
	}
}
