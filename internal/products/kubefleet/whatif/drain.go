// Package whatif previews a drain: it makes up KubeFleet's eviction requests, and reads what the projections decide.
package whatif

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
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

// A Sandbox is a fold that takes made-up facts.
type Sandbox interface {
	Position() events.Position
	Coverage() []events.KindStatus
	State(...events.Projection) events.State
	// Views has nil for an object that is malformed.
	Views(...events.Kind) map[events.Ref]kube.Object
	// RequireFresh returns an error if a projection was out of date before the first made-up fact.
	RequireFresh(...events.Projection) error
	Add(events.Ref, kube.Object)
	Record(events.Body)
}

// Drain requests an eviction of each placement from each of the clusters.
func Drain(s Sandbox, clusters []string) (DrainPreview, error) {
	if err := s.RequireFresh(events.ProjectionEviction, events.ProjectionPlacement); err != nil {
		return DrainPreview{}, err
	}
	d := drain{Sandbox: s, views: s.Views(events.KindClusterResourceBinding, events.KindResourceBinding)}
	d.At, d.bindings = s.Position(), slices.SortedFunc(maps.Keys(d.views), events.Ref.Compare)
	maps.Copy(d.views, s.Views(events.KindMemberCluster, events.KindManagedCluster, events.KindLegacyMemberCluster, events.KindBudget))
	for _, cluster := range clusters {
		if slices.Contains(d.Clusters, cluster) {
			continue
		}
		if err := d.request(cluster); err != nil {
			return DrainPreview{}, err
		}
	}
	d.readVerdicts()
	d.noteUnseen()
	d.findBreaches()
	for _, binding := range d.bindings {
		if d.views[binding] == nil {
			d.Notes = append(d.Notes, fmt.Sprintf("%s is malformed, so its cluster is not known and it is left out.", binding))
		}
	}
	return d.DrainPreview, nil
}

type drain struct {
	DrainPreview
	Sandbox
	// views are the objects as they were before the drain.
	views    map[events.Ref]kube.Object
	bindings []events.Ref
}

func (e Eviction) request() string { return "drain/" + e.Cluster + "/" + e.Placement }

func (d *drain) request(cluster string) error {
	var evictions []Eviction
	for _, ref := range d.bindings {
		binding, _ := d.views[ref].(*kube.Binding)
		if placement, owned := kubefleet.OwnerOf(binding); owned && binding.Spec.TargetCluster == cluster {
			evictions = append(evictions, Eviction{Namespace: ref.Namespace, Placement: placement, Cluster: cluster})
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
			d.Add(events.Ref{Kind: events.KindEviction, Name: eviction.request()}, request)
		}
	}
	d.Clusters, d.Evictions = append(d.Clusters, cluster), append(d.Evictions, evictions...)
	return nil
}

func (d *drain) checkCluster(cluster string, bound bool) error {
	exists := func(kind events.Kind) bool {
		_, found := d.views[events.Ref{Kind: kind, Name: cluster}]
		return found
	}
	switch {
	case bound || exists(events.KindMemberCluster):
	case exists(events.KindManagedCluster) || exists(events.KindLegacyMemberCluster):
		d.Notes = append(d.Notes, fmt.Sprintf("Cluster %s belongs to OCM or to the legacy API, which have no evictions. What runs there is not judged.", cluster))
	default:
		return cmp.Or(d.RequireFresh(events.ProjectionClusters),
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
			if v.Unseen != "" {
				e.Verdict, e.Message = events.Undetermined, v.Detail()
			}
		}
		d.Drainable = d.Drainable && e.Verdict == events.Allowed
	}
}

// noteUnseen says so if the files had no bindings of some scope. Without those that can be evicted, nothing was judged.
func (d *drain) noteUnseen() {
	for _, covered := range d.Coverage() {
		if covered.Unseen && (covered.Kind == events.KindClusterResourceBinding || covered.Kind == events.KindResourceBinding) {
			d.Notes = append(d.Notes, fmt.Sprintf("The input had no %s, so any that the hub has are left out.", covered.Kind.Name()))
			d.Drainable = d.Drainable && covered.Kind != events.KindClusterResourceBinding
		}
	}
}

// findBreaches has the projection do the arithmetic. A raised warning keeps its first numbers, so
// the budgets are taken away, and come back in a listing that finds the leaving bindings gone.
func (d *drain) findBreaches() {
	before := d.State(events.ProjectionEviction)
	remove := func(ref events.Ref) { d.Record(events.ObjectChange{Change: events.ObjectDeleted, Ref: ref}) }
	budgets := map[string]events.Ref{}
	for _, e := range d.Evictions {
		budget := events.Ref{Kind: events.KindBudget, Name: e.Placement}
		if e.Verdict == events.Allowed && d.views[budget] != nil {
			budgets[e.Placement] = budget
			remove(budget)
		}
	}
	cover := func(state events.CoverageState) {
		d.Record(events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindBudget, State: state}}})
	}
	cover(events.Listing)
	for _, ref := range d.bindings {
		binding, _ := d.views[ref].(*kube.Binding)
		if placement, owned := kubefleet.OwnerOf(binding); owned && ref.Namespace == "" && budgets[placement].Kind != "" {
			reservation := events.Key{Entity: events.EntityReservation, Name: placement, Cluster: binding.Spec.TargetCluster, Item: ref.Name}
			if binding.Deleting() || before[reservation] != nil {
				remove(ref)
			}
		}
	}
	placements := slices.Sorted(maps.Keys(budgets))
	for _, placement := range placements {
		d.Add(budgets[placement], d.views[budgets[placement]])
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
