package resources

import (
	"iter"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A resource is all that selectors read of an object that can propagate.
type resource struct {
	ref events.Ref
	// value is shared by all the placements that select the object.
	value              *events.SelectedResource
	labels             kube.Labels
	deleting, envelope bool
}

func (r *resource) equal(other *resource) bool {
	if r == nil || other == nil {
		return r == other
	}
	return *r.value == *other.value && r.deleting == other.deleting && r.envelope == other.envelope && slices.Equal(r.labels, other.labels)
}

// item is that of the resource's keys.
func (r *resource) item() string {
	id := r.value.ResourceID
	return id.Group + "/" + id.Version + "/" + id.Kind + "/" + id.Namespace + "/" + id.Name
}

// A bucket is where a selector looks. Without a name it holds all of a kind in a namespace, and
// without a kind too, all in the namespace. Cluster-scoped objects have the empty namespace.
type bucket events.Ref

// bucketsOf returns the buckets that hold an object, from the narrowest.
func bucketsOf(ref events.Ref) [3]bucket {
	return [3]bucket{bucket(ref), {Kind: ref.Kind, Namespace: ref.Namespace}, {Namespace: ref.Namespace}}
}

// An inventory indexes what the hub has to select from. It is up to date after each Observe.
type inventory struct {
	world     *fold.World
	resources map[events.Ref]*resource
	// shelved has the buckets that have no name.
	shelved fold.Index[bucket, events.Ref, *resource]
	// namespaces include those that cannot propagate.
	namespaces map[string]*kube.Common

	// catalog and defined say whether a served kind is namespaced; the second by the name of its definition.
	catalog map[gvk]bool
	defined fold.Index[gvk, string, bool]
	// skipped caches the settings' answer for the kinds of objects.
	skipped map[gvk]bool
}

func newInventory(world *fold.World) *inventory {
	v := &inventory{
		world: world, resources: map[events.Ref]*resource{}, namespaces: map[string]*kube.Common{},
		catalog: map[gvk]bool{gvkNamespace: false}, skipped: map[gvk]bool{},
	}
	if world.Settings.Rules != events.Fleet014 {
		v.catalog[gvkEnvelope], v.catalog[gvkClusterEnvelope] = true, false
	}
	for _, served := range world.Catalog.Kinds {
		for _, version := range served.Versions {
			v.catalog[gvk{served.Kind.Group(), version, served.Kind.Name()}] = served.Namespaced
		}
	}
	return v
}

// refresh reads an object from the world, and reports whether a selector could tell the difference.
func (v *inventory) refresh(ref events.Ref) bool {
	now := v.read(ref)
	if now.equal(v.resources[ref]) {
		return false
	}
	delete(v.resources, ref)
	if now != nil {
		v.resources[ref] = now
	}
	buckets := bucketsOf(ref)
	for _, where := range buckets[1:] {
		if now == nil {
			v.shelved.Remove(where, ref)
		} else {
			v.shelved.Put(where, ref, now)
		}
	}
	return true
}

// read returns nil for an object that is missing or malformed, or that no placement can select.
func (v *inventory) read(ref events.Ref) *resource {
	object := v.world.Object(ref.Kind, ref.Namespace, ref.Name)
	if object == nil || object.View == nil {
		return nil
	}
	kind, settings, meta := gvkOf(object), &v.world.Settings, object.View.Meta()
	skipped, cached := v.skipped[kind]
	if !cached {
		skipped = settings.SkipsKind(kind.group, kind.version, kind.kind)
		v.skipped[kind] = skipped
	}
	if skipped || withheld(v.world, kind, object) {
		return nil
	}
	id := events.ResourceID{Group: kind.group, Version: kind.version, Kind: kind.kind, Namespace: ref.Namespace, Name: ref.Name}
	return &resource{
		ref:      ref,
		value:    &events.SelectedResource{ResourceID: id, Rank: rank(settings.Rules, kind)},
		labels:   meta.Metadata.Labels,
		deleting: meta.Deleting(),
		envelope: isEnvelope(settings.Rules, kind, meta),
	}
}

// on yields the resources on a bucket, in no order.
func (v *inventory) on(where bucket) iter.Seq[*resource] {
	if r := v.resources[events.Ref(where)]; r != nil {
		return slices.Values([]*resource{r})
	}
	return maps.Values(v.shelved[where])
}

// define takes in the change of a CustomResourceDefinition, and returns the kinds that it may affect.
func (v *inventory) define(name string, before, after *kube.CRD) []gvk {
	if before != nil && after != nil && fold.Equal(before.Spec, after.Spec) {
		return nil
	}
	was, is := servedBy(before), servedBy(after)
	for _, kind := range was {
		v.defined.Remove(kind, name)
	}
	for _, kind := range is {
		v.defined.Put(kind, name, after.Spec.Scope != "Cluster")
	}
	return append(was, is...)
}

func servedBy(crd *kube.CRD) []gvk {
	if crd == nil {
		return nil
	}
	var kinds []gvk
	for _, version := range crd.Spec.Versions {
		if version.Served == nil || *version.Served {
			kinds = append(kinds, gvk{crd.Spec.Group, version.Name, crd.Spec.Names.Kind})
		}
	}
	return kinds
}

// serves reports whether the hub serves a kind, and if so, whether the kind is namespaced.
func (v *inventory) serves(kind gvk) (served, namespaced bool) {
	namespaced, served = v.catalog[kind]
	if served {
		return served, namespaced
	}
	definitions := v.defined[kind]
	if len(definitions) == 0 {
		return false, false
	}
	// A hub accepts one definition of a kind, but files can hold more.
	return true, definitions[slices.Min(slices.Collect(maps.Keys(definitions)))]
}
