package main

import (
	"maps"
	"strconv"

	"github.com/invopop/jsonschema"

	"github.com/fleetfold/fleetfold/events"
)

// api is the part of AsyncAPI 3.0 that fleetfold needs.
type api struct {
	AsyncAPI           string               `json:"asyncapi"`
	Info               info                 `json:"info"`
	DefaultContentType string               `json:"defaultContentType"`
	Channels           map[string]channel   `json:"channels"`
	Operations         map[string]operation `json:"operations"`
	Components         struct {
		Messages map[string]message     `json:"messages"`
		Schemas  jsonschema.Definitions `json:"schemas"`
	} `json:"components"`
}

type info struct {
	Title       string `json:"title"`
	Version     string `json:"version"`
	Description string `json:"description"`
}

type channel struct {
	id         string
	Address    string               `json:"address"`
	Parameters map[string]parameter `json:"parameters"`
	Messages   map[string]reference `json:"messages"`
}

type parameter struct {
	Description string              `json:"description"`
	Default     string              `json:"default,omitempty"`
	Enum        []events.Projection `json:"enum,omitempty"`
}

type operation struct {
	Action  string    `json:"action"`
	Channel reference `json:"channel"`
}

type message struct {
	Name        string             `json:"name"`
	Description string             `json:"description"`
	Headers     *jsonschema.Schema `json:"headers"`
	Payload     *jsonschema.Schema `json:"payload"`
}

type reference struct {
	Ref string `json:"$ref"`
}

func newChannel(id, address string) channel {
	return channel{
		id: id, Address: address, Messages: map[string]reference{},
		Parameters: map[string]parameter{"hub": {Description: "The hub's name.", Default: events.DefaultHub}},
	}
}

func factChannel(head string, keyed bool) channel {
	c := newChannel("facts."+head, events.FactPrefix("{hub}")+head)
	if keyed {
		c.Address += ".{key}"
		c.Parameters["key"] = parameter{Description: "The escaped tokens that name what the fact is about."}
	}
	return c
}

func decisionChannel(entity events.Entity) channel {
	c := newChannel("decisions."+string(entity), events.DecisionPrefix("{hub}")+"{projection}."+string(entity)+".{key}")
	tokens := "NAMESPACE.NAME"
	if entity.PerCluster() {
		tokens += ".CLUSTER"
	}
	c.Parameters["projection"] = parameter{Description: "The projection that decided.", Enum: entity.Projections()}
	c.Parameters["key"] = parameter{Description: "The escaped tokens " + tokens + ", and the key's item if it has one."}
	return c
}

func describeAPI(types []eventType) api {
	document := api{
		AsyncAPI: "3.0.0",
		Info: info{
			Title:   "fleetfold",
			Version: strconv.Itoa(events.Format),
			Description: "A hub's facts and the decisions derived from them, as binary-mode CloudEvents 1.0 on NATS JetStream. " +
				"The version is that of the log's format, which docs/log-format.md specifies.",
		},
		DefaultContentType: "application/json",
		Channels:           map[string]channel{},
		Operations:         map[string]operation{},
	}
	document.Components.Messages, document.Components.Schemas = map[string]message{}, jsonschema.Definitions{}
	for _, eventType := range types {
		id := eventType.channel.id
		if _, ok := document.Channels[id]; !ok {
			document.Channels[id] = eventType.channel
			document.Operations["send."+id] = operation{Action: "send", Channel: reference{"#/channels/" + id}}
		}
		document.Channels[id].Messages[eventType.name] = reference{"#/components/messages/" + eventType.name}

		headers := eventType.envelope("ce-")
		headers.Properties.Set("Content-Encoding", &jsonschema.Schema{
			Type: "string", Const: "gzip", Description: "Present when the data had to be compressed to fit the server's max_payload.",
		})
		document.Components.Messages[eventType.name] = message{eventType.name, eventType.description, headers, eventType.data}
		maps.Copy(document.Components.Schemas, eventType.definitions)
	}
	return document
}
