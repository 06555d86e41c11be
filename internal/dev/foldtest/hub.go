// Package foldtest holds the tests that every projection must pass: seeded properties against a
// naive twin, and scenarios in text whose expected decisions are kept beside them.
package foldtest

import (
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

// Start is the time of a test log's first fact.
var Start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must[T any](value T, err error) func(failer) T {
	return func(t failer) T {
		t.Helper()
		if err != nil {
			t.Fatalf("%v", err)
		}
		return value
	}
}

// A Hub is a test log, and the plain state of the hub that it describes.
type Hub struct {
	// Objects are what exists. One that is malformed has no view.
	Objects  map[events.Ref]*fold.Object
	Settings events.Settings
	Catalog  events.Catalog
	// Position is that of the last fact, and so gives the time.
	Position events.Position
	// Observed is the time that has passed while no kind was being listed. Only properties keep it.
	Observed time.Duration

	t        failer
	facts    []events.Fact
	now      time.Time
	coverage map[events.Kind]events.CoverageState
	// appended is called with each new fact.
	appended func(events.Fact)
}

func newHub(t failer, appended func(events.Fact)) *Hub {
	return &Hub{
		Objects: map[events.Ref]*fold.Object{}, Settings: events.DefaultSettings(),
		t: t, now: Start, coverage: map[events.Kind]events.CoverageState{}, appended: appended,
	}
}

// Views returns the well-formed objects of some kinds.
func Views[T any](h *Hub, kinds ...events.Kind) map[events.Ref]*T {
	views := map[events.Ref]*T{}
	for ref, object := range h.Objects {
		if view, ok := any(object.View).(*T); ok && slices.Contains(kinds, ref.Kind) {
			views[ref] = view
		}
	}
	return views
}

func (h *Hub) append(body events.Body) {
	if h.Position.Sequence == 0 && events.FactSubject(body) != events.FactSubject(events.LogOpened{}) {
		h.append(events.LogOpened{Log: uuid.NameSpaceURL, Format: events.Format})
	}
	fact := must(h.Position.Next(h.now, body))(h.t)
	h.Position, h.facts = fact.Position, append(h.facts, fact)
	switch body := body.(type) {
	case events.ObjectChange:
		h.track(body)
	case events.Settings:
		h.Settings = body
	case events.Catalog:
		h.Catalog = body
	}
	h.appended(fact)
}

func (h *Hub) track(change events.ObjectChange) {
	if change.Change == events.ObjectDeleted {
		delete(h.Objects, change.Ref)
		return
	}
	object := &fold.Object{Ref: change.Ref, Added: h.Position.Sequence, Heartbeat: change.Heartbeat, Error: change.Error}
	if before := h.Objects[change.Ref]; before != nil {
		object.Added = before.Added
	}
	if change.Error == "" {
		object.View = must(products.Rules.Decode(change.Kind, change.Object))(h.t)
	}
	h.Objects[change.Ref] = object
}

// put adds or changes an object, whichever applies.
func (h *Hub) put(change events.ObjectChange) {
	change.Change = events.ObjectAdded
	if h.Objects[change.Ref] != nil {
		change.Change = events.ObjectChanged
	}
	h.append(change)
}

func (h *Hub) remove(ref events.Ref) {
	h.append(events.ObjectChange{Change: events.ObjectDeleted, Ref: ref})
}

// unseen stands, among the states of coverage, for the end of a listing of files that lack a kind.
const unseen events.CoverageState = "unseen"

func (h *Hub) cover(state events.CoverageState, kinds ...events.Kind) {
	var coverage events.Coverage
	for _, kind := range kinds {
		change := events.KindCoverage{Kind: kind, State: state}
		if state == unseen {
			change.State, change.Unseen = events.Watching, true
		}
		h.coverage[kind] = change.State
		if state == events.Forbidden {
			change.Reason = "the verb list is missing"
		}
		coverage.Kinds = append(coverage.Kinds, change)
	}
	h.append(coverage)
}

// tick lets time pass, and confirms the watched kinds up to its end.
func (h *Hub) tick(span time.Duration) {
	h.now = h.now.Add(span)
	confirmed := map[events.Kind]time.Time{}
	for kind, state := range h.coverage {
		if state == events.Watching {
			confirmed[kind] = h.now
		}
	}
	h.append(events.Tick{Confirmed: confirmed})
}

func rulesOf(spec fold.Spec) *fold.Rules {
	return &fold.Rules{Specs: []fold.Spec{spec}, NewView: products.NewView}
}

// decide folds a fact and returns the decisions that a worker would store.
func decide(t failer, engine *fold.Engine, spec fold.Spec, fact events.Fact) []events.Decision {
	var decisions []events.Decision
	for _, output := range engine.Apply(must(rulesOf(spec).Parse(fold.Scope{}, fact))(t)) {
		origin := events.Origin{
			Log: fact.Log, Projection: spec.Name, Epoch: events.Epoch(spec.Version, 0), RulesVersion: spec.Version,
			Fact: fact.Sequence, Time: fact.Time,
		}
		for decision, err := range origin.DecideAll(output.Changes) {
			decisions = append(decisions, must(decision, err)(t))
		}
	}
	return decisions
}
