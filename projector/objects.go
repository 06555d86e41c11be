package projector

import (
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/products"
)

// An Object is what a fold knows of an object on the hub. It must not be modified.
type Object struct {
	events.Ref
	// Added is the fact that first showed the object. It tells a reused name from its predecessor.
	Added     uint64
	Heartbeat events.Heartbeat
	// Error is set, and View is nil, if the object is malformed.
	Error string
	View  kube.Object
}

// Object returns the object of that kind and name, or nil.
func (f *Fold) Object(ref events.Ref) *Object {
	return (*Object)(f.engine().World().Object(ref.Kind, ref.Namespace, ref.Name))
}

// ObjectsOf returns the objects of some kinds, in the order of [events.Ref.Compare].
func (f *Fold) ObjectsOf(kinds ...events.Kind) []*Object {
	var found []*Object
	for object := range f.engine().World().Objects() {
		if slices.Contains(kinds, object.Kind) {
			found = append(found, (*Object)(object))
		}
	}
	slices.SortFunc(found, func(a, b *Object) int { return a.Compare(b.Ref) })
	return found
}

// Reads reports whether a projection, when it is enabled, reads a kind and waits for it.
func Reads(projection events.Projection, kind events.Kind) bool {
	spec := products.Rules.Spec(projection)
	return spec != nil && spec.Reads(kind)
}
