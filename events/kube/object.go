// Package kube gives typed views of the objects inside facts: small structs of the fields that a
// rule reads, which serve every API version of their kind.
//
// A view encodes to a subset of the object that it was decoded from, and that subset decodes to the
// same view.
//
// Deprecated: internal to fleetfold. Decode [events.ObjectChange.Object] into types of your own.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
)

// An Object is a pointer to one of this package's views.
type Object interface {
	// Meta returns the part that all objects share.
	Meta() *Common
}

// Common is the part that all objects share.
type Common struct {
	APIVersion string   `json:"apiVersion,omitempty"`
	Metadata   Metadata `json:"metadata,omitzero"`
}

// Meta implements [Object].
func (c *Common) Meta() *Common { return c }

// Deleting reports whether the object has a deletion timestamp.
func (c *Common) Deleting() bool { return c.Metadata.DeletionTimestamp != "" }

// Metadata is an object's metadata. The namespace and name are in the fact's [events.Ref].
type Metadata struct {
	UID               string           `json:"uid,omitempty"`
	ResourceVersion   string           `json:"resourceVersion,omitempty"`
	Generation        int64            `json:"generation,omitzero"`
	CreationTimestamp time.Time        `json:"creationTimestamp,omitzero"`
	DeletionTimestamp string           `json:"deletionTimestamp,omitempty"`
	Labels            Labels           `json:"labels,omitempty"`
	Annotations       Labels           `json:"annotations,omitempty"`
	OwnerReferences   []OwnerReference `json:"ownerReferences,omitempty"`
}

// OwnerReference is one of an object's owners.
type OwnerReference struct {
	Kind string `json:"kind"`
}

// Conditions is a list of conditions.
type Conditions []events.Condition

// Find returns the first condition of a type, or nil.
func (c Conditions) Find(conditionType string) *events.Condition {
	for i := range c {
		if c[i].Type == conditionType {
			return &c[i]
		}
	}
	return nil
}

// Current returns the condition of a type if it was observed at exactly that generation, or nil.
func (c Conditions) Current(conditionType string, generation int64) *events.Condition {
	if found := c.Find(conditionType); found != nil && found.ObservedGeneration == generation {
		return found
	}
	return nil
}

// New returns an empty view of a kind. A kind without a view of its own gives a [*Common].
func New(kind events.Kind) Object {
	switch kind {
	case events.KindClusterResourceBinding, events.KindResourceBinding:
		return new(Binding)
	case events.KindPolicy:
		return new(Policy)
	case events.KindClusterResourcePlacement, events.KindResourcePlacement, events.KindLegacyPlacement:
		return new(Placement)
	case events.KindClusterPolicySnapshot, events.KindPolicySnapshot:
		return new(PolicySnapshot)
	case events.KindClusterResourceSnapshot, events.KindResourceSnapshot:
		return new(ResourceSnapshot)
	case events.KindBudget:
		return new(Budget)
	case events.KindEviction:
		return new(Eviction)
	case events.KindMemberCluster, events.KindLegacyMemberCluster:
		return new(MemberCluster)
	case events.KindManagedCluster:
		return new(ManagedCluster)
	case events.KindOCMPlacement:
		return new(OCMPlacement)
	case events.KindPolicySet:
		return new(PolicySet)
	case events.KindPlacementBinding:
		return new(PlacementBinding)
	case events.KindPlacementDecision, events.KindPlacementRule:
		return new(ClusterDecisions)
	case KindSecret:
		return new(Secret)
	case KindCRD:
		return new(CRD)
	}
	return new(Common)
}

// Decode reads an object of any kind.
// An error names the field at fault and never quotes the object, so it is safe to record.
func Decode(kind events.Kind, data []byte) (Object, error) {
	object := New(kind)
	if err := Unmarshal(data, object); err != nil {
		return nil, err
	}
	return object, nil
}

// Unmarshal is [Decode] into a view of the caller's own.
func Unmarshal(data []byte, view Object) error {
	if err := json.Unmarshal(data, view); err != nil {
		return describe(err)
	}
	return nil
}

func describe(err error) error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return errors.New("the object is not valid JSON")
	}
	field := strings.Join(slices.Collect(semantic.JSONPointer.Tokens()), ".")
	if field == "" {
		field = "the object"
	}
	return fmt.Errorf("%s must be %s%s", field, wanted(semantic.GoType), found(semantic))
}

func wanted(t reflect.Type) string {
	switch {
	case t == nil:
		return "of another type"
	case t == reflect.TypeFor[time.Time]():
		return "an RFC 3339 time"
	case t == reflect.TypeFor[Scalar]():
		return "a number or a string"
	}
	names := map[reflect.Kind]string{
		reflect.String: "a string", reflect.Bool: "true or false", reflect.Slice: "a list", reflect.Struct: "a mapping", reflect.Map: "a mapping",
	}
	return cmp.Or(names[t.Kind()], "a whole number")
}

func found(err *json.SemanticError) string {
	if err.Err != nil {
		return ""
	}
	names := map[jsontext.Kind]string{'"': "a string", '0': "a number", 't': "true", 'f': "false", '[': "a list", '{': "a mapping"}
	if name, ok := names[err.JSONKind]; ok {
		return ", not " + name
	}
	return ""
}

// A Scalar is a field that Kubernetes accepts as a number or as a string, and tells the two apart.
type Scalar struct {
	Text     string
	IsString bool
}

// MarshalJSON implements [json.Marshaler].
func (s Scalar) MarshalJSON() ([]byte, error) {
	if s.IsString {
		return jsontext.AppendQuote(nil, s.Text)
	}
	if s.Text == "" {
		return []byte("null"), nil
	}
	return []byte(s.Text), nil
}

// UnmarshalJSON implements [json.Unmarshaler].
func (s *Scalar) UnmarshalJSON(data []byte) error {
	*s = Scalar{}
	switch jsontext.Value(data).Kind() {
	case 'n':
		return nil
	case '0':
		s.Text = string(data)
		return nil
	case '"':
		s.IsString = true
		return json.Unmarshal(data, &s.Text)
	default:
		return errors.New("neither a number nor a string")
	}
}
