package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/invopop/jsonschema"

	"github.com/fleetfold/fleetfold/events"
)

const (
	hashPattern   = "^[0-9a-f]{64}$"
	numberPattern = "^(0|[1-9][0-9]*)$"
)

// An eventType is one CloudEvents type.
type eventType struct {
	name, description string
	attributes        []attribute
	data              *jsonschema.Schema
	definitions       jsonschema.Definitions
	channel           channel
}

// An attribute is a string in both of CloudEvents' modes.
type attribute struct {
	name, description string
	schema            jsonschema.Schema
	optional          bool
}

func coreAttributes(name, subjectPattern string) []attribute {
	return []attribute{
		{name: "specversion", schema: jsonschema.Schema{Const: "1.0"}},
		{name: "source", description: "The log's UUID, as a URN.", schema: jsonschema.Schema{Pattern: "^urn:uuid:[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$"}},
		{name: "type", schema: jsonschema.Schema{Const: name}},
		{name: "subject", description: "The NATS subject after its first three tokens.", schema: jsonschema.Schema{Pattern: subjectPattern}},
		{name: "time", description: "Fact time, which never decreases along a log.", schema: jsonschema.Schema{Format: "date-time"}},
		{name: "datacontenttype", schema: jsonschema.Schema{Const: "application/json"}},
	}
}

func (d *docs) facts() []eventType {
	var types []eventType
	bodies := events.FactBodies()
	for _, name := range slices.Sorted(maps.Keys(bodies)) {
		body := bodies[name]
		head, _, keyed := strings.Cut(events.FactSubject(body), ".")
		fact := eventType{name: name, definitions: jsonschema.Definitions{}, channel: factChannel(head, keyed)}
		fact.data = d.reflect(body, fact.definitions)
		fact.description = fact.data.Description
		if object, ok := body.(events.ObjectChange); ok {
			fix(fact.data, "change", object.Change)
		}
		fact.attributes = append(coreAttributes(name, "^"+head+`(\.|$)`),
			attribute{name: "id", description: "The fact's sequence, from 1 and without gaps.", schema: jsonschema.Schema{Pattern: "^[1-9][0-9]*$"}},
			attribute{name: "prevhash", description: "The hash of the fact before, or zeros in the first.", schema: jsonschema.Schema{Pattern: hashPattern}},
			attribute{name: "hash", description: "The SHA-256 of this fact, which covers prevhash.", schema: jsonschema.Schema{Pattern: hashPattern}},
		)
		types = append(types, fact)
	}
	return types
}

func (d *docs) decisions() []eventType {
	var types []eventType
	number, boolean := jsonschema.Schema{Pattern: numberPattern}, jsonschema.Schema{Enum: []any{"true", "false"}}
	for _, entity := range events.Entities() {
		decision := eventType{name: entity.Type(), definitions: jsonschema.Definitions{}, channel: decisionChannel(entity)}
		decision.data = d.change(entity, decision.definitions)
		decision.description = d.comments[reflect.TypeOf(entity.NewValue()).Elem().Name()]
		decision.attributes = append(coreAttributes(decision.name, `^[a-z-]+\.`+string(entity)+`\.`),
			attribute{name: "id", description: "A UUIDv5, which is the same whenever the decision is made again.", schema: jsonschema.Schema{Format: "uuid"}},
			attribute{name: "factseq", description: "The sequence of the fact that caused the decision.", schema: number},
			attribute{name: "factindex", description: "Counts the projection's decisions for that fact, from 0.", schema: number},
			attribute{name: "factlast", description: "Whether this is the last of them.", schema: boolean},
			attribute{name: "rulesversion", description: "The version of the projection's rules that decided.", schema: number},
			attribute{name: "epoch", description: d.comments["Origin.Epoch"]},
			attribute{name: "correction", description: d.comments["Origin.Correction"], schema: boolean, optional: true},
		)
		types = append(types, decision)
	}
	return types
}

// archiveEvents are sent on no channel.
func (d *docs) archiveEvents() []eventType {
	describe := func(name, subjectPattern string, data any) eventType {
		event := eventType{name: name, definitions: jsonschema.Definitions{}}
		event.data = d.reflect(data, event.definitions)
		event.description = event.data.Description
		event.attributes = append(coreAttributes(name, subjectPattern), attribute{name: "id", schema: jsonschema.Schema{Pattern: `^[0-9a-f]{64}(\.[1-9][0-9]*)?$`}})
		return event
	}
	return []eventType{describe(events.ArchiveBase, hashPattern, events.BaseRecord{}), describe(events.ArchiveUndecided, "^undecided$", events.Undecided{})}
}

// change narrows the schema of [events.Change] to one entity.
func (d *docs) change(entity events.Entity, definitions jsonschema.Definitions) *jsonschema.Schema {
	schema := d.reflect(events.Change{}, definitions)
	fix(schema, "entity", entity).Description = d.comments["Entity="+string(entity)]
	event := schema.Properties.Value("event")
	event.Enum, event.Examples = event.Examples, nil
	schema.Properties.Set("value", d.reflect(entity.NewValue(), definitions))

	schema.If = &jsonschema.Schema{Properties: jsonschema.NewProperties()}
	schema.If.Properties.Set("event", &jsonschema.Schema{Const: events.KeyRemoved})
	schema.Then = &jsonschema.Schema{Not: &jsonschema.Schema{Required: []string{"value"}}}
	schema.Else = &jsonschema.Schema{Required: []string{"value"}}
	return schema
}

// fix allows a property only one value.
func fix(object *jsonschema.Schema, name string, value any) *jsonschema.Schema {
	property := object.Properties.Value(name)
	property.Const, property.Examples = value, nil
	return property
}

// envelope returns an object of the attributes, each under its name with a prefix.
func (e eventType) envelope(prefix string) *jsonschema.Schema {
	schema := &jsonschema.Schema{Type: "object", Properties: jsonschema.NewProperties()}
	for _, a := range e.attributes {
		a.schema.Type, a.schema.Description = "string", a.description
		schema.Properties.Set(prefix+a.name, &a.schema)
		if !a.optional {
			schema.Required = append(schema.Required, prefix+a.name)
		}
	}
	return schema
}

func (e eventType) structured() *jsonschema.Schema {
	schema := e.envelope("")
	schema.Version, schema.Title, schema.Description, schema.Definitions = jsonschema.Version, e.name, e.description, e.definitions
	schema.Properties.Set("data", e.data)
	schema.Required = append(schema.Required, "data")
	return schema
}

func (d *docs) result() *jsonschema.Schema {
	definitions := jsonschema.Definitions{}
	schema := d.reflect(events.Result{}, definitions)
	schema.Version, schema.Title, schema.Definitions = jsonschema.Version, "fleetfold result document", definitions
	return schema
}
