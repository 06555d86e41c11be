package viewjson

import (
	"hash/maphash"
	"reflect"
)

// maxShared is the size beyond which a string or a list's trace is not likely to come again.
const maxShared = 1024

// recent holds the string and the list last seen under each hash. What is found there is equal to
// what was looked for, so neither the seed nor what other folds have decoded shows in any output.
type recent struct {
	strings [1 << 14]struct {
		hash uint64
		text string
	}
	lists [1 << 12]struct {
		hash  uint64
		plan  *plan
		trace string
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

// sharedList returns a slice that is equal to elements, and has no memory in common with it.
func (r *recent) sharedList(p *plan, trace []byte, elements reflect.Value) reflect.Value {
	if len(trace) > maxShared {
		return clone(elements)
	}
	hash := maphash.Bytes(seed, trace)
	slot := &r.lists[hash%uint64(len(r.lists))]
	if slot.hash != hash || slot.plan != p || slot.trace != string(trace) {
		slot.hash, slot.plan, slot.trace, slot.value = hash, p, string(trace), clone(elements)
	}
	return slot.value
}

func clone(slice reflect.Value) reflect.Value {
	copied := reflect.MakeSlice(slice.Type(), slice.Len(), slice.Len())
	reflect.Copy(copied, slice)
	return copied
}
