package events_test

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/schematest"
)

func TestDiffGivesTheChangesBetweenTwoStatesInKeyOrder(t *testing.T) {
	key := func(entity events.Entity, name string) events.Key { return events.Key{Entity: entity, Name: name} }
	before := events.State{
		key(events.EntityPlacement, "same"):   &events.Placement{Phase: events.PhaseAvailable},
		key(events.EntityPlacement, "web"):    &events.Placement{Phase: events.PhaseProgressing},
		key(events.EntityPlacement, "detail"): &events.Placement{Phase: events.PhaseFaulty, Fault: "one"},
		key(events.EntityPolicy, "gone"):      &events.Policy{},
	}
	after := events.State{
		key(events.EntityPlacement, "same"):       &events.Placement{Phase: events.PhaseAvailable, Conditions: []events.Condition{}},
		key(events.EntityPlacement, "web"):        &events.Placement{Phase: events.PhaseAvailable},
		key(events.EntityPlacementCluster, "web"): &events.PlacementCluster{Phase: events.PhaseAvailable},
		key(events.EntityPlacement, "detail"):     &events.Placement{Phase: events.PhaseFaulty, Fault: "two"},
	}
	var got []string
	applied := maps.Clone(before)
	for _, change := range before.Diff(after) {
		got = append(got, fmt.Sprintf("%s %s: %s>%s", change.Event, change.Key, change.PreviousState, change.State))
		applied.Apply(change)
	}
	want := []string{
		"changed placement detail: Faulty>Faulty",
		"removed policy gone: Unknown>",
		"added placement-cluster web: >Available",
		"changed placement web: Progressing>Available",
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	applied.Apply(events.NewChange(key(events.EntityRules, "placement"), nil, &events.RulesChange{}))
	if rest := applied.Diff(after); len(rest) > 0 {
		t.Errorf("the changes left %v undone", rest)
	}
}

func TestEveryChangeComesBackAsItWasDecided(t *testing.T) {
	var changes []events.Change
	for _, entity := range events.Entities() {
		key, value := events.Key{Entity: entity, Namespace: "shop", Name: "web", Cluster: "east", Item: "item"}, entity.NewValue()
		schematest.Fill(value)
		changes = append(changes, events.NewChange(key, nil, value), events.NewChange(key, value, nil))
	}
	for i, decision := range logtest.Collect(t, events.Origin{Index: 5}.DecideAll(changes)) {
		if got := logtest.Must(decision.Change())(t); !reflect.DeepEqual(got, changes[i]) {
			t.Errorf("got %+v, want %+v", got, changes[i])
		}
		if decision.Index != 5+i || decision.Last != (i == len(changes)-1) {
			t.Errorf("decision %d has the index %d, and Last is %t", i, decision.Index, decision.Last)
		}
	}
}

func TestAChangeOfALaterRelease(t *testing.T) {
	change, err := events.ParseChange([]byte(`{"entity":"forecast","name":"web","event":"added","value":[1]}`))
	if !errors.Is(err, events.ErrUnknownEntity) || change.Name != "web" {
		t.Errorf("an unknown entity gave %+v and %v", change, err)
	}
	change, err = events.ParseChange([]byte(`{"entity":"malformed","name":"web","event":"added","later":1,"value":{"error":"e","later":1}}`))
	if err != nil || change.Value.Detail() != "e" {
		t.Errorf("unknown members gave %+v and %v", change, err)
	}
}
