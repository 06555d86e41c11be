package viewjson

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events/kube"
)

// A method is a way to decode.
type method int

const (
	// byLibrary leaves a value to package json.
	byLibrary method = iota
	asString
	asInteger
	asTime
	asStruct
	asPointer
	// asHeld decodes into what an interface points to already.
	asHeld
	asList
	// asFirst is asList, but keeps only the first element.
	asFirst
	asLabels
)

// A plan is what decoding needs to know of a type, which must not hold itself.
type plan struct {
	method method
	// number is unique among the plans.
	number  int
	element *plan
	fields  []field
}

// maxFields have a bit each in the set of those seen.
const maxFields = 64

type field struct {
	name  string
	index []int
	plan  *plan
}

var (
	plans     sync.Map
	planCount atomic.Int64
)

func planFor(t reflect.Type) *plan {
	if known, ok := plans.Load(t); ok {
		return known.(*plan)
	}
	p := &plan{method: methodFor(t), number: int(planCount.Add(1))}
	switch p.method {
	case asStruct:
		p.fields = fieldsOf(t, nil)
		if len(p.fields) > maxFields {
			p.method = byLibrary
		}
	case asPointer, asList, asFirst:
		p.element = planFor(t.Elem())
	default:
	}
	known, _ := plans.LoadOrStore(t, p)
	return known.(*plan)
}

func methodFor(t reflect.Type) method {
	switch pointer := reflect.PointerTo(t); {
	case t == reflect.TypeFor[time.Time]():
		return asTime
	case t == reflect.TypeFor[kube.Labels]():
		return asLabels
	case t == reflect.TypeFor[kube.History]():
		return asFirst
	case pointer.NumMethod() > 0 && decodesItself(pointer):
		return byLibrary
	}
	return map[reflect.Kind]method{
		reflect.String: asString, reflect.Int32: asInteger, reflect.Int64: asInteger,
		reflect.Struct: asStruct, reflect.Pointer: asPointer, reflect.Interface: asHeld, reflect.Slice: asList,
	}[t.Kind()]
}

func decodesItself(pointer reflect.Type) bool {
	return pointer.Implements(reflect.TypeFor[json.Unmarshaler]()) || pointer.Implements(reflect.TypeFor[json.UnmarshalerFrom]()) ||
		pointer.Implements(reflect.TypeFor[interface{ UnmarshalText([]byte) error }]())
}

// fieldsOf puts a struct's own fields before the embedded ones that they hide. Each must have a name in its tag.
func fieldsOf(t reflect.Type, path []int) []field {
	var own, embedded []field
	for f := range t.Fields() {
		index := slices.Concat(path, f.Index)
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			own = append(own, field{name, index, planFor(f.Type)})
		} else {
			embedded = append(embedded, fieldsOf(f.Type, index)...)
		}
	}
	return append(own, embedded...)
}
