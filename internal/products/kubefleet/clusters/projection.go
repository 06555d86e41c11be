// Package clusters says which member clusters each KubeFleet placement could newly pick, and why
// not the others. Ranking the candidates of a PickN policy is left to the hub's scheduler.
package clusters

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// Spec describes the projection to package projector, through which programs use it.
func Spec() fold.Spec {
	return fold.Spec{
		Name:    events.ProjectionClusters,
		Version: 2,
		Kinds:   kubefleet.Product.ReadBy(events.ProjectionClusters),
		Explain: explain,
		New: func(world *fold.World) fold.Projection {
			return &projection{current: newFleet(world, currentAPI), legacy: newFleet(world, legacyAPI)}
		},
	}
}

// A projection keeps the two APIs apart, since a placement sees only the clusters of its own.
type projection struct{ current, legacy *fleet }

func (p *projection) Observe(before, after *fold.Object) {
	ref := cmp.Or(after, before).Ref
	f := p.current
	if ref.Kind == events.KindLegacyMemberCluster || ref.Kind == events.KindLegacyPlacement {
		f = p.legacy
	}
	if ref.Kind == f.api.clusterKind {
		f.dirtyClusters.Add(ref.Name)
		return
	}
	// The hub rewrites a placement's status all the time, which must not cost a pass over the clusters.
	was, is := fold.View[kube.Placement](before), fold.View[kube.Placement](after)
	if was == nil || is == nil || !fold.Equal(&was.Spec.Policy, &is.Spec.Policy) {
		f.dirtyPlacements.Add(events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
	}
}

func (p *projection) Touch(key events.Key) {
	if key == graceAlarm(key.Cluster) {
		p.current.dirtyClusters.Add(key.Cluster)
		return
	}
	name := events.NamespacedName{Namespace: key.Namespace, Name: key.Name}
	p.current.dirtyPlacements.Add(name)
	p.legacy.dirtyPlacements.Add(name)
}

func (p *projection) Decide(ledger *fold.Ledger) {
	p.current.decide(ledger)
	p.legacy.decide(ledger)
}

// An api reads the clusters and placements of one of KubeFleet's two APIs into common terms.
type api struct {
	// item is that of the keys.
	item          string
	clusterKind   events.Kind
	placementKind func(namespace string) events.Kind
	// rule says in words what cluster and policy do.
	rule string
	// cluster is given an object that is not malformed.
	cluster func(ledger *fold.Ledger, object *fold.Object) *cluster
	policy  func(namespace string, spec *kube.SchedulingPolicy) *policy
}

// A fleet is the clusters and placements of one API, as of the last Decide.
type fleet struct {
	world      *fold.World
	api        api
	clusters   map[string]*cluster
	selections map[events.NamespacedName]*selection
	// sorted has the names of the clusters, or is nil if they may have changed.
	sorted []string

	dirtyClusters   fold.Queue[string]
	dirtyPlacements fold.Queue[events.NamespacedName]
}

func newFleet(world *fold.World, api api) *fleet {
	return &fleet{world: world, api: api, clusters: map[string]*cluster{}, selections: map[events.NamespacedName]*selection{}}
}

func (f *fleet) clusterNames() []string {
	if f.sorted == nil {
		f.sorted = slices.Sorted(maps.Keys(f.clusters))
	}
	return f.sorted
}

func (f *fleet) decide(ledger *fold.Ledger) {
	var changed []string
	for _, name := range f.dirtyClusters.Take() {
		if f.readCluster(ledger, name) {
			changed = append(changed, name)
		}
	}
	if len(changed) > 0 {
		for name, s := range f.selections {
			if !f.dirtyPlacements.Has(name) {
				s.update(ledger, changed)
			}
		}
	}
	for _, name := range f.dirtyPlacements.Take() {
		f.readPlacement(ledger, name)
	}
}

// readCluster reports whether anything that a policy can read of a cluster has changed.
func (f *fleet) readCluster(ledger *fold.Ledger, name string) bool {
	before := f.clusters[name]
	f.sorted = nil
	object := f.world.Object(f.api.clusterKind, "", name)
	if object == nil || object.View == nil {
		delete(f.clusters, name)
		return before != nil
	}
	f.clusters[name] = f.api.cluster(ledger, object)
	return !fold.Equal(before, f.clusters[name])
}

func (f *fleet) readPlacement(ledger *fold.Ledger, name events.NamespacedName) {
	s := &selection{name: name, fleet: f}
	placement := fold.View[kube.Placement](f.world.Object(f.api.placementKind(name.Namespace), name.Namespace, name.Name))
	if placement == nil {
		delete(f.selections, name)
		s.withdraw(ledger)
		return
	}
	s.policy = f.api.policy(name.Namespace, &placement.Spec.Policy)
	f.selections[name] = s
	s.start(ledger)
}
