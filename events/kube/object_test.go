package kube_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
)

// kinds has one kind for each view.
var kinds = []events.Kind{
	events.KindResourceBinding, events.KindPolicy, events.KindLegacyPlacement, events.KindPolicySnapshot, events.KindBudget,
	events.KindEviction, events.KindMemberCluster, events.KindPolicySet, events.KindPlacementBinding, events.KindPlacementRule,
	kube.KindSecret, kube.KindCRD, "ConfigMap",
}

func fullView(t *testing.T, kind events.Kind) kube.Object {
	t.Helper()
	view := logtest.Must(kube.Decode(kind, []byte(`{}`)))(t)
	schematest.Fill(view)
	return view
}

func TestViewsRoundTrip(t *testing.T) {
	for _, kind := range kinds {
		for _, want := range []kube.Object{logtest.Must(kube.Decode(kind, []byte(`{"unread":[1]}`)))(t), fullView(t, kind)} {
			data := logtest.Must(events.Marshal(want))(t)
			if got := logtest.Must(kube.Decode(kind, data))(t); !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %s came back as %+v", kind, data, got)
			}
		}
	}
}

// What is empty differs from what is absent in these fields, and a number from a string.
func TestViewsKeepTheDistinctionsThatRulesRead(t *testing.T) {
	for kind, object := range map[events.Kind]string{
		events.KindBudget:            `{"spec":{"minAvailable":0,"maxUnavailable":"0"}}`,
		events.KindPolicy:            `{"status":{}}`,
		events.KindResourcePlacement: `{"spec":{"resourceSelectors":[{"labelSelector":{}}],"policy":{"numberOfClusters":0}}}`,
		kube.KindCRD:                 `{"spec":{"versions":[{"name":"v1","served":false}]}}`,
	} {
		if got := logtest.Must(events.Marshal(logtest.Must(kube.Decode(kind, []byte(object)))(t)))(t); string(got) != object {
			t.Errorf("%s came back as %s", object, got)
		}
	}
}

func TestErrorsNameTheField(t *testing.T) {
	for object, want := range map[string]string{
		`[]`:                                       "the object must be a mapping, not a list",
		`{"spec":{"a":"hunter2"`:                   "the object is not valid JSON",
		`{"spec":"hunter2"}`:                       "spec must be a mapping, not a string",
		`{"spec":{"minAvailable":["hunter2"]}}`:    "spec.minAvailable must be a number or a string",
		`{"metadata":{"generation":1.5}}`:          "metadata.generation must be a whole number",
		`{"metadata":{"creationTimestamp":"x"}}`:   "metadata.creationTimestamp must be an RFC 3339 time",
		`{"metadata":{"labels":{"a.io/b~":true}}}`: "metadata.labels.a.io/b~ must be a string, not true",
		`{"metadata":{"ownerReferences":[{},7]}}`:  "metadata.ownerReferences.1 must be a mapping, not a number",
	} {
		if _, err := kube.Decode(events.KindBudget, []byte(object)); err == nil || err.Error() != want {
			t.Errorf("%s: got %v, want %s", object, err, want)
		}
	}
}

// An error is recorded in the log, which must never hold a Secret's payload.
func TestErrorsNeverQuoteAValue(t *testing.T) {
	for _, kind := range kinds {
		var root map[string]any
		logtest.Check(t, json.Unmarshal(logtest.Must(events.Marshal(fullView(t, kind)))(t), &root))
		eachMember(root, func(object map[string]any, name string) {
			right, refusals := object[name], 0
			for _, object[name] = range []any{"hunter2", 8675309.5, []any{"hunter2"}, map[string]any{"value": []any{"hunter2"}}} {
				_, err := kube.Decode(kind, logtest.Must(json.Marshal(root))(t))
				if err == nil {
					continue
				}
				refusals++
				if text := err.Error(); strings.Contains(text, "hunter2") || strings.Contains(text, "8675309") || !strings.Contains(text, name) {
					t.Errorf("%s, %s: %s", kind, name, text)
				}
			}
			object[name] = right
			if refusals == 0 {
				t.Errorf("%s, %s takes any type", kind, name)
			}
		})
	}
}

func eachMember(value any, visit func(object map[string]any, name string)) {
	switch value := value.(type) {
	case map[string]any:
		for name, member := range value {
			visit(value, name)
			eachMember(member, visit)
		}
	case []any:
		eachMember(value[0], visit)
	}
}
