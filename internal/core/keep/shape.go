// Package keep reduces a decoded JSON value to the parts that a [Shape] lists. It knows no Kubernetes kind.
package keep

import (
	"fmt"
	"maps"
)

// A Shape lists what is kept of a value. Whatever it does not list is left out, at every level.
//
// A value of another type than its shape expects is emptied: a mapping, list, string or number keeps
// only its type. So a reader can still say what is wrong with it, and it carries nothing along.
//
// Printed with %#v, two shapes that keep different things give different texts.
type Shape interface {
	write(w *writer, value any) role
}

// Value keeps a string, a number or a boolean.
var Value Shape = scalar{}

type scalar struct{}

// ValueList keeps a list of values, and ValueMap a mapping of them.
var (
	ValueList = List(Value)
	ValueMap  = Map(Value)
)

// NoiseValue keeps a value that controllers rewrite when nothing has happened.
var NoiseValue = Noise(Value)

// Fields keeps the named members of a mapping, unless they are null.
type Fields map[string]Shape

// Values lists members that are each a [Value].
func Values(names ...string) Fields {
	fields := make(Fields, len(names))
	for _, name := range names {
		fields[name] = Value
	}
	return fields
}

// And returns the fields of both. Where they share a name, more's shape holds.
func (f Fields) And(more Fields) Fields {
	both := maps.Clone(f)
	maps.Copy(both, more)
	return both
}

// Map keeps every member of a mapping whose names are data, such as labels.
func Map(member Shape) Shape { return mapping{member} }

type mapping struct{ Member Shape }

// List keeps every element of a list.
func List(element Shape) Shape { return list{Element: element} }

// Set is a [List] in which another order is no change.
func Set(element Shape) Shape { return list{Element: element, Unordered: true} }

type list struct {
	Element   Shape
	Unordered bool
}

// If keeps a mapping as one of two shapes, by what it holds. A function cannot be printed, so rule
// stands for test, and must change whenever test does.
func If(rule string, test func(map[string]any) bool, then, otherwise Shape) Shape {
	return choice{rule, test, then, otherwise}
}

type choice struct {
	rule            string
	test            func(map[string]any) bool
	then, otherwise Shape
}

func (c choice) GoString() string {
	return fmt.Sprintf("If(%q, %#v, %#v)", c.rule, c.then, c.otherwise)
}

// OmitEmpty leaves a field out if nothing is kept of its mapping or list.
func OmitEmpty(field Shape) Shape { return omitEmpty{field} }

type omitEmpty struct{ Field Shape }

// Noise keeps a field, and leaves it out of both digests.
func Noise(field Shape) Shape { return withRole{field, noise} }

// Sampled keeps a field, and counts it in [Kept.Sampled] in place of [Kept.Content].
func Sampled(field Shape) Shape { return withRole{field, sampled} }

type withRole struct {
	Field Shape
	Role  role
}

// A role says what becomes of a field that was just written.
type role int

const (
	content role = iota
	// empty is content that is a mapping or a list with nothing in it.
	empty
	omitted
	noise
	sampled
)
