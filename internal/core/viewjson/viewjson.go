// Package viewjson decodes facts several times faster than package json, into values that take a third
// of the memory, since equal strings, lists and pointers share theirs. What it decodes must not be modified.
//
// It explains nothing, and gives up on anything unusual. Its caller then asks package json.
package viewjson

import (
	"errors"
	"io" //nolint:depguard // Only for io.EOF.
	"reflect"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

var errUnusual = errors.New("left to package json")

// A decoder is the state of one [Unmarshal], and what the earlier ones have left to share.
type decoder struct {
	*jx.Decoder
	recent
	// trace spells out all that has been kept of the input, so that lists with equal traces are equal.
	trace []byte
	// scratch has, by [plan.number], where a list or a pointer is gathered. gathering counts those under way.
	scratch   []reflect.Value
	gathering int
}

// idle holds decoders between uses. A [sync.Pool] would drop them, and all that they have to share.
var idle = make(chan *decoder, 8)

// Unmarshal decodes JSON into the zero value that a pointer points to. If it reports true, package
// json would have given the same, or have refused a repeated name in a part that is skipped.
func Unmarshal(data []byte, pointer any) bool {
	var d *decoder
	select {
	case d = <-idle:
	default:
		d = &decoder{Decoder: new(jx.Decoder)}
	}
	d.ResetBytes(data)
	d.trace = d.trace[:0]
	v := reflect.ValueOf(pointer).Elem()
	ok := utf8.Valid(data) && d.value(planFor(v.Type()), v) == nil && errors.Is(d.Skip(), io.EOF)
	d.ResetBytes(nil)
	select {
	case idle <- d:
	default:
	}
	return ok
}
