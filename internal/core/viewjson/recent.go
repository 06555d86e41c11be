package viewjson

import (
	"hash/maphash"
	"reflect"
)

// maxShared is the size beyond which a string or a trace is not likely to come again.
const maxShared = 1024

// recent holds the string, and the list or pointer, last seen under each hash. What is found there is equal to
// what was looked for, so neither the seed nor what other folds have decoded shows in any output.
type recent struct {
	strings [1 << 14]struct {
		hash uint64
		text string
	}
	values [1 << 12]struct {
		hash  uint64
		plan  *plan
		trace []byte
		value reflect.Value
	}
}

var seed = maphash.MakeSeed()

func (r *recent) sharedString(data []byte) string {
	if len(data) > maxShared {
		return string(data)
	}
	hash := maphash.Bytes(seed, data)
	slot := &r.strings[hash%uint64(len(r.strings))]
	if slot.hash != hash || slot.text != string(data) {
		slot.hash, slot.text = hash, string(data)
	}
	return slot.text
}

// share returns a list or a pointer that is equal to one, and has no memory of its own in common with it.
func (r *recent) share(p *plan, trace []byte, gathered reflect.Value) reflect.Value {
	if len(trace) > maxShared {
		return clone(gathered)
	}
	hash := maphash.Bytes(seed, trace)
	slot := &r.values[hash%uint64(len(r.values))]
	if slot.hash != hash || slot.plan != p || string(slot.trace) != string(trace) {
		slot.hash, slot.plan, slot.trace, slot.value = hash, p, append(slot.trace[:0], trace...), clone(gathered)
	}
	return slot.value
}

func clone(v reflect.Value) reflect.Value {
	if v.Kind() == reflect.Pointer {
		copied := reflect.New(v.Type().Elem())
		copied.Elem().Set(v.Elem())
		return copied
	}
	copied := reflect.MakeSlice(v.Type(), v.Len(), v.Len())
	reflect.Copy(copied, v)
	return copied
}
