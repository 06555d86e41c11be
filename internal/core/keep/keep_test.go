package keep_test

import (
	"errors"
	"math"
	"testing"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/keep"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
	_ "github.com/fleetfold/fleetfold/internal/dev/seeded"
)

var shape = keep.Values("value").And(keep.Fields{
	"map":      keep.Map(keep.Value),
	"list":     keep.List(keep.Value),
	"set":      keep.Set(keep.Fields{"value": keep.Value, "noise": keep.Noise(keep.Value)}),
	"optional": keep.OmitEmpty(keep.Values("value")),
	"noise":    keep.Noise(keep.Value),
	"sampled":  keep.Sampled(keep.Value),
	"choice":   keep.If("open", func(m map[string]any) bool { return m["open"] == true }, keep.Values("open", "value"), keep.Values("open")),
})

func apply(t *testing.T, text string) keep.Kept {
	t.Helper()
	var value any
	logtest.Check(t, json.Unmarshal([]byte(text), &value))
	return logtest.Must(keep.Apply(shape, value))(t)
}

func TestWhatIsKept(t *testing.T) {
	for given, want := range map[string]string{
		`{"value":"a","other":"b","noise":1.5,"sampled":true}`: `{"noise":1.5,"sampled":true,"value":"a"}`,
		`{"value":null,"map":{"b":null,"a":1},"list":[null]}`:  `{"list":[null],"map":{"a":1,"b":null}}`,
		`{"value":{"a":1},"map":"a","list":7,"choice":[1]}`:    `{"choice":[],"list":0,"map":"","value":{}}`,
		`{"optional":{"other":1},"map":{}}`:                    `{"map":{}}`,
		`{"optional":["a"]}`:                                   `{"optional":[]}`,
		`{"set":[{"value":2},{"value":1}]}`:                    `{"set":[{"value":2},{"value":1}]}`,
		`{"choice":{"open":true,"value":1}}`:                   `{"choice":{"open":true,"value":1}}`,
		`{"choice":{"open":false,"value":1}}`:                  `{"choice":{"open":false}}`,
	} {
		kept := apply(t, given)
		if string(kept.JSON) != want {
			t.Errorf("%s gives %s, want %s", given, kept.JSON, want)
		}
		if again := apply(t, want); string(again.JSON) != want || again.Content != kept.Content || again.Sampled != kept.Sampled {
			t.Errorf("%s gives something else the second time: %s", given, again.JSON)
		}
	}
}

func TestWhatIsAChange(t *testing.T) {
	for _, c := range []struct {
		before, after    string
		content, sampled bool
	}{
		{`{"value":1}`, `{"value":1,"noise":2,"other":3,"optional":{}}`, false, false},
		{`{"value":1}`, `{"value":"1"}`, true, false},
		{`{"sampled":1}`, `{"sampled":2}`, false, true},
		{`{}`, `{"map":{}}`, true, false},
		{`{"list":[1,2]}`, `{"list":[2,1]}`, true, false},
		{`{"list":[1,2]}`, `{"list":[12]}`, true, false},
		{`{"set":[{"value":1,"noise":1},{"value":2}]}`, `{"set":[{"value":2},{"value":1}]}`, false, false},
		{`{"set":[{"value":1},{"value":2}]}`, `{"set":[{"value":1},{"value":3}]}`, true, false},
	} {
		before, after := apply(t, c.before), apply(t, c.after)
		if content, sampled := before.Content != after.Content, before.Sampled != after.Sampled; content != c.content || sampled != c.sampled {
			t.Errorf("from %s to %s: the content changed: %t, what is sampled: %t", c.before, c.after, content, sampled)
		}
	}
}

func TestValuesAreWrittenAsTheLogWritesThem(t *testing.T) {
	value := rapid.OneOf(rapid.String().AsAny(), rapid.Just("a\xffb").AsAny(), rapid.Int64().AsAny(), rapid.Float64().AsAny(), rapid.Bool().AsAny())
	seeded.Check(t, func(t *rapid.T) {
		members := rapid.MapOf(rapid.StringMatching(`[ -~é]{0,4}`), value).Draw(t, "members")
		kept, err := keep.Apply(keep.Map(keep.Value), members)
		if want, _ := events.Marshal(members); err != nil || string(kept.JSON) != string(want) {
			t.Fatalf("got %s and %v, want %s", kept.JSON, err, want)
		}
	})
}

func TestAValueThatIsNotJSONIsRefused(t *testing.T) {
	for _, value := range []any{math.NaN(), math.Inf(1), map[string]string{"password": "a"}} {
		if _, err := keep.Apply(keep.Value, value); !errors.Is(err, keep.ErrNotJSON) {
			t.Errorf("%v gives %v", value, err)
		}
	}
}
