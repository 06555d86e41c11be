package fold

import "slices"

// A Set is a set of comparable values. The zero value is empty and ready to use.
type Set[T comparable] map[T]struct{}

// Add puts a value in the set.
func (s *Set[T]) Add(value T) {
	if *s == nil {
		*s = Set[T]{}
	}
	(*s)[value] = struct{}{}
}

// Has reports whether the set holds a value.
func (s *Set[T]) Has(value T) bool {
	_, ok := (*s)[value]
	return ok
}

// A Backlog is a set of things to look at again. It is cheaper than a [Set] for the one or two that
// most facts add. The zero value is empty and ready to use.
type Backlog[T comparable] struct {
	values []T
	// known is kept only for more values than are quick to search.
	known Set[T]
}

// Add puts a value in the backlog.
func (b *Backlog[T]) Add(value T) {
	const searchable = 8
	if b.Has(value) {
		return
	}
	if b.values = append(b.values, value); len(b.values) > searchable {
		for _, value := range b.values[len(b.known):] {
			b.known.Add(value)
		}
	}
}

// Has reports whether the backlog holds a value.
func (b *Backlog[T]) Has(value T) bool {
	return b.known.Has(value) || b.known == nil && slices.Contains(b.values, value)
}

// Take empties the backlog and returns what it held. The order must not show in any output, since
// it differs after a snapshot.
func (b *Backlog[T]) Take() []T {
	taken := b.values
	*b = Backlog[T]{}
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
	if delete((*x)[group], key); len((*x)[group]) == 0 {
		delete(*x, group)
	}
}
