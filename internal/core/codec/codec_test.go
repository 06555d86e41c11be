package codec_test

import (
	"bytes"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
)

// sample has every sort of plain data but times.
type sample struct {
	Text    string
	Flag    bool
	Number  int64
	Count   uint64
	Small   *int32
	Bytes   [2]byte
	Labels  map[string]string
	Members []struct {
		Labels map[string]string
		Named  map[string]*struct{ Text string }
	}
}

func encode(pointers ...any) []byte {
	var encoder codec.Encoder
	for _, pointer := range pointers {
		encoder.Value(pointer)
	}
	return encoder.Bytes()
}

func TestValuesComeBackExactly(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		first, second := rapid.Make[sample]().Draw(t, "first"), rapid.Make[sample]().Draw(t, "second")
		data := encode(&first, &second, &first, &first)
		decoder := codec.NewDecoder(data)
		for _, want := range []sample{first, second, first, first} {
			var got sample
			decoder.Value(&got)
			if !reflect.DeepEqual(got, want) || !codec.Equal(got, want) {
				t.Fatalf("got %+v, want %+v", got, want)
			}
		}
		if decoder.More() || decoder.Err() != nil {
			t.Fatalf("more %t, error %v", decoder.More(), decoder.Err())
		}

		decoder = codec.NewDecoder(data[:rapid.IntRange(0, len(data)-1).Draw(t, "cut")])
		for range 4 {
			decoder.Value(new(sample))
		}
		if decoder.Err() == nil {
			t.Fatal("data that was cut short gave no error")
		}
	})
}

// The values are few and alike, so that a slice which is taken for another shows.
func TestBytesDoNotShowWhatSharesItsMemory(t *testing.T) {
	type lists struct {
		Texts   [][][]string
		Numbers [][]int
	}
	texts := rapid.SliceOfN(rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b"}), 0, 2), 0, 2), 0, 6)
	numbers := rapid.SliceOfN(rapid.SliceOfN(rapid.IntRange(-2, 1), 0, 2), 0, 6)
	seeded.Check(t, func(t *rapid.T) {
		value := lists{texts.Draw(t, "texts"), numbers.Draw(t, "numbers")}
		var shared, apart, got [5]lists
		for i := range shared {
			shared[i] = value
			codec.NewDecoder(encode(&value)).Value(&apart[i])
		}
		data := encode(&shared)
		codec.NewDecoder(data).Value(&got)
		if !reflect.DeepEqual(got, shared) || !bytes.Equal(data, encode(&apart)) {
			t.Fatalf("%v came back as %v; it is %q, and its copies are %q", shared, got, data, encode(&apart))
		}
	})
}

func TestASliceThatKeepsComingSharesItsMemory(t *testing.T) {
	var got [3][]string
	codec.NewDecoder(encode(&[3][]string{{"a"}, {"a"}, {"a"}})).Value(&got)
	if &got[1][0] != &got[2][0] {
		t.Errorf("got %v at %p and %p", got, got[1], got[2])
	}
}

func TestThePrefixOfAKnownSliceIsNotTakenForIt(t *testing.T) {
	texts := []string{"a", "b"}
	want := [][]string{texts, texts, texts, texts[:1], texts}
	var got [][]string
	codec.NewDecoder(encode(&want)).Value(&got)
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestATimeKeepsHowItIsWritten(t *testing.T) {
	for _, text := range []string{"0001-01-01T00:00:00Z", "1969-12-31T23:59:59.999999999Z", "9999-12-31T12:00:00.5+05:30"} {
		want, err := time.Parse(time.RFC3339, text)
		var got time.Time
		codec.NewDecoder(encode(&want)).Value(&got)
		if err != nil || got.Format(time.RFC3339Nano) != text || got.IsZero() != want.IsZero() {
			t.Errorf("%s came back as %s (%v)", text, got, err)
		}
	}
}

func TestEqual(t *testing.T) {
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	type texts = map[string]string
	for _, c := range []struct {
		a, b any
		want bool
	}{
		{nil, nil, true},
		{nil, new(0), false},
		{new(0), new(int32(0)), false},
		{(*int)(nil), new(0), false},
		{new(1), new(1), true},
		{[]int(nil), []int{}, true},
		{[]int{1, 2}, []int{0, 2}, false},
		{[]int{1}, []int{1, 1}, false},
		{texts(nil), texts{}, true},
		{texts{"a": ""}, texts{"b": ""}, false},
		{texts{"a": "1"}, texts{"a": "2"}, false},
		{noon, noon.In(time.FixedZone("", 3600)), true},
		{noon, noon.Add(1), false},
		{sample{Text: "a"}, sample{Text: "b"}, false},
		{sample{Bytes: [2]byte{1}}, sample{}, false},
		{sample{Flag: true}, sample{}, false},
	} {
		if codec.Equal(c.a, c.b) != c.want || codec.Equal(c.b, c.a) != c.want {
			t.Errorf("Equal(%#v, %#v) is not %t", c.a, c.b, c.want)
		}
	}
}

func TestLayoutTellsApartWhatWouldBeMisread(t *testing.T) {
	seen := map[string]any{}
	for _, value := range []any{
		struct{ A, B string }{},
		struct{ B, A string }{},
		struct{ A string }{},
		struct{ A []string }{},
		struct{ A *string }{},
		struct{ A int }{},
		struct{ A time.Time }{},
		struct{ A [1]int }{},
		struct{ A [2]int }{},
		struct{ A map[string]int }{},
	} {
		layout := codec.Layout(reflect.TypeOf(value))
		if other, taken := seen[layout]; taken {
			t.Errorf("%T and %T are both %s", value, other, layout)
		}
		seen[layout] = value
	}
}

func FuzzDecoder(f *testing.F) {
	f.Add(encode(&sample{Text: "a", Small: new(int32(1)), Labels: map[string]string{"a": "a"}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, again sample
		decoder := codec.NewDecoder(data)
		decoder.Value(&first)
		if decoder.Err() != nil {
			return
		}
		codec.NewDecoder(encode(&first)).Value(&again)
		if !reflect.DeepEqual(first, again) {
			t.Fatalf("%+v came back as %+v", first, again)
		}
	})
}
