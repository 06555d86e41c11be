package foldtest

import (
	"maps"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/seeded"
)

// A Suite says how to put one projection to the shared properties.
type Suite struct {
	Spec fold.Spec
	// Object draws a new version of some object, usually through [Object]. Names should come from a
	// small pool, so that objects meet and are replaced.
	Object func(t *rapid.T, hub *Hub) events.ObjectChange
	// Setup, unless nil, draws the facts that a log begins with. Their types are as in Other.
	Setup func(t *rapid.T) []events.Body
	// Other, unless nil, draws settings, a catalog, or another fact that the projection reads.
	Other func(t *rapid.T, hub *Hub) events.Body
	// NewTwin returns the naive twin for one log. It is called after every fact at which the
	// projection is not stale, and must fail unless the state is what it works out from the hub alone.
	NewTwin func() func(t *rapid.T, hub *Hub, state events.State)
	// States must each be published at some point, which shows that the generator reaches them.
	// They are written "ENTITY STATE".
	States []string
}

// Object returns the content of a fact about an object, which may be a view or any other JSON value.
func Object(t *rapid.T, kind events.Kind, namespace, name string, object any) events.ObjectChange {
	ref := events.Ref{Kind: kind, Namespace: namespace, Name: name}
	return events.ObjectChange{Ref: ref, Object: must(events.Marshal(object))(t)}
}

// Pick draws one of some values. Repeating a value makes it likelier.
func Pick[T any](t *rapid.T, values ...T) T { return rapid.SampledFrom(values).Draw(t, "pick") }

// Rarely draws true about one time in ten. rapid favours the ends of a range, so true lies inside it.
func Rarely(t *rapid.T) bool { return rapid.IntRange(0, 7).Draw(t, "rarely") == 3 }

// Usually draws the usual value, and [Rarely] one of the others.
func Usually[T any](t *rapid.T, usual T, others ...T) T {
	if Rarely(t) {
		return Pick(t, others...)
	}
	return usual
}

// Same fails unless two values have the same JSON.
func Same(t *rapid.T, what string, got, want any) {
	t.Helper()
	gotJSON, wantJSON := must(events.Marshal(got))(t), must(events.Marshal(want))(t)
	if string(gotJSON) != string(wantJSON) {
		t.Fatalf("%s:\n got %s\nwant %s", what, gotJSON, wantJSON)
	}
}

// Properties feeds a projection random logs, and checks that
//   - its incremental state is the twin's,
//   - the last decision on each subject reproduces that state, and none repeats a value,
//   - a fold that is restored from snapshots and bases along the way gives the same bytes.
func Properties(t *testing.T, suite Suite) {
	t.Helper()
	reached := map[string]bool{}
	seeded.Check(t, func(t *rapid.T) {
		run := &propertyRun{
			Suite: suite, t: t, twin: suite.NewTwin(), reached: reached,
			steady: rulesOf(suite.Spec).New(fold.Scope{}), restored: rulesOf(suite.Spec).New(fold.Scope{}), last: map[string]events.Change{},
		}
		run.hub = newHub(t, run.check)
		if suite.Setup != nil {
			for _, body := range suite.Setup(t) {
				run.append(body)
			}
		}
		for range rapid.IntRange(20, 70).Draw(t, "steps") {
			run.step()
		}
		run.endListing()
	})
	for _, state := range suite.States {
		if !reached[state] && !t.Failed() {
			t.Errorf("no random log reached %q", state)
		}
	}
}

type propertyRun struct {
	Suite
	t                *rapid.T
	hub              *Hub
	twin             func(*rapid.T, *Hub, events.State)
	steady, restored *fold.Engine
	// unpruned has the facts of the last base and all since.
	unpruned []events.Fact
	// last has the last decision on each subject.
	last    map[string]events.Change
	reached map[string]bool
	// listing is the kind that makes the projection stale, if any.
	listing events.Kind
	// partial is set once a kind has been unseen, of which the twins know nothing.
	partial bool
}

