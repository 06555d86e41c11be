package k8sbridge

import (
	"errors"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// decodeDocument reads a JSON value as Kubernetes' own decoder does, keeping whole numbers whole,
// in far less time. It leaves out the bulk of each object's managed fields, which nothing reads.
func decodeDocument(data []byte) (any, error) {
	var d decoded
	err := json.Unmarshal(data, &d, lenient)
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok && semantic.Err != nil {
		err = semantic.Err
	}
	return d.value, err
}

type decoded struct{ value any }

// UnmarshalJSONFrom implements [json.UnmarshalerFrom].
func (d *decoded) UnmarshalJSONFrom(decoder *jsontext.Decoder) (err error) {
	d.value, err = decodeValue(decoder, inDocument)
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
	members := object{}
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

// quickSerializers gives the dynamic client [decodeDocument]. Its own serializers go over each
// watch event again and again.
type quickSerializers struct{ runtime.NegotiatedSerializer }

// SupportedMediaTypes implements [runtime.NegotiatedSerializer].
func (s quickSerializers) SupportedMediaTypes() (types []runtime.SerializerInfo) {
	for _, info := range s.NegotiatedSerializer.SupportedMediaTypes() {
		if info.MediaType == runtime.ContentTypeJSON {
			stream := *info.StreamSerializer
			stream.Serializer = quickSerializer{stream.Serializer}
			info.Serializer, info.StreamSerializer = quickSerializer{info.Serializer}, &stream
		}
		types = append(types, info)
	}
	return types
}

// A quickSerializer leaves all but watch events, their objects and lists to the one that it wraps.
type quickSerializer struct{ runtime.Serializer }

// Decode implements [runtime.Decoder].
func (s quickSerializer) Decode(data []byte, defaults *schema.GroupVersionKind, into runtime.Object) (runtime.Object, *schema.GroupVersionKind, error) {
	switch into := into.(type) {
	case *metav1.WatchEvent:
		var event struct {
			Type   string         `json:"type"`
			Object jsontext.Value `json:"object"`
		}
		err := json.Unmarshal(data, &event, lenient)
		into.Type, into.Object.Raw = event.Type, event.Object
		return into, nil, err
	case *unstructured.UnstructuredList:
		if list, ok := decodeAnswer(data); ok {
			for _, item := range mapsIn(list["items"]) {
				into.Items = append(into.Items, unstructured.Unstructured{Object: item})
			}
			delete(list, "items")
			into.Object = list
			return into, nil, nil
		}
	case nil:
		if o, ok := decodeAnswer(data); ok {
			return &unstructured.Unstructured{Object: o}, nil, nil
		}
	}
	return s.Serializer.Decode(data, defaults, into)
}

// decodeAnswer reports false for an error, which the client wants as a typed Status.
func decodeAnswer(data []byte) (object, bool) {
	value, err := decodeDocument(data)
	o, _ := value.(object)
	kind := textAt(o, "kind")
	return o, err == nil && kind != "" && kind != "Status"
}
