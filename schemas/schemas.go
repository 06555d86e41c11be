// Package schemas holds the JSON Schemas of fleetfold's events and of its result document, and an
// AsyncAPI document of its subjects. They are generated from package events.
//
// Every schema allows members that it does not name, since later releases add some.
package schemas

import "embed"

//go:generate go run ./internal/generate

//go:embed events/*.json
var eventFiles embed.FS

//go:embed result.json
var result string

//go:embed asyncapi.json
var asyncAPI string

// Event returns the schema of the structured CloudEvents of one type, such as
// "fleetfold.decision.placement.v1", or nil if this release has no such type.
func Event(eventType string) []byte {
	schema, _ := eventFiles.ReadFile("events/" + eventType + ".json") // It can only be absent.
	return schema
}

// Result returns the schema of the result document.
func Result() []byte { return []byte(result) }

// AsyncAPI returns the AsyncAPI 3 document, as JSON.
func AsyncAPI() []byte { return []byte(asyncAPI) }
