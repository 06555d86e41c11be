package fold

import (
	"hash/maphash"

	"github.com/fleetfold/fleetfold/events"
)

// An objectSet finds objects by a hash of their names, in a fifth of the memory of a map by [events.Ref].
// The zero value is empty and ready to use.
type objectSet struct {
	byHash Index[events.Kind, uint64, *Object]
	// clashing are the objects that found their hash taken.
	clashing map[events.Ref]*Object
}

var seed = maphash.MakeSeed()

func hashOf(ref events.Ref) uint64 {
	return maphash.Comparable(seed, events.NamespacedName{Namespace: ref.Namespace, Name: ref.Name})
}

// get returns nil for an object that the set lacks.
func (s *objectSet) get(ref events.Ref) *Object {
	if object := s.byHash[ref.Kind][hashOf(ref)]; object != nil && object.Ref == ref {
		return object
	}
	return s.clashing[ref]
}

// put adds an object, or replaces the one of its name.
func (s *objectSet) put(object *Object) {
	hash := hashOf(object.Ref)
	if holder := s.byHash[object.Kind][hash]; holder == nil || holder.Ref == object.Ref {
		s.byHash.Put(object.Kind, hash, object)
		delete(s.clashing, object.Ref)
		return
	}
	if s.clashing == nil {
		s.clashing = map[events.Ref]*Object{}
	}
	s.clashing[object.Ref] = object
}

func (s *objectSet) remove(ref events.Ref) {
	hash := hashOf(ref)
	if holder := s.byHash[ref.Kind][hash]; holder != nil && holder.Ref == ref {
		s.byHash.Remove(ref.Kind, hash)
	}
	delete(s.clashing, ref)
}

func (s *objectSet) size() int {
	size := len(s.clashing)
	for _, ofKind := range s.byHash {
		size += len(ofKind)
	}
	return size
}

// all yields the objects in no order. They may be removed meanwhile.
func (s *objectSet) all(yield func(*Object) bool) {
	for _, ofKind := range s.byHash {
		for _, object := range ofKind {
			if !yield(object) {
				return
			}
		}
	}
	for _, object := range s.clashing {
		if !yield(object) {
			return
		}
	}
}
