// Package codec compares and encodes plain data: booleans, integers, strings and times, and the
// arrays, slices, maps, pointers and structs of exported fields that hold them, without cycles.
//
// A fold does both for every key that it touches or saves, and the general libraries take several
// times as long, since they allow for much more.
package codec

import (
	"reflect"
	"time"
)

var timeType = reflect.TypeFor[time.Time]()

// Equal compares two values deeply. Nil and empty slices and maps are equal, as they are in JSON.
func Equal[T any](a, b T) bool { return equal(reflect.ValueOf(a), reflect.ValueOf(b)) }

func equal(a, b reflect.Value) bool {
	if !a.IsValid() || !b.IsValid() || a.Type() != b.Type() {
		return !a.IsValid() && !b.IsValid()
	}
	return equalOfOneType(a, b)
}

func equalOfOneType(a, b reflect.Value) bool {
	switch a.Kind() {
	case reflect.String:
		return a.String() == b.String()
	case reflect.Pointer:
		return a.UnsafePointer() == b.UnsafePointer() || equal(a.Elem(), b.Elem())
	case reflect.Struct:
		if a.Type() == timeType {
			return timeIn(a).Equal(timeIn(b))
		}
		for i := range a.NumField() {
			if !equalOfOneType(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case reflect.Slice, reflect.Array:
		same := a.Len() == b.Len()
		// The lists that change are conditions, whose last is the likeliest to.
		for i := a.Len() - 1; same && i >= 0; i-- {
			same = equalOfOneType(a.Index(i), b.Index(i))
		}
		return same
	case reflect.Map:
		same := a.Len() == b.Len()
		for members := a.MapRange(); same && members.Next(); {
			same = equal(members.Value(), b.MapIndex(members.Key()))
		}
		return same
	default:
		return a.Equal(b)
	}
}

func timeIn(v reflect.Value) time.Time {
	t, _ := reflect.TypeAssert[time.Time](v)
	return t
}
