package spool

import (
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/internal/core/codec"
)

const (
	// chunkBytes of a list are read at once. A sort reads that much of each run.
	chunkBytes = 16 << 10
	// runLength values are sorted in memory.
	runLength = 16 << 10
)

// A List holds values in a [File]. They must be plain data, as package codec takes it.
type List[T any] struct {
	file   *File
	chunks []Span
	// last is the chunk that is still being written.
	last   codec.Encoder
	length int
}

// NewList returns an empty list.
func NewList[T any](file *File) *List[T] { return &List[T]{file: file} }

// Len returns the number of values.
func (l *List[T]) Len() int { return l.length }

// Add appends a copy of a value.
func (l *List[T]) Add(value *T) {
	l.last.Value(value)
	l.length++
	if len(l.last.Bytes()) >= chunkBytes {
		l.chunks = append(l.chunks, l.file.Append(l.last.Bytes()))
		l.last.Reset()
	}
}

// All yields a new copy of each value. It ends early if [File.Err] is set.
func (l *List[T]) All(yield func(*T) bool) {
	for _, chunk := range l.chunks {
		if !l.yieldChunk(l.file.Read(chunk), yield) {
			return
		}
	}
	l.yieldChunk(l.last.Bytes(), yield)
}

func (l *List[T]) yieldChunk(chunk []byte, yield func(*T) bool) bool {
	for decoder := codec.NewDecoder(chunk); decoder.More(); {
		value := new(T)
		decoder.Value(value)
		if err := decoder.Err(); err != nil {
			l.file.fail(err)
		} else if !yield(value) {
			return false
		}
	}
	return l.file.Err() == nil
}

// Sorted yields the values in order. Equal ones keep theirs.
func (l *List[T]) Sorted(compare func(a, b *T) int) iter.Seq[*T] {
	var runs []iter.Seq[*T]
	var run []*T
	for value := range l.All {
		run = append(run, value)
		if len(run) < runLength {
			continue
		}
		slices.SortStableFunc(run, compare)
		sorted := NewList[T](l.file)
		for _, value := range run {
			sorted.Add(value)
		}
		runs, run = append(runs, sorted.All), run[:0]
	}
	slices.SortStableFunc(run, compare)
	return mergeAll(append(runs, slices.Values(run)), compare)
}

func mergeAll[T any](runs []iter.Seq[T], compare func(a, b T) int) iter.Seq[T] {
	if len(runs) == 1 {
		return runs[0]
	}
	return Merge(mergeAll(runs[:len(runs)/2], compare), mergeAll(runs[len(runs)/2:], compare), compare)
}

// Merge yields whichever of two sequences' next values is the lesser, and the first's if they are equal.
func Merge[T any](first, second iter.Seq[T], compare func(a, b T) int) iter.Seq[T] {
	return func(yield func(T) bool) {
		next, stop := iter.Pull(second)
		defer stop()
		other, more := next()
		for value := range first {
			for ; more && compare(other, value) < 0; other, more = next() {
				if !yield(other) {
					return
				}
			}
			if !yield(value) {
				return
			}
		}
		for more && yield(other) {
			other, more = next()
		}
	}
}
