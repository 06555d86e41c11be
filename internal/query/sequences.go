package query

import (
	"iter"
)

// First returns the first of a sequence, or the zero value.
func First[T any](sequence iter.Seq2[T, error]) (first T, err error) {
	for first, err = range sequence {
		break
	}
	return first, err
}

// Failed is a sequence of nothing but an error.
func Failed[T any](err error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) { yield(*new(T), err) }
}

// Slice is a sequence that cannot fail.
func Slice[T any](items []T) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, item := range items {
			if !yield(item, nil) {
				return
			}
		}
	}
}

// Collect returns a sequence's items, or its error.
func Collect[T any](sequence iter.Seq2[T, error]) (items []T, _ error) {
	for item, err := range sequence {
		if err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, nil
}

// keep leaves out the items that are not wanted.
func keep[T any](sequence iter.Seq2[T, error], wanted func(T) bool) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for item, err := range sequence {
			if (err != nil || wanted(item)) && !yield(item, err) {
				return
			}
		}
	}
}

// Sorted collects a sequence when it is first read, and rearranges it.
func Sorted[T any](sequence iter.Seq2[T, error], arrange func([]T)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		items, err := Collect(sequence)
		if err != nil {
			yield(*new(T), err)
			return
		}
		arrange(items)
		Slice(items)(yield)
	}
}

// Concat yields one sequence and then another, and ends at the first error.
func Concat[T any](sequences ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for _, sequence := range sequences {
			for item, err := range sequence {
				if !yield(item, err) || err != nil {
					return
				}
			}
		}
	}
}

// Merge yields the items of ordered sequences in their common order, and ends at the first error. The
// first sequence's cost the least, since it alone is not run as a coroutine.
func Merge[T any](compare func(a, b *T) int, sequences ...iter.Seq2[T, error]) iter.Seq2[T, error] {
	switch len(sequences) {
	case 0:
		return Concat[T]()
	case 1:
		return sequences[0]
	}
	half := len(sequences) / 2
	return func(yield func(T, error) bool) {
		next, stop := iter.Pull2(Merge(compare, sequences[half:]...))
		defer stop()
		other, otherErr, more := next()
		// othersBefore yields all that are left if it is given no item.
		othersBefore := func(item *T) bool {
			for ; more && (item == nil || otherErr != nil || compare(&other, item) < 0); other, otherErr, more = next() {
				if !yield(other, otherErr) || otherErr != nil {
					return false
				}
			}
			return true
		}
		var (
			item T
			err  error
		)
		for item, err = range Merge(compare, sequences[:half]...) {
			if err == nil && !othersBefore(&item) || !yield(item, err) || err != nil {
				return
			}
		}
		othersBefore(nil)
	}
}
