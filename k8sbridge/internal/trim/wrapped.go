package trim

import (
	"hash/maphash"
	"strconv"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/k8sbridge/internal/untyped"
)

// maxShown fits an image with a registry, a tag and a digest.
const maxShown = 512

// Wrapped is what it takes to compare the objects inside one with those of its next revision. It stays in memory.
type Wrapped struct {
	product.Revision
	// Immutable means that each revision is an object of its own.
	Immutable bool
	Parts     map[events.Ref]Part
}

// A Part stands in for a wrapped object.
type Part struct {
	// Values are its harmless fields, by JSON pointer.
	Values map[string]string
	// Withheld are the pointers of the fields that would be among those, but for their values.
	Withheld []string
	// Rest is a hash of all else, under a key that dies with the process.
	Rest uint64
}

var seed = maphash.MakeSeed()

func wrappedIn(edits *product.Edits, ref events.Ref, o untyped.Object) *Wrapped {
	wraps := edits.Wraps
	if wraps == nil || product.At[string](o, "metadata", "labels", edits.CopyLabel) != "" {
		return nil
	}
	revision, ok := wraps.Revision(ref, o)
	if !ok {
		return nil
	}
	w := &Wrapped{Revision: revision, Immutable: wraps.OwnerLabel != "", Parts: map[events.Ref]Part{}}
	for _, wrapped := range wraps.Parts(o) {
		// Two of one name count as one.
		part := w.Parts[wrapped.Ref]
		if wraps.Harmless == nil {
			part.Rest += hashOf(wrapped.Content)
		} else {
			rest := part.split(wraps, "", wrapped.Content)
			part.Rest += rest
		}
		w.Parts[wrapped.Ref] = part
	}
	return w
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// maxPointer ends the search for harmless fields, none of which lies deep.
const maxPointer = 512

// split takes a value's harmless fields into the part, and returns a hash of the others, or 0 if there are none.
func (p *Part) split(wraps *product.Wraps, pointer string, value any) (rest uint64) {
	if len(pointer) > maxPointer {
		return hashOf(value)
	}
	if word := product.Word(value); word != "" && len(word) <= maxShown && wraps.Harmless(pointer, word) {
		if p.Values == nil {
			p.Values = map[string]string{}
		}
		p.Values[pointer] = word
		return 0
	}
	if wraps.Harmless(pointer, "") {
		p.Withheld = append(p.Withheld, pointer)
		return hashOf(value)
	}
	switch value := value.(type) {
	case untyped.Object:
		for name, member := range value {
			if wraps.Leads(pointer, name) {
				rest += hashUnder(name, p.split(wraps, pointer+"/"+pointerEscapes.Replace(name), member))
			} else {
				rest += hashUnder(name, hashOf(member))
			}
		}
	case []any:
		for i, element := range value {
			rest += hashUnder(i, p.split(wraps, pointer+"/"+strconv.Itoa(i), element))
		}
	default:
		return hashOf(value)
	}
	return rest
}

func hashOf(value any) (sum uint64) {
	switch value := value.(type) {
	case untyped.Object:
		for name, member := range value {
			sum += hashUnder(name, hashOf(member))
		}
		return sum + 1
	case []any:
		for i, element := range value {
			sum += hashUnder(i, hashOf(element))
		}
		return sum + 2
	case string:
		return maphash.String(seed, value)
	}
	// A number is the same whichever way it was decoded.
	return hashUnder(true, maphash.String(seed, product.Word(value)))
}

func hashUnder[K comparable](key K, hash uint64) uint64 {
	if hash == 0 {
		return 0
	}
	type entry struct {
		key  K
		hash uint64
	}
	return maphash.Comparable(seed, entry{key, hash})
}
