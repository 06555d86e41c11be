// Package schematest checks events and result documents against the published schemas.
package schematest

import (
	"bytes"
	"fmt"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/schemas"
)

// ResultDocument stands for the result document where [Validate] takes an event's type.
const ResultDocument = "result"

// Fact fails the test unless the fact matches the schema of its type.
func Fact(t testing.TB, fact events.Fact) {
	t.Helper()
	check(t, fact.Type, fact.Structured)
}

// Decision fails the test unless the decision matches the schema of its type.
func Decision(t testing.TB, decision events.Decision) {
	t.Helper()
	check(t, decision.Type, decision.Structured)
}

// Result fails the test unless the JSON is a result document.
func Result(t testing.TB, document []byte) {
	t.Helper()
	check(t, ResultDocument, func() ([]byte, error) { return document, nil })
}

func check(t testing.TB, name string, encode func() ([]byte, error)) {
	t.Helper()
	document, err := encode()
	if err == nil {
		err = Validate(name, document)
	}
	if err != nil {
		t.Errorf("%v\nin %.2000s", err, document)
	}
}

// Validate checks JSON against the schema of an event's type, or of [ResultDocument].
func Validate(name string, document []byte) error {
	schema, err := compile(name)
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

var compiled sync.Map

func compile(name string) (*jsonschema.Schema, error) {
	if schema, ok := compiled.Load(name); ok {
		return schema.(*jsonschema.Schema), nil
	}
	source := schemas.Event(name)
	if name == ResultDocument {
		source = schemas.Result()
	}
	if source == nil {
		return nil, fmt.Errorf("%s has no schema: run go generate ./schemas", name)
	}
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(source))
	if err != nil {
		return nil, err
	}
	compiler, url := jsonschema.NewCompiler(), "urn:schema:"+name
	compiler.AssertFormat()
	if err := compiler.AddResource(url, document); err != nil {
		return nil, err
	}
	schema, err := compiler.Compile(url)
	if err == nil {
		compiled.Store(name, schema)
	}
	return schema, err
}
