package events_test

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
)

var (
	logID = uuid.MustParse("6f1c1a52-3c1e-4b7d-9a55-0d2b7c9e8f10")
	noon  = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
)

// chain returns a log of two facts. The first is the worked example in docs/log-format.md.
func chain(t *testing.T) (first, second events.Fact) {
	t.Helper()
	first = logtest.Must(events.Position{}.Next(noon, events.LogOpened{Log: logID, Format: 1}))(t)
	second = logtest.Must(first.Next(noon.Add(time.Second/4).In(time.FixedZone("", 3600)), events.ObjectChange{
		Change: events.ObjectAdded,
		Ref:    events.Ref{Kind: events.KindPolicy, Namespace: "east", Name: "policies.tls"},
		Object: []byte("{\n  \"note\": \"<é>\"\n}"),
	}))(t)
	return first, second
}

// The answers come from printf and sha256sum, following the recipe in docs/log-format.md.
func TestHashesAreThoseOfTheRecipe(t *testing.T) {
	first, second := chain(t)
	for want, fact := range map[string]events.Fact{
		"72c84f71aaab877fc8e8e30790a2329af96cefa68d4662bb9c8a29fb4258cfb2": first,
		"15e3b3c6342949d0ea71c54cc4d5eb4c63414d36a67c7dbaa2bb6b21626bf1c1": second,
	} {
		if fact.Hash.String() != want {
			t.Errorf("fact %d has the hash %s, want %s: every stored log depends on it", fact.Sequence, fact.Hash, want)
		}
	}
}

func TestCheckNamesWhatBreaksTheChain(t *testing.T) {
	first, second := chain(t)
	logtest.Check(t, errors.Join(events.Position{}.Check(first), first.Check(second)))
	for want, bend := range map[string]func(*events.Fact){
		"fact 2 is missing":              func(f *events.Fact) { f.Sequence++ },
		"fact 2 belongs to another log":  func(f *events.Fact) { f.Log[0]++ },
		"fact 2 does not carry the hash": func(f *events.Fact) { f.Previous[31]++ },
		"fact 2 is dated before":         func(f *events.Fact) { f.Time = noon.Add(-1) },
	} {
		bent := second
		bend(&bent)
		if err, ok := errors.AsType[*events.ChainError](first.Check(bent)); !ok || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	first.Type = events.FactTick
	if (events.Position{}).Check(first) == nil {
		t.Error("a tick opened a log")
	}
}

func TestNextRefusesWhatNoReaderWouldAccept(t *testing.T) {
	first, _ := chain(t)
	for name, next := range map[string]func() (events.Fact, error){
		"a log without an opening": func() (events.Fact, error) { return events.Position{}.Next(noon, events.Tick{}) },
		"a second opening":         func() (events.Fact, error) { return first.Next(noon, events.LogOpened{}) },
		"a five-digit year":        func() (events.Fact, error) { return first.Next(noon.AddDate(8000, 0, 0), events.Tick{}) },
		"an object that is not JSON": func() (events.Fact, error) {
			return first.Next(noon, events.ObjectChange{Change: events.ObjectAdded, Object: []byte(`{"a":`)})
		},
	} {
		if fact, err := next(); err == nil {
			t.Errorf("%s gave %s", name, fact.Data)
		}
	}
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	_, second := chain(t)
	if third := logtest.Must(second.Next(noon, events.Tick{}))(t); !third.Time.Equal(second.Time) {
		t.Errorf("fact 3 is dated %s, after one dated %s", third.Time, second.Time)
	}
}

func TestTextThatIsNotUTF8LeavesAReadableFact(t *testing.T) {
	first, _ := chain(t)
	for _, object := range []string{"{\"a\":\"\xff\"}", `{"a":"\ud800"}`} {
		fact := logtest.Must(first.Next(noon, events.ObjectChange{Change: events.ObjectAdded, Ref: events.Ref{Name: "\xff"}, Object: []byte(object)}))(t)
		if body := logtest.Must(fact.Body())(t).(events.ObjectChange); body.Name != "\ufffd" || string(body.Object) != "{\"a\":\"\ufffd\"}" {
			t.Errorf("got %+v", body)
		}
	}
}

func TestEveryBodyComesBackAsItWasWritten(t *testing.T) {
	for factType, empty := range events.FactBodies() {
		full, before := reflect.New(reflect.TypeOf(empty)), events.Position{Sequence: 1}
		schematest.Fill(full.Interface())
		switch body := full.Interface().(type) {
		case *events.ObjectChange:
			body.Change = empty.(events.ObjectChange).Change
		case *events.LogOpened:
			before = events.Position{}
		}
		want := full.Elem().Interface().(events.Body)
		written := logtest.Must(before.Next(noon, want))(t)
		read := logtest.Must(events.ParseFact(written.Header(), written.Data))(t)
		if got := logtest.Must(read.Body())(t); read.Type != factType || !reflect.DeepEqual(got, want) {
			t.Errorf("a %s came back as the %s %+v, want %+v", factType, read.Type, got, want)
		}
	}
}
