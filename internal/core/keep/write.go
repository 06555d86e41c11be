package keep

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"math"
	"slices"
	"strconv"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A Digest stands in for some of a value when it is compared with another.
type Digest = [16]byte

// Kept is what a shape keeps of a value. Applying the shape to it again gives the same.
type Kept struct {
	// JSON has no white space, and each mapping's members in the order of their names.
	JSON jsontext.Value
	// Content covers all but the noise and what is sampled.
	Content Digest
	// Sampled covers what is sampled.
	Sampled Digest
}

// ErrNotJSON means that a listed value is one that JSON cannot hold, such as YAML's .nan.
var ErrNotJSON = errors.New("the object cannot be written as JSON")

// Apply reads a value as a JSON decoder gives it, and does not change it.
func Apply(shape Shape, value any) (Kept, error) {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	*w = writer{json: w.json[:0], content: w.content[:0], sampled: w.sampled[:0]}
	shape.write(w, value)
	if w.err != nil {
		return Kept{}, w.err
	}
	return Kept{JSON: bytes.Clone(w.json), Content: digest(w.content), Sampled: digest(w.sampled)}, nil
}

func digest(data []byte) Digest {
	sum := sha256.Sum256(data)
	return Digest(sum[:])
}

// A writer makes the JSON and the input of both digests in one pass.
type writer struct {
	json, content, sampled []byte
	err                    error
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func (w *writer) literal(text string) {
	w.json, w.content = append(w.json, text...), append(w.content, text...)
}

func (w *writer) text(text string) {
	start := len(w.json)
	w.json, _ = jsontext.AppendQuote(w.json, text) // It replaces invalid UTF-8, and reports only that.
	w.content = append(w.content, w.json[start:]...)
}

// end closes a mapping or a list, in which a comma follows each entry.
func (w *writer) end(bracket string) role {
	result := empty
	if last := len(w.json) - 1; w.json[last] == ',' {
		w.json, result = w.json[:last], content
	}
	w.literal(bracket)
	return result
}

func (w *writer) member(name string, shape Shape, value any) {
	jsonStart, contentStart := len(w.json), len(w.content)
	w.text(name)
	w.literal(":")
	role := shape.write(w, value)
	w.literal(",")
	switch role {
	case omitted:
		w.json, w.content = w.json[:jsonStart], w.content[:contentStart]
	case sampled:
		w.sampled, w.content = append(w.sampled, w.content[contentStart:]...), w.content[:contentStart]
	case noise:
		w.content = w.content[:contentStart]
	}
}

// emptied writes a value's type and no more.
func (w *writer) emptied(value any) role {
	switch value := value.(type) {
	case nil:
		w.literal("null")
	case bool:
		w.literal(strconv.FormatBool(value))
	case string:
		w.literal(`""`)
	case int64, float64:
		w.literal("0")
	case []any:
		w.literal("[]")
	case map[string]any:
		w.literal("{}")
	default:
		w.err = ErrNotJSON
	}
	return content
}

func (scalar) write(w *writer, value any) role {
	switch value := value.(type) {
	case string:
		w.text(value)
	case int64:
		w.literal(strconv.FormatInt(value, 10))
	case float64:
		if math.IsNaN(value) || math.IsInf(value, 0) {
			w.err = ErrNotJSON
		}
		w.literal(jsontext.Float(value).String())
	default:
		w.emptied(value)
	}
	return content
}

// usualMembers is how many names are sorted without an allocation.
const usualMembers = 16

func (f Fields) write(w *writer, value any) role { return w.members(value, f, nil) }

func (m mapping) write(w *writer, value any) role { return w.members(value, nil, m.Member) }

// members writes all of a mapping's in the shape every or, if that is nil, the listed ones that are not null.
func (w *writer) members(value any, listed Fields, every Shape) role {
	members, ok := value.(map[string]any)
	if !ok {
		return w.emptied(value)
	}
	names := make([]string, 0, usualMembers)
	for name, member := range members {
		if every != nil || member != nil && listed[name] != nil {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	w.literal("{")
	for _, name := range names {
		shape := every
		if every == nil {
			shape = listed[name]
		}
		w.member(name, shape, members[name])
	}
	return w.end("}")
}

func (l list) write(w *writer, value any) role {
	elements, ok := value.([]any)
	if !ok {
		return w.emptied(value)
	}
	w.literal("[")
	var unordered []string
	for _, element := range elements {
		start := len(w.content)
		l.Element.write(w, element)
		w.literal(",")
		if l.Unordered && len(elements) > 1 {
			unordered, w.content = append(unordered, string(w.content[start:])), w.content[:start]
		}
	}
	slices.Sort(unordered)
	for _, element := range unordered {
		w.content = append(w.content, element...)
	}
	return w.end("]")
}

func (c choice) write(w *writer, value any) role {
	members, _ := value.(map[string]any)
	if c.test(members) {
		return c.then.write(w, value)
	}
	return c.otherwise.write(w, value)
}

func (o omitEmpty) write(w *writer, value any) role {
	if o.Field.write(w, value) == empty {
		return omitted
	}
	return content
}

func (r withRole) write(w *writer, value any) role {
	r.Field.write(w, value)
	return r.Role
}
