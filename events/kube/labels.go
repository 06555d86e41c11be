package kube

import (
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Labels are an object's labels or annotations, in the order of their names. In JSON they are a
// mapping. A map would take four times the memory.
type Labels []Label

// A Label is one label or annotation.
type Label struct{ Name, Value string }

// LabelsOf returns the labels that a map holds.
func LabelsOf(values map[string]string) (labels Labels) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		labels = append(labels, Label{name, values[name]})
	}
	return labels
}

// Lookup returns a label's value, and whether there is such a label.
func (l Labels) Lookup(name string) (value string, exists bool) {
	i, exists := slices.BinarySearchFunc(l, name, func(label Label, name string) int { return strings.Compare(label.Name, name) })
	if exists {
		value = l[i].Value
	}
	return value, exists
}

// Get returns a label's value, or nothing.
func (l Labels) Get(name string) string {
	value, _ := l.Lookup(name)
	return value
}

// Has reports whether there is such a label, even an empty one.
func (l Labels) Has(name string) bool {
	_, exists := l.Lookup(name)
	return exists
}

// Map returns the values by name.
func (l Labels) Map() map[string]string {
	values := make(map[string]string, len(l))
	for _, label := range l {
		values[label.Name] = label.Value
	}
	return values
}

// MarshalJSONTo implements [json.MarshalerTo].
func (l Labels) MarshalJSONTo(encoder *jsontext.Encoder) error {
	return json.MarshalEncode(encoder, l.Map(), json.Deterministic(true))
}

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (l *Labels) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	var values map[string]string
	err := json.UnmarshalDecode(decoder, &values)
	*l = LabelsOf(values)
	return err
}
