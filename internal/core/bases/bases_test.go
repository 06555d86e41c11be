package bases

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
)

func factLine(t testing.TB, sequence, added uint64, data string) []byte {
	t.Helper()
	line, err := events.BaseFactLine(events.Position{Sequence: sequence}.Link(time.Unix(0, 0), events.FactTick, "tick", []byte(data)), added)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

func TestAPackedBaseIsTheSameBase(t *testing.T) {
	lines := [][]byte{[]byte(`{"base":{"format":1}}`)}
	for i := range uint64(1000) {
		lines = append(lines, factLine(t, i, i%3, fmt.Sprintf(`{"padding":"%03000d"}`, i)))
	}
	whole, err := events.NewBase(append(lines, []byte(`{"ledger":{"projection":"placement"}}`)))
	if err != nil {
		t.Fatal(err)
	}
	packed, err := Pack(whole.All())
	if err != nil {
		t.Fatal(err)
	}
	again, againErr := Collect(packed.All())
	got, gotErr := AllFacts(packed)
	want, wantErr := whole.Facts()
	if err := errors.Join(againErr, gotErr, wantErr); err != nil || packed.Digest != whole.Digest || !reflect.DeepEqual(again, whole) {
		t.Fatalf("its lines or digest differ: %v", err)
	}
	if len(got) != 1000 || !reflect.DeepEqual(got, want) {
		t.Errorf("its %d facts are not the %d of its lines", len(got), len(want))
	}
}

// Whatever the short cut takes, the JSON decoder reads in the same way. Only data that its hash vouches for need not be JSON.
func FuzzCutFact(f *testing.F) {
	for _, data := range []string{`{}`, `{"a":{"added":5}}`, `{"a":"\",\"data\":}"}`} {
		for _, added := range []uint64{0, 7} {
			line := factLine(f, 1, added, data)
			if _, ok := cutFact(line); !ok {
				f.Errorf("the short cut does not take %s", line)
			}
			f.Add(line)
			f.Add(line[:len(line)-1])
			f.Add(bytes.Replace(line, []byte(`"id":"2"`), []byte(`"id":"3"`), 1))
			f.Add(bytes.Replace(line, []byte(`:7}`), []byte(`:07}`), 1))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte) {
		got, ok := cutFact(line)
		if !ok {
			return
		}
		var want events.BaseRecord
		err := json.Unmarshal(line, &want)
		if fact, factErr := want.ParseFact(); errors.Join(err, factErr) != nil || want.Added != got.Added || !reflect.DeepEqual(fact, *got.Fact) {
			t.Errorf("it gives %+v, and the decoder %+v, %v", got, fact, errors.Join(err, factErr))
		}
	})
}