func (r *propertyRun) step() {
	refs := slices.SortedFunc(maps.Keys(r.hub.Objects), events.Ref.Compare)
	// rapid favours small numbers, so the commonest step comes first.
	switch choice := rapid.IntRange(0, 19).Draw(r.t, "step"); {
	case choice < 12 || len(refs) == 0:
		r.hub.put(r.Object(r.t, r.hub))
	case choice < 14:
		r.hub.remove(Pick(r.t, refs...))
	case choice < 16:
		span := Pick(r.t, 30*time.Second, time.Second, 2*time.Minute, 11*time.Minute)
		if r.listing == "" {
			r.hub.Observed += span
		}
		r.hub.tick(span)
	case choice == 16:
		r.hub.put(events.ObjectChange{Ref: Pick(r.t, refs...), Error: "spec must be a mapping"})
	case choice == 17 && r.Other != nil:
		r.append(r.Other(r.t, r.hub))
	case r.listing != "":
		r.endListing()
	default:
		r.listing = Pick(r.t, refs...).Kind
		r.hub.cover(Pick(r.t, events.Listing, events.Forbidden), r.listing)
	}
}

func (r *propertyRun) append(body events.Body) {
	if change, ok := body.(events.ObjectChange); ok {
		r.hub.put(change)
	} else {
		r.hub.append(body)
	}
}

func (r *propertyRun) endListing() {
	if kind := r.listing; kind != "" {
		r.listing = ""
		state := Usually(r.t, events.Watching, unseen)
		r.partial = r.partial || state == unseen
		r.hub.cover(state, kind)
	}
}

func (r *propertyRun) check(fact events.Fact) {
	decisions := decide(r.t, r.steady, r.Spec, fact)
	switch rapid.IntRange(0, 7).Draw(r.t, "snapshot") {
	case 7:
		r.restored = must(rulesOf(r.Spec).Restore(fold.Scope{}, r.restored.Snapshot()))(r.t)
	case 6:
		r.prune()
	}
	r.unpruned = append(r.unpruned, fact)
	if again := decide(r.t, r.restored, r.Spec, fact); !slices.EqualFunc(decisions, again, events.Decision.Equal) {
		r.t.Fatalf("a snapshot or a base changed the decisions of fact %d:\n got %s\nwant %s", fact.Sequence, describe(again), describe(decisions))
	}
	for _, decision := range decisions {
		r.takeIn(decision, fact)
	}
	state, published := events.State(maps.Collect(r.steady.State().All())), events.State{}
	for _, change := range r.last {
		published.Apply(change)
	}
	if len(decisions) > 0 || len(published) != len(state) {
		if differences := published.Diff(state); len(differences) > 0 {
			r.t.Fatalf("after fact %d the last decisions do not give the state of %s", fact.Sequence, differences[0].Key)
		}
	}
	if r.listing == "" && !r.partial {
		r.twin(r.t, r.hub, state)
	}
}

func (r *propertyRun) prune() {
	facts := func(yield func(events.Fact, error) bool) {
		for _, fact := range r.unpruned {
			if !yield(fact, nil) {
				return
			}
		}
	}
	base := must(bases.Pack(r.restored.BaseLines(facts, events.BaseHeader{})))(r.t)
	pruned := r.restored
	r.restored, r.unpruned = must(rulesOf(r.Spec).Restore(fold.Scope{}, base.All()))(r.t), must(base.Facts())(r.t)
	if part := r.restored.Difference(pruned); part != "" {
		r.t.Fatalf("a base differs from its fold in %s", part)
	}
}

func (r *propertyRun) takeIn(decision events.Decision, fact events.Fact) {
	change, before := must(decision.Change())(r.t), r.last[decision.Subject]
	switch {
	case r.listing != "" && change.Entity != events.EntityFreshness && fact.Type != events.FactSettings:
		r.t.Fatalf("a stale projection decided on %s", change.Key)
	case change.PreviousState != before.State || (change.Event == events.KeyAdded) != (before.Value == nil):
		r.t.Fatalf("the decision %s does not follow from state %q", decision.Data, before.State)
	case string(must(events.Marshal(change.Value))(r.t)) == string(must(events.Marshal(before.Value))(r.t)):
		r.t.Fatalf("the decision %s changes nothing", decision.Data)
	}
	r.last[decision.Subject] = change
	r.reached[string(change.Entity)+" "+change.State] = true
}

func describe(decisions []events.Decision) (text string) {
	for _, decision := range decisions {
		text += "\n  " + string(decision.Data)
	}
	return text
}
