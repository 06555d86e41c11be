// Package untyped reads arbitrary Kubernetes objects.
package untyped

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// An Object is an arbitrary Kubernetes object, or a mapping inside one.
type Object = map[string]any

// Map returns nil unless the field is a mapping.
func Map(o Object, field string) Object {
	inner, _ := o[field].(Object)
	return inner
}

// Text returns nothing unless the field is a string.
func Text(o Object, field string) string {
	text, _ := o[field].(string)
	return text
}

// Maps returns the mappings in a list, and nothing for any other value.
func Maps(list any) []Object {
	items, _ := list.([]any)
	found := make([]Object, 0, len(items))
	for _, item := range items {
		if o, ok := item.(Object); ok {
			found = append(found, o)
		}
	}
	return found
}

// Lenient accepts what Kubernetes' own decoder does.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// Decode reads a JSON value as Kubernetes' own decoder does, keeping whole numbers whole,
// in far less time. It leaves out the bulk of each object's managed fields, which nothing reads.
func Decode(data []byte) (any, error) {
	var d decoded
	err := json.Unmarshal(data, &d, Lenient)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		err = semantic.Err
	}
	return d.value, err
}

// Read is [Decode] for a decoder's next value.
func Read(decoder *jsontext.Decoder) (any, error) { return decodeValue(decoder, inDocument) }

type decoded struct{ value any }

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (d *decoded) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	d.value, err = Read(decoder)
	return err
}

// A level says where a value lies on the way from a document to an object's managed fields.
type level int

const (
	inDocument level = iota
	inMetadata
	inManagedFields
	elsewhere
)

func (l level) inside(name string) level {
	switch {
	case l == inDocument && (name == "object" || name == "items"):
		return inDocument
	case l == inDocument && name == "metadata":
		return inMetadata
	case l == inMetadata && name == "managedFields":
		return inManagedFields
	}
	return elsewhere
}

func decodeValue(decoder *jsontext.Decoder, l level) (any, error) {
	token, err := decoder.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return decodeMembers(decoder, l)
	case '[':
		return decodeElements(decoder, l)
	case '"':
		return token.String(), nil
	case '0':
		return decodeNumber(token.String())
	case 'n':
		return nil, nil
	}
	return token.Bool(), nil
}

func decodeMembers(decoder *jsontext.Decoder, l level) (any, error) {
	members := Object{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == '}' {
			return members, err
		}
		if name := token.String(); l == inManagedFields && name == "fieldsV1" {
			_, err = decoder.ReadValue()
		} else {
			members[name], err = decodeValue(decoder, l.inside(name))
		}
		if err != nil {
			return nil, err
		}
	}
}

func decodeElements(decoder *jsontext.Decoder, l level) (any, error) {
	elements := []any{}
	for decoder.PeekKind() != ']' {
		element, err := decodeValue(decoder, l)
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
	}
	_, err := decoder.ReadToken()
	return elements, err
}

func decodeNumber(text string) (any, error) {
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return whole, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("the number %.40s is too large", text)
	}
	return number, nil
}
