package viewjson_test

import (
	"reflect"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/viewjson"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
)

// expectSame reports whether the fast decoding took the text.
func expectSame[T any](t rapid.TB, text string) bool {
	t.Helper()
	var got, want T
	if !viewjson.Unmarshal([]byte(text), &got) {
		return false
	}
	if err := json.Unmarshal([]byte(text), &want); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%s\n got %+v\nwant %+v (%v)", text, got, want, err)
	}
	return true
}

func TestWhatIsTakenAndWhatIsLeftToTheLibrary(t *testing.T) {
	for text, taken := range map[string]bool{
		`{"metadata":{"creationTimestamp":null,"labels":{},"generation":12},"status":{}}`: true,
		`{"status":null}`: false,
		` { "metadata" : { "uid" : "a\"\u00e9\n" , "creationTimestamp" : "2026-01-02T03:04:05Z" } } `: true,
		`{"metadata":{"creationTimestamp":"2026-01-02T03:04:05.5+02:00"},"Spec":7}`:                   true,
		`{"status":{"details":[{"history":[{"message":"new"},{"message":"old"}]},{"history":[]}]}}`:   true,
		`{"status":{"details":[{"history":[{"message":"new"},{"message":7}]}]}}`:                      false,
		`{"metadata":{"labels":{"b":"1","a":"2"}}}`:                                                   false,
		`{"metadata":{"uid":"a","uid":"b"}}`:                                                          false,
		`{"metadata":{"generation":1.5}}`:                                                             false,
		`{"metadata":{"creationTimestamp":"2026-13-02T03:04:05Z"}}`:                                   false,
		`{"metadata":{"creationTimestamp":"2026-01-02T3:04:05.Z"}}`:                                   false,
		`{"spec":{"disabled":"true"}}`:                                                                false,
		`{"other":[1,}`:                                                                               false,
		"{\"apiVersion\":\"\xff\"}":                                                                   false,
		`{}{`:                                                                                         false,
		`{}x`:                                                                                         false,
		``:                                                                                            false,
	} {
		if expectSame[kube.Policy](t, text) != taken {
			t.Errorf("taken is %t for %s", !taken, text)
		}
	}
}

// The values are few and alike, so that one which is shared wrongly, or left over from the last, shows.
func TestValuesThatDifferAreNotShared(t *testing.T) {
	type leaf struct {
		A string          `json:"a,omitempty"`
		B []string        `json:"b,omitzero"`
		C *int32          `json:"c,omitzero"`
		D map[string]bool `json:"d,omitempty"`
		E kube.Labels     `json:"e,omitzero"`
	}
	type tree struct {
		Leaves []leaf `json:"leaves"`
		Top    *leaf  `json:"top,omitzero"`
	}
	text := rapid.SampledFrom([]string{"", "\x00", "\x01", "\x02", "\x01\x00", "1"})
	leaves := rapid.Custom(func(t *rapid.T) leaf {
		return leaf{
			text.Draw(t, "a"), rapid.SliceOfN(text, 0, 2).Draw(t, "b"), rapid.Ptr(rapid.Int32Range(0, 1), true).Draw(t, "c"),
			rapid.MapOfN(text, rapid.Bool(), 0, 1).Draw(t, "d"), append(kube.Labels{}, kube.LabelsOf(rapid.MapOfN(text, text, 0, 1).Draw(t, "e"))...),
		}
	})
	seeded.Check(t, func(t *rapid.T) {
		for range 20 {
			data, err := events.Marshal(tree{rapid.SliceOfN(leaves, 0, 2).Draw(t, "leaves"), rapid.Ptr(leaves, true).Draw(t, "top")})
			if err != nil || !expectSame[tree](t, string(data)) {
				t.Fatalf("%s was not taken (%v)", data, err)
			}
		}
	})
}

func TestListsThatDifferOnlyInWhatIsDroppedShareTheirMemory(t *testing.T) {
	var first, second kube.Binding
	if !viewjson.Unmarshal([]byte(`{"status":{"conditions":[{"lastTransitionTime":"2026-01-01T00:00:00Z","type":"Applied"}]}}`), &first) ||
		!viewjson.Unmarshal([]byte(`{"status":{"conditions":[{"lastTransitionTime":"2026-02-02T00:00:00Z","type":"Applied"}]}}`), &second) ||
		first.Condition("Applied") != second.Condition("Applied") || first.Condition("Applied") == nil {
		t.Errorf("got %+v and %+v", first.Status, second.Status)
	}
}
