package web

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"
	"github.com/invopop/jsonschema"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/replay/report"
)

// These are the parts of OpenAPI 3.1 that the document uses.
type (
	apiDocument struct {
		OpenAPI    string                          `json:"openapi"`
		Info       map[string]string               `json:"info"`
		Servers    []map[string]string             `json:"servers"`
		Security   []map[string][]string           `json:"security"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components struct {
			Schemas         jsonschema.Definitions       `json:"schemas"`
			SecuritySchemes map[string]map[string]string `json:"securitySchemes"`
		} `json:"components"`
	}
	operation struct {
		ID         string                 `json:"operationId"`
		Summary    string                 `json:"summary"`
		Parameters []apiParameter         `json:"parameters,omitempty"`
		Responses  map[string]apiResponse `json:"responses"`
	}
	apiParameter struct {
		Name        string             `json:"name"`
		In          string             `json:"in"`
		Description string             `json:"description"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	apiResponse struct {
		Description string             `json:"description"`
		Content     map[string]apiBody `json:"content"`
	}
	apiBody struct {
		Schema *jsonschema.Schema `json:"schema"`
	}
)

func (s *Site) openAPI(context.Context, *request) (jsontext.Value, error) { return s.document() }

func describe(routes []route) (jsontext.Value, error) {
	d := apiDocument{
		OpenAPI: "3.1.0",
		Info:    map[string]string{"title": "fleetfold", "version": "1", "description": "A read-only view of hubs' logs. Later releases add members."},
		// This is relative to the document, so it holds behind a proxy too.
		Servers:  []map[string]string{{"url": "."}},
		Security: []map[string][]string{{}, {"token": {}}},
		Paths:    map[string]map[string]operation{},
	}
	d.Components.Schemas = jsonschema.Definitions{}
	d.Components.SecuritySchemes = map[string]map[string]string{"token": {"type": "http", "scheme": "bearer"}}
	for _, rt := range routes {
		d.Paths[rt.path] = map[string]operation{"get": d.operation(rt)}
	}
	data, err := json.Marshal(d)
	return bytes.ReplaceAll(data, []byte(`"#/$defs/`), []byte(`"#/components/schemas/`)), err
}

func (d *apiDocument) operation(rt route) operation {
	text := &jsonschema.Schema{Type: "string"}
	op := operation{ID: rt.id, Summary: rt.summary, Responses: map[string]apiResponse{
		"200":     {"The answer.", map[string]apiBody{"application/json": {d.schema(rt.result)}}},
		"default": {"Why there is no answer.", map[string]apiBody{"application/problem+json": {d.schema(reflect.TypeFor[problem]())}}},
	}}
	if rt.result == reflect.TypeFor[file]() {
		op.Responses["200"] = apiResponse{"A file to save.", map[string]apiBody{"*/*": {text}}}
	}
	if rt.inPath("hub") {
		op.Parameters = append(op.Parameters, apiParameter{"hub", "path", "The hub's name.", true, text})
	}
	for _, p := range rt.parameters {
		in := "query"
		if rt.inPath(p.name) {
			in = "path"
		}
		op.Parameters = append(op.Parameters, apiParameter{p.name, in, p.about, p.required, p.schema()})
	}
	if rt.answer == nil && rt.isForAllHubs() {
		d.schema(reflect.TypeFor[hubs.Coverage]())
		op.Responses["200"] = apiResponse{
			"An event named hubs, whose data is a HubList. Then events named decision (a HubDecision), coverage (a hubs.Coverage) and " +
				"caught-up (with a hub's name); and before an early end, one named problem.",
			map[string]apiBody{"text/event-stream": {text}},
		}
	} else if rt.answer == nil {
		op.Parameters = append(op.Parameters, apiParameter{"Last-Event-ID", "header", "The id of the last event that was dealt with.", false, text})
		op.Responses["200"] = apiResponse{
			"Events named decision, whose data is a Decision; one named caught-up; and before an early end, one named problem.",
			map[string]apiBody{"text/event-stream": {text}},
		}
	}
	return op
}

func (p parameter) schema() *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "string"}
	if p.number {
		schema.Type, schema.Minimum = "integer", "1"
	}
	for _, choice := range p.choices {
		schema.Enum = append(schema.Enum, choice)
	}
	if p.list {
		return &jsonschema.Schema{Type: "array", Items: schema}
	}
	return schema
}

// schema adds a type and the structs inside it to the components.
func (d *apiDocument) schema(t reflect.Type) *jsonschema.Schema {
	reflector := jsonschema.Reflector{Anonymous: true, AllowAdditionalProperties: true, Namer: schemaName, Mapper: ownSchema}
	schema := reflector.ReflectFromType(t)
	maps.Copy(d.Components.Schemas, schema.Definitions)
	schema.Version, schema.Definitions = "", nil
	return schema
}

// schemaName prefixes the types of other packages, several of which share a name.
func schemaName(t reflect.Type) string {
	if t.Kind() != reflect.Struct || t.Name() == "" {
		return ""
	}
	name := t.Name()
	if generic, argument, found := strings.Cut(name, "["); found {
		// The argument's name begins with its import path, which a reference cannot hold.
		name = generic + "Of" + capital(strings.Trim(path.Ext(argument), ".]"))
	}
	if t.PkgPath() == reflect.TypeFor[route]().PkgPath() {
		return capital(name)
	}
	return path.Base(t.PkgPath()) + "." + name
}

func capital(name string) string { return strings.ToUpper(name[:1]) + name[1:] }

// ownSchema returns nil unless a type is not encoded as its Go type suggests.
func ownSchema(t reflect.Type) *jsonschema.Schema {
	switch t {
	case reflect.TypeFor[uuid.UUID]():
		return &jsonschema.Schema{Type: "string", Format: "uuid"}
	case reflect.TypeFor[edits.FieldChange]():
		// Unlike other raw values, its sides need not be objects.
		members := jsonschema.NewProperties()
		members.Set("path", &jsonschema.Schema{Type: "string"})
		members.Set("before", jsonschema.TrueSchema)
		members.Set("after", jsonschema.TrueSchema)
		return &jsonschema.Schema{Type: "object", Properties: members, Required: []string{"path"}}
	case reflect.TypeFor[report.Seconds]():
		return &jsonschema.Schema{Type: "number"}
	case reflect.TypeFor[events.Hash]():
		return &jsonschema.Schema{Type: "string"}
	case reflect.TypeFor[jsontext.Value](), reflect.TypeFor[events.Value]():
		return &jsonschema.Schema{Type: "object"}
	}
	return nil
}
