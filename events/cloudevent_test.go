package events_test

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	cenats "github.com/cloudevents/sdk-go/protocol/nats_jetstream/v2"
	"github.com/cloudevents/sdk-go/v2/binding"
	"github.com/nats-io/nats.go"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
)

func decision(t *testing.T) events.Decision {
	t.Helper()
	origin := events.Origin{
		Log: logID, Projection: events.ProjectionPlacement, Epoch: events.Epoch(1, 0), RulesVersion: 2,
		Fact: 42, Time: noon, Index: 3, Last: true, Correction: true,
	}
	key := events.Key{Entity: events.EntityPlacement, Name: "web.v2"}
	return logtest.Must(origin.Decide(events.NewChange(key, nil, &events.Placement{Phase: events.PhaseAvailable})))(t)
}

// The answer is that of Python's uuid.uuid5 for "placement/1.0/2/42/3".
func TestADecisionsIDIsTheUUIDv5OfItsPlace(t *testing.T) {
	if got, want := decision(t).ID().String(), "86ce946e-f637-5aa0-833d-e4c53901beff"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

// eachMutation calls try with the event after each change, loss or doubling of one byte.
func eachMutation(structured []byte, try func(header events.Header, data, mutant []byte)) {
	for i, original := range structured {
		replacements := [][]byte{nil, {original, original}, {' '}, {'0'}}
		for bit := range 8 {
			replacements = append(replacements, []byte{original ^ 1<<bit})
		}
		for _, replacement := range replacements {
			mutant := slices.Concat(structured[:i], replacement, structured[i+1:])
			if header, data, err := events.SplitStructured(mutant); err == nil && !bytes.Equal(mutant, structured) {
				try(header, data, mutant)
			}
		}
	}
}

func TestAnyChangedByteOfAFactIsNoticed(t *testing.T) {
	_, fact := chain(t)
	tried := 0
	eachMutation(logtest.Must(fact.Structured())(t), func(header events.Header, data, mutant []byte) {
		tried++
		if _, err := events.ParseFact(header, data); err == nil {
			t.Errorf("accepted %s", mutant)
		}
	})
	if tried == 0 {
		t.Error("no mutant got as far as the hash")
	}
}

// A decision has no hash, since the facts can make it again. It must then compare as different.
func TestAnyChangedByteOfADecisionIsNoticed(t *testing.T) {
	want := decision(t)
	eachMutation(logtest.Must(want.Structured())(t), func(header events.Header, data, mutant []byte) {
		if got, err := events.ParseDecision(header, data); err == nil && got.Equal(want) {
			t.Errorf("took %s for the original", mutant)
		}
	})
}

type cloudEvent interface {
	Header() events.Header
	Structured() ([]byte, error)
}

// parse reads a fact or a decision, whichever it is.
func parse(header events.Header, data []byte) (cloudEvent, error) {
	if events.IsFact(header) {
		return events.ParseFact(header, data)
	}
	return events.ParseDecision(header, data)
}

func TestTheCloudEventsSDKReadsAndWritesBothModes(t *testing.T) {
	_, fact := chain(t)
	for _, ours := range []cloudEvent{fact, decision(t)} {
		structured := logtest.Must(ours.Structured())(t)
		_, data, err := events.SplitStructured(structured)
		logtest.Check(t, err)
		for mode, msg := range map[string]*nats.Msg{"structured": {Data: structured}, "binary": {Header: ours.Header(), Data: data}} {
			theirs := logtest.Must(binding.ToEvent(t.Context(), cenats.NewMessage(msg)))(t)
			logtest.Check(t, theirs.Validate())

			header, written, err := events.SplitStructured(logtest.Must(theirs.MarshalJSON())(t))
			logtest.Check(t, err)
			if back := logtest.Must(parse(header, written))(t); !reflect.DeepEqual(back, ours) {
				t.Errorf("%s to structured gave %+v, want %+v", mode, back, ours)
			}

			var payload bytes.Buffer
			header = logtest.Must(cenats.WriteMsg(binding.WithForceBinary(t.Context()), binding.ToMessage(theirs), &payload))(t)
			if back := logtest.Must(parse(header, payload.Bytes()))(t); !reflect.DeepEqual(back, ours) {
				t.Errorf("%s to binary gave %+v, want %+v", mode, back, ours)
			}
		}
	}
}

func TestAMissingAttributeIsNamedAndAnUnknownOneIgnored(t *testing.T) {
	_, fact := chain(t)
	for _, ours := range []cloudEvent{fact, decision(t)} {
		header, data, err := events.SplitStructured(logtest.Must(ours.Structured())(t))
		logtest.Check(t, err)
		header["ce-later"] = []string{"1"}
		logtest.Must(parse(header, data))(t)
		for name, values := range ours.Header() {
			delete(header, name)
			_, err := parse(header, data)
			if want := "attribute " + name[len("ce-"):] + " is missing"; name != "ce-correction" && name != "ce-type" && (err == nil || err.Error() != want) {
				t.Errorf("got %v, want %s", err, want)
			}
			header[name] = values
		}
	}
}
