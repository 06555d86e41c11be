package codec

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// An Encoder writes values one after the other, without names or types: only a [Decoder] that is
// given the same types reads them. It refers back to strings and slices that come again, so what it
// has been given must not change while it is in use. Equal values give equal bytes.
//
// The zero value is ready to use. It panics on a value that is not plain.
type Encoder struct {
	data    []byte
	strings map[string]int
	// written counts the slices that were written in full. Those in known can be referred to.
	written int
	known   map[sliceContent]int
	// met spares a walk through a known slice whose memory has been here before.
	met map[sliceIdentity]int
}

type sliceContent struct {
	element  reflect.Type
	encoding string
}

type sliceIdentity struct {
	// first points to the first element.
	first  any
	length int
}

// NewEncoder returns one that appends to some bytes.
func NewEncoder(data []byte) *Encoder { return &Encoder{data: data} }

// Reset makes the encoder a new one that reuses its memory.
func (e *Encoder) Reset() {
	clear(e.strings)
	*e = Encoder{data: e.data[:0], strings: e.strings}
}

// Bytes returns all that has been written.
func (e *Encoder) Bytes() []byte { return e.data }

// Int writes a number.
func (e *Encoder) Int(n int) { e.Int64(int64(n)) }

// Int64 writes one that an int may not hold.
func (e *Encoder) Int64(n int64) { e.data = binary.AppendVarint(e.data, n) }

// String writes a string: a new one as its length and bytes, and a known one as a negative number.
func (e *Encoder) String(s string) {
	if s == "" {
		e.Int(0)
		return
	}
	if i, known := e.strings[s]; known {
		e.Int(-1 - i)
		return
	}
	if e.strings == nil {
		e.strings = map[string]int{}
	}
	e.strings[s] = len(e.strings)
	e.Int(len(s))
	e.data = append(e.data, s...)
}

// Raw writes bytes that are not likely to come again.
func (e *Encoder) Raw(data []byte) {
	e.Int(len(data))
	e.data = append(e.data, data...)
}

// Value writes what a pointer points to.
func (e *Encoder) Value(pointer any) { e.value(reflect.ValueOf(pointer).Elem()) }

func (e *Encoder) value(v reflect.Value) {
	switch v.Kind() {
	case reflect.String:
		e.String(v.String())
	case reflect.Bool:
		e.flag(v.Bool())
	case reflect.Int, reflect.Int32, reflect.Int64:
		e.Int64(v.Int())
	case reflect.Uint8, reflect.Uint64:
		e.data = binary.AppendUvarint(e.data, v.Uint())
	case reflect.Pointer:
		if e.flag(!v.IsNil()) {
			e.value(v.Elem())
		}
	case reflect.Struct:
		e.fields(v)
	case reflect.Slice:
		e.slice(v)
	case reflect.Array:
		e.elements(v)
	case reflect.Map:
		if e.flag(!v.IsNil()) {
			e.Int(v.Len())
			e.members(v)
		}
	default:
		panic(fmt.Sprintf("a %s is not plain data", v.Type()))
	}
}

func (e *Encoder) flag(set bool) bool {
	if set {
		e.Int(1)
	} else {
		e.Int(0)
	}
	return set
}

func (e *Encoder) fields(v reflect.Value) {
	if v.Type() == timeType {
		t := timeIn(v)
		_, offset := t.Zone()
		e.Int64(t.Unix())
		e.Int(t.Nanosecond())
		e.Int(offset)
		return
	}
	for i := range v.NumField() {
		e.value(v.Field(i))
	}
}

// slice writes 0 for nil, a negative number for a known slice, and otherwise its length plus one.
func (e *Encoder) slice(v reflect.Value) {
	if v.Len() == 0 {
		e.flag(!v.IsNil())
		return
	}
	identity := sliceIdentity{v.Index(0).Addr().Interface(), v.Len()}
	if i, met := e.met[identity]; met {
		e.Int(-1 - i)
		return
	}
	start, introduced := len(e.data), len(e.strings)+e.written
	e.Int(1 + v.Len())
	// Only a slice that brings nothing new is encoded as the next equal one would be.
	e.elements(v)
	if len(e.strings)+e.written > introduced {
		e.written++
		return
	}
	if e.known == nil {
		e.known, e.met = map[sliceContent]int{}, map[sliceIdentity]int{}
	}
	content := sliceContent{v.Type().Elem(), string(e.data[start:])}
	if i, known := e.known[content]; known {
		e.data, e.met[identity] = e.data[:start], i
		e.Int(-1 - i)
		return
	}
	e.known[content] = e.written
	e.written++
}

func (e *Encoder) elements(v reflect.Value) {
	if holdsBytes(v) {
		for _, b := range v.Bytes() {
			e.data = binary.AppendUvarint(e.data, uint64(b))
		}
		return
	}
	for i := range v.Len() {
		e.value(v.Index(i))
	}
}

// members writes a map, whose keys are strings, in their order.
func (e *Encoder) members(v reflect.Value) {
	keys := v.MapKeys()
	slices.SortFunc(keys, func(a, b reflect.Value) int { return strings.Compare(a.String(), b.String()) })
	for _, key := range keys {
		e.value(key)
		e.value(v.MapIndex(key))
	}
}

// Layout describes all of a type that its encoding depends on.
func Layout(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer, reflect.Slice:
		return t.Kind().String() + " " + Layout(t.Elem())
	case reflect.Array:
		return fmt.Sprintf("%d of %s", t.Len(), Layout(t.Elem()))
	case reflect.Map:
		return fmt.Sprintf("%s to %s", Layout(t.Key()), Layout(t.Elem()))
	case reflect.Struct:
		if t == timeType {
			return "time"
		}
		var fields []string
		for field := range t.Fields() {
			fields = append(fields, fmt.Sprintf("%s %q %s", field.Name, field.Tag.Get("json"), Layout(field.Type)))
		}
		return "{" + strings.Join(fields, ", ") + "}"
	default:
		return t.Kind().String()
	}
}

// holdsBytes reports whether a slice or an array can be taken without reflecting on each element.
func holdsBytes(v reflect.Value) bool {
	return v.Type().Elem().Kind() == reflect.Uint8 && (v.Kind() == reflect.Slice || v.CanAddr())
}
