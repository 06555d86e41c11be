package fold

import "slices"

// A Set is a set of comparable values. The zero value is empty and ready to use.
type Set[T comparable] map[T]struct{}

// Add puts values in the set.
func (s *Set[T]) Add(values ...T) {
	if *s == nil {
		*s = Set[T]{}
	}
	for _, value := range values {
		(*s)[value] = struct{}{}
	}
}

// Has reports whether the set holds a value.
func (s *Set[T]) Has(value T) bool {
	_, ok := (*s)[value]
	return ok
}

// A Queue is a set of things to look at again. It is cheaper than a [Set] for the one or two that
// most facts add. The zero value is empty and ready to use.
type Queue[T comparable] struct {
	values []T
	// known is kept only for more values than are quick to search.
	known Set[T]
}

// Add puts a value in the queue.
func (q *Queue[T]) Add(value T) {
	const searchable = 8
	if q.Has(value) {
		return
	}
	q.values = append(q.values, value)
	if len(q.values) > searchable {
		q.known.Add(q.values[len(q.known):]...)
	}
}

// Has reports whether the queue holds a value.
func (q *Queue[T]) Has(value T) bool {
	return q.known.Has(value) || q.known == nil && slices.Contains(q.values, value)
}

// Take empties the queue and returns what it held. The order must not show in any output, since
// it differs after a snapshot.
func (q *Queue[T]) Take() []T {
	taken := q.values
	*q = Queue[T]{}
	return taken
}

// An Index groups values under an outer key, and drops a group with its last member. The zero
// value is empty and ready to use.
type Index[G, K comparable, V any] map[G]map[K]V

// Put adds or replaces a member of a group.
func (x *Index[G, K, V]) Put(group G, key K, value V) {
	if *x == nil {
		*x = Index[G, K, V]{}
	}
	if (*x)[group] == nil {
		(*x)[group] = map[K]V{}
	}
	(*x)[group][key] = value
}

// Remove takes a member out of a group.
func (x *Index[G, K, V]) Remove(group G, key K) {
	delete((*x)[group], key)
	if len((*x)[group]) == 0 {
		delete(*x, group)
	}
}
