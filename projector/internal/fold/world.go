// Package fold is what all projections share: the hub's objects, time, coverage, and the ledger
// that turns a projection's present answers into changes.
//
// A projection holds nothing but indexes over the [World]. Whatever depends on history lives in
// its [Ledger], so a projection can be thrown away and rebuilt at any fact without changing a
// later byte. Snapshots, changes of settings and the end of a listing all rest on that.
package fold

import (
	"iter"
	"maps"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// An Object is one version of an object on the hub. It is never modified.
type Object struct {
	events.Ref
	// Added is the fact that first showed the object. It tells a reused name from its predecessor.
	Added     uint64
	Heartbeat events.Heartbeat
	// Error is set, and View is nil, if the object is malformed.
	Error string
	View  kube.Object
}

// View returns an object's typed view, or nil if the object is nil or malformed.
func View[T any, P interface {
	*T
	kube.Object
}](object *Object) P {
	if object == nil {
		return nil
	}
	view, _ := object.View.(P)
	return view
}

// A Step is the last thing that an enforcing bridge did about an eviction.
type Step struct {
	events.Enforcement
	Fact uint64
}

// Coverage is how well one kind is observed. Confirmed is zero until the kind has been watched, and
// while it is absent.
type Coverage = events.KindStatus

// Header is all of a [World] but its objects.
type Header struct {
	// Position is that of the fact being folded. Its time is the folds' only clock.
	Position events.Position
	Settings events.Settings
	Catalog  events.Catalog
	Coverage map[events.Kind]*Coverage
	// Steps are by the eviction's name. A step outlives its request only while it is an intent.
	Steps map[string]Step
}

// A World is what the facts so far say about a hub. Projections only read it.
type World struct {
	Header
	objects map[events.Ref]*Object
}

// Now returns fact time.
func (w *World) Now() time.Time { return w.Position.Time }

// Object returns the object of that kind and name, or nil.
func (w *World) Object(kind events.Kind, namespace, name string) *Object {
	return w.objects[events.Ref{Kind: kind, Namespace: namespace, Name: name}]
}

// Objects yields every object, in no order.
func (w *World) Objects() iter.Seq[*Object] { return maps.Values(w.objects) }

func (w *World) cover(change events.KindCoverage) {
	coverage := &Coverage{KindCoverage: change}
	switch before := w.Coverage[change.Kind]; {
	case change.State == events.Watching:
		coverage.Confirmed = w.Now()
	case change.State != events.Absent && before != nil:
		coverage.Confirmed = before.Confirmed
	}
	w.Coverage[change.Kind] = coverage
}

func (w *World) confirm(kind events.Kind, until time.Time) {
	if until.After(w.Now()) {
		until = w.Now()
	}
	if coverage := w.Coverage[kind]; coverage != nil && coverage.State == events.Watching && until.After(coverage.Confirmed) {
		coverage.Confirmed = until.UTC()
	}
}

// retireStep forgets an eviction's step once nothing can come of it.
func (w *World) retireStep(eviction string) {
	if w.Steps[eviction].Step != events.StepIntent && w.Object(events.KindEviction, "", eviction) == nil {
		delete(w.Steps, eviction)
	}
}
