// Package works rolls OCM's ManifestWorks up as placements are, with the same values and warnings. A work is
// a ManifestWorkReplicaSet or, without a namespace, all the ManifestWorks of one name that no set has made.
package works

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

// Spec describes the projection.
func Spec() fold.Spec {
	return fold.Spec{
		Name:    events.ProjectionWorks,
		Version: 1,
		Kinds:   ocm.Product.ReadBy(events.ProjectionWorks),
		Wakes: func(object *fold.Object) bool {
			return object.Kind != events.KindManagedCluster && (object.View == nil || workIn(object) != nil || setIn(object) != nil)
		},
		New: func(world *fold.World) fold.Projection {
			return &projection{world: world, groups: map[events.NamespacedName]*group{}}
		},
		Explain:  explain,
		Subjects: func(key events.Key) []events.Ref { return []events.Ref{setRef(key)} },
	}
}

func setRef(key events.Key) events.Ref {
	return events.Ref{Kind: ocm.KindReplicaSet, Namespace: key.Namespace, Name: key.Name}
}

func workIn(object *fold.Object) *ocm.Work {
	if work := fold.View[ocm.Work](object); work != nil && work.Spec != nil {
		return work
	}
	return nil
}

func setIn(object *fold.Object) *ocm.ReplicaSet {
	if set := fold.View[ocm.ReplicaSet](object); set != nil && set.Spec != nil {
		return set
	}
	return nil
}

func unreachable(cluster *fold.Object) bool {
	view := fold.View[kube.ManagedCluster](cluster)
	return view != nil && view.Unavailable() != nil
}

type projection struct {
	world  *fold.World
	groups map[events.NamespacedName]*group
	// onCluster has the groups with a ManifestWork on each cluster.
	onCluster fold.Index[string, *group, struct{}]
	dirty     fold.Queue[*group]
}

// A group gathers the objects of one work, whether or not its set exists.
type group struct {
	name events.NamespacedName
	// works are by cluster, which seldom has more than one, and in order of name. count is their number.
	works map[string][]*fold.Object
	count int

	// Unless redo is set, only the entries of dirtyClusters are out of date.
	redo          bool
	dirtyClusters fold.Queue[string]
	// phases and unreachable sum up the published entries. stalled are the clusters past their deadline.
	phases      map[events.Phase]int
	unreachable int
	stalled     fold.Set[string]
}

func (g *group) key(entity events.Entity, cluster string) events.Key {
	return events.Key{Entity: entity, Namespace: g.name.Namespace, Name: g.name.Name, Cluster: cluster}
}

func (p *projection) Observe(before, after *fold.Object) {
	switch ref := cmp.Or(after, before).Ref; ref.Kind {
	case events.KindManagedCluster:
		if unreachable(before) != unreachable(after) {
			for g := range p.onCluster[ref.Name] {
				g.dirtyClusters.Add(ref.Name)
				p.dirty.Add(g)
			}
		}
	case ocm.KindReplicaSet:
		p.mark(ref.Namespace, ref.Name)
	default:
		p.index(before, false)
		p.index(after, true)
	}
}

// index adds a ManifestWork to its group, or takes it away.
func (p *projection) index(object *fold.Object, present bool) {
	work := workIn(object)
	if work == nil {
		return
	}
	// A namespace has no dot.
	namespace, name, owned := strings.Cut(work.Metadata.Labels.Get(ocm.LabelReplicaSet), ".")
	if !owned || namespace == "" || name == "" {
		namespace, name = "", object.Name
	}
	g, cluster := p.mark(namespace, name), object.Namespace
	g.dirtyClusters.Add(cluster)
	g.count -= len(g.works[cluster])
	works := slices.DeleteFunc(g.works[cluster], func(other *fold.Object) bool { return other.Name == object.Name })
	if present {
		works = append(works, object)
		slices.SortFunc(works, func(a, b *fold.Object) int { return cmp.Compare(a.Name, b.Name) })
	}
	g.count += len(works)
	if len(works) == 0 {
		delete(g.works, cluster)
		p.onCluster.Remove(cluster, g)
		return
	}
	g.works[cluster] = works
	p.onCluster.Put(cluster, g, struct{}{})
}

func (p *projection) mark(namespace, name string) *group {
	id := events.NamespacedName{Namespace: namespace, Name: name}
	g := p.groups[id]
	if g == nil {
		g = &group{name: id, works: map[string][]*fold.Object{}, phases: map[events.Phase]int{}, redo: true}
		p.groups[id] = g
	}
	p.dirty.Add(g)
	return g
}

func (p *projection) Touch(key events.Key) {
	if g := p.mark(key.Namespace, key.Name); key.Cluster != "" {
		g.dirtyClusters.Add(key.Cluster)
	}
}

func (p *projection) Decide(ledger *fold.Ledger) {
	for _, g := range p.dirty.Take() {
		d := decider{group: g, world: p.world, ledger: ledger, setObject: p.world.Object(ocm.KindReplicaSet, g.name.Namespace, g.name.Name)}
		d.set = setIn(d.setObject)
		d.decide()
		if d.set == nil && g.count == 0 {
			delete(p.groups, g.name)
		}
	}
}
