package fold

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
)

var kindsWithViews = []events.Kind{
	events.KindClusterResourceBinding, events.KindPolicy, events.KindResourcePlacement, events.KindPolicySnapshot, events.KindBudget,
	events.KindEviction, events.KindMemberCluster, events.KindPolicySet, events.KindPlacementBinding, events.KindPlacementRule,
	kube.KindSecret, kube.KindCRD, "ConfigMap",
}

// FuzzParse holds the one-pass decoding against its naive twin.
func FuzzParse(f *testing.F) {
	rules := Rules{NewView: kube.New}
	for _, kind := range kindsWithViews {
		view := kube.New(kind)
		schematest.Fill(view)
		for _, object := range []any{view, nil, jsontext.Value(`{"apiVersion":"v1","metadata":7}`)} {
			change := events.ObjectChange{Change: events.ObjectChanged, Ref: events.Ref{Kind: kind, Name: "a"}}
			change.Object, _ = events.Marshal(object)
			data, err := events.Marshal(change)
			if err != nil {
				f.Fatal(err)
			}
			if _, decoded := rules.parseAtOnce(kind, events.Fact{Type: events.FactObjectChanged, Data: data}); decoded != (object == view) {
				f.Fatalf("one pass is %t for %s", decoded, data)
			}
			f.Add(data)
		}
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		fact := events.Fact{Type: events.FactObjectChanged, Data: data}
		kind, isObject := kindOf(fact)
		got, decoded := rules.parseAtOnce(kind, fact)
		if !isObject || !decoded || !jsontext.Value(data).IsValid() {
			return
		}
		if want, err := rules.parseInSteps(fact); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v, want %+v (%v)", got.object, want.object, err)
		}
	})
}

// A field that package codec cannot hold would otherwise show only when a hub sets it.
func TestASnapshotHoldsEveryFieldOfEveryViewAndValue(t *testing.T) {
	held := []any{new(Header), new(Memo)}
	for _, kind := range kindsWithViews {
		held = append(held, kube.New(kind))
	}
	for _, entity := range events.Entities() {
		held = append(held, entity.NewValue())
	}
	for _, want := range held {
		empty, got := reflect.New(reflect.TypeOf(want).Elem()).Interface(), reflect.New(reflect.TypeOf(want).Elem()).Interface()
		schematest.Fill(want)
		var encoder codec.Encoder
		encoder.Value(want)
		codec.NewDecoder(encoder.Bytes()).Value(got)
		if !reflect.DeepEqual(got, want) || !Equal(got, want) || Equal(got, empty) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}
