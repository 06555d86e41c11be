package untyped

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

// FuzzDecodeDocument holds the decoder against Kubernetes' own.
func FuzzDecodeDocument(f *testing.F) {
	for _, seed := range []string{
		`{"a":[1,-0,1.0,1e3,9007199254740993,9223372036854775808,null,true,"\u00e9\n"],"b":{},"c":[]}`, `1e999`, `[1,]`, `{"a":1} 2`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := Decode(data)
		var want any
		if wantErr := utiljson.Unmarshal(data, &want); (err == nil) != (wantErr == nil) {
			t.Fatalf("got the error %v, want %v", err, wantErr)
		}
		// The two repair text that is not Unicode in different ways.
		if err == nil && jsontext.Value(data).IsValid() && !bytes.Contains(data, []byte("fields")) && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v, want %#v", got, want)
		}
	})
}

func TestOnlyAnObjectsOwnManagedFieldsAreLeftOut(t *testing.T) {
	const full, slim = `{"metadata":{"managedFields":[{"fieldsV1":{"f:a":{}},"time":"t"}]}}`, `{"metadata":{"managedFields":[{"time":"t"}]}}`
	for input, want := range map[string]string{
		full:                       slim,
		`{"object":` + full + `}`:  `{"object":` + slim + `}`,
		`{"items":[` + full + `]}`: `{"items":[` + slim + `]}`,
		`{"spec":` + full + `}`:    `{"spec":` + full + `}`,
	} {
		if got := logtest.Must(events.Marshal(logtest.Must(Decode([]byte(input)))(t)))(t); string(got) != want {
			t.Errorf("%s became %s", input, got)
		}
	}
}
