// Package schematest checks events and result documents against the published schemas.
package schematest

import (
	"bytes"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/fleetfold/fleetfold/schemas"
)

// ResultDocument stands for the result document where [Validate] takes an event's type.
const ResultDocument = "result"

// Result fails the test unless the JSON is a result document.
func Result(t testing.TB, document []byte) { Check(t, ResultDocument, document) }

// Check fails the test unless [Validate] accepts the JSON.
func Check(t testing.TB, name string, document []byte) {
	t.Helper()
	if err := Validate(name, document); err != nil {
		t.Errorf("%v\nin %.2000s", err, document)
	}
}

// Validate checks JSON against the schema of an event's type, or of [ResultDocument].
func Validate(name string, document []byte) error {
	mu.Lock()
	schema, err := compiler.Compile(urn + name)
	mu.Unlock()
	if err != nil {
		return err
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(document))
	if err != nil {
		return err
	}
	return schema.Validate(value)
}

const urn = "urn:schema:"

// The compiler keeps what it has compiled, and mu guards it.
var (
	mu       sync.Mutex
	compiler = jsonschema.NewCompiler()
)

func init() {
	compiler.AssertFormat()
	compiler.UseLoader(published{})
}

type published struct{}

func (published) Load(url string) (any, error) {
	name := strings.TrimPrefix(url, urn)
	source := schemas.Event(name)
	if name == ResultDocument {
		source = schemas.Result()
	}
	if source == nil {
		return nil, fmt.Errorf("%s has no schema: run go generate ./schemas", name)
	}
	return jsonschema.UnmarshalJSON(bytes.NewReader(source))
}
