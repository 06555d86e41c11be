package schemas_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
	"github.com/fleetfold/fleetfold/schemas"
)

var (
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	logID = uuid.MustParse("6f1c1a52-3c1e-4b7d-9a55-0d2b7c9e8f10")
)

// A sample is one type's JSON with as few members as it can have, and with all of them.
type sample struct{ least, most []byte }

func samples(t *testing.T) map[string]sample {
	t.Helper()
	var result events.Result
	least := logtest.Must(events.Marshal(result))(t)
	schematest.Fill(&result)
	all := map[string]sample{schematest.ResultDocument: {least, logtest.Must(events.Marshal(result))(t)}}
	for name, empty := range events.FactBodies() {
		full := reflect.New(reflect.TypeOf(empty))
		schematest.Fill(full.Interface())
		if object, ok := full.Interface().(*events.ObjectChange); ok {
			object.Change = empty.(events.ObjectChange).Change
		}
		all[name] = sample{fact(t, empty), fact(t, full.Elem().Interface().(events.Body))}
	}
	for _, entity := range events.Entities() {
		full := entity.NewValue()
		schematest.Fill(full)
		key := events.Key{Entity: entity, Namespace: "shop", Name: "web.v2", Cluster: "east", Item: "item"}
		all[entity.Type()] = sample{
			decision(t, events.Change{Key: events.Key{Entity: entity}, Event: events.KeyAdded, Value: entity.NewValue()}, false),
			decision(t, events.NewChange(key, full, full), true),
		}
	}
	return all
}

func fact(t *testing.T, body events.Body) []byte {
	t.Helper()
	before := events.Position{Log: logID, Sequence: 1}
	if _, opens := body.(events.LogOpened); opens {
		before = events.Position{}
	}
	return logtest.Must(logtest.Must(before.Next(noon, body))(t).Structured())(t)
}

func decision(t *testing.T, change events.Change, correction bool) []byte {
	t.Helper()
	origin := events.Origin{Log: logID, Projection: change.Entity.Projections()[0], Epoch: "1.0", Fact: 2, Time: noon, Correction: correction}
	return logtest.Must(logtest.Must(origin.Decide(change))(t).Structured())(t)
}

// A probe validates a document while a test bends it.
type probe struct {
	t    *testing.T
	name string
	root map[string]any
}

func newProbe(t *testing.T, name string, document []byte) probe {
	t.Helper()
	p := probe{t: t, name: name}
	logtest.Check(t, json.Unmarshal(document, &p.root))
	logtest.Check(t, p.validate())
	return p
}

func (p probe) validate() error {
	return schematest.Validate(p.name, logtest.Must(json.Marshal(p.root))(p.t))
}

func (p probe) expectRefusal(format string, args ...any) {
	p.t.Helper()
	if p.validate() == nil {
		p.t.Errorf("%s accepts %s", p.name, fmt.Sprintf(format, args...))
	}
}

// eachObject visits every JSON object within a value.
func eachObject(path string, value any, visit func(string, map[string]any)) {
	switch value := value.(type) {
	case map[string]any:
		visit(path, value)
		for name, member := range value {
			eachObject(path+"/"+name, member, visit)
		}
	case []any:
		for _, element := range value {
			eachObject(path+"/0", element, visit)
		}
	}
}

func TestEveryMemberMustHaveItsType(t *testing.T) {
	t.Parallel()
	for name, sample := range samples(t) {
		p := newProbe(t, name, sample.most)
		eachObject("", p.root, func(path string, object map[string]any) {
			for member, right := range object {
				wrongs := []any{nil, 1.5, "1"}
				if _, isText := right.(string); isText {
					wrongs[2] = 1
				}
				if _, isList := right.([]any); isList {
					wrongs = append(wrongs, []any{1.5})
				}
				for _, object[member] = range wrongs {
					p.expectRefusal("%#v at %s/%s", object[member], path, member)
				}
				object[member] = right
			}
		})
	}
}

func TestWhatIsAlwaysThereIsRequired(t *testing.T) {
	t.Parallel()
	for name, sample := range samples(t) {
		p := newProbe(t, name, sample.least)
		eachObject("", p.root, func(path string, object map[string]any) {
			for member, value := range maps.Clone(object) {
				delete(object, member)
				p.expectRefusal("the lack of %s/%s", path, member)
				object[member] = value
			}
		})
	}
}

func TestLaterReleasesMayAddMembers(t *testing.T) {
	t.Parallel()
	for name, sample := range samples(t) {
		p := newProbe(t, name, sample.most)
		// Any value fits a struct's unknown member, and a map's entry is a time or a rules version.
		eachObject("", p.root, func(path string, object map[string]any) {
			object["later"] = "2030-01-01T00:00:00Z"
			if strings.HasSuffix(path, "/sealed/rules") {
				object["later"] = 1.0
			}
		})
		logtest.Check(t, p.validate())
	}
}

func TestOnlyATombstoneHasNoValue(t *testing.T) {
	t.Parallel()
	for _, entity := range events.Entities() {
		p := newProbe(t, entity.Type(), decision(t, events.NewChange(events.Key{Entity: entity}, entity.NewValue(), nil), false))
		p.root["data"].(map[string]any)["value"] = entity.NewValue()
		p.expectRefusal("a tombstone with a value")
	}
}

func TestNoSchemaAcceptsAnotherTypesEvents(t *testing.T) {
	t.Parallel()
	all := samples(t)
	for name := range all {
		for other, sample := range all {
			if other != name && schematest.Validate(name, sample.most) == nil {
				t.Errorf("%s accepts a %s", name, other)
			}
		}
	}
	if schemas.Event("../result") != nil || schemas.Event("fleetfold.fact.later.v1") != nil {
		t.Error("an unknown type has a schema")
	}
}

func TestAsyncAPIHasAChannelForEveryEvent(t *testing.T) {
	t.Parallel()
	var api struct {
		Channels map[string]struct {
			Address  string
			Messages map[string]any
		}
	}
	logtest.Check(t, json.Unmarshal(schemas.AsyncAPI(), &api))
	addresses := map[string]string{}
	for _, channel := range api.Channels {
		for name := range channel.Messages {
			addresses[name] = strings.NewReplacer(".", `\.`, "{hub}", "prod", "{projection}", "[a-z]+", "{key}", ".+").Replace(channel.Address)
		}
	}
	all := samples(t)
	delete(all, schematest.ResultDocument)
	if got, want := slices.Sorted(maps.Keys(addresses)), slices.Sorted(maps.Keys(all)); !slices.Equal(got, want) {
		t.Fatalf("the channels carry %q, want %q", got, want)
	}
	for name, sample := range all {
		header, _, err := events.SplitStructured(sample.most)
		logtest.Check(t, err)
		prefix := events.DecisionPrefix("prod")
		if events.IsFact(header) {
			prefix = events.FactPrefix("prod")
		}
		if subject := prefix + header["ce-subject"][0]; !regexp.MustCompile("^" + addresses[name] + "$").MatchString(subject) {
			t.Errorf("%s is sent on %s, not on %s", name, subject, addresses[name])
		}
	}
}
