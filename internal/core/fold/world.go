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
	"slices"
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
	objects objectSet
	// moment has the objects of an explanation's world, which holds none itself.
	moment Moment
	// includeOmitted is set by [Engine.IncludeOmitted].
	includeOmitted bool
	// unwatched is set while nobody wants to know what changes.
	unwatched bool
}

// OmitsCandidates reports whether those keys are to have no values.
func (w *World) OmitsCandidates() bool { return w.Settings.OmitCandidates && !w.includeOmitted }

// Now returns fact time.
func (w *World) Now() time.Time { return w.Position.Time }

// Object returns the object of that kind and name, or nil.
func (w *World) Object(kind events.Kind, namespace, name string) *Object {
	ref := events.Ref{Kind: kind, Namespace: namespace, Name: name}
	if w.moment != nil {
		return w.moment.Object(ref)
	}
	return w.objects.get(ref)
}

// Objects yields every object, in no order.
func (w *World) Objects() iter.Seq[*Object] { return w.objects.all }

// Statuses returns the coverage of each kind that a fact has mentioned, in the order of the kinds.
func (h *Header) Statuses() (kinds []events.KindStatus) {
	for _, kind := range slices.Sorted(maps.Keys(h.Coverage)) {
		kinds = append(kinds, *h.Coverage[kind])
	}
	return kinds
}

// Listing reports whether some kind is being listed.
func (h *Header) Listing() bool {
	for _, coverage := range h.Coverage {
		if coverage.State == events.Listing {
			return true
		}
	}
	return false
}

// HasAll reports whether the log follows a kind, so that an object which it lacks does not exist.
func (w *World) HasAll(kind events.Kind) bool {
	coverage := w.Coverage[kind]
	return coverage != nil && coverage.State != events.Absent && !coverage.Unseen
}

// Unseen returns the first of some kinds that imported files left out, or nothing.
func (w *World) Unseen(kinds ...events.Kind) events.Kind {
	for _, kind := range kinds {
		if coverage := w.Coverage[kind]; coverage != nil && coverage.Unseen {
			return kind
		}
	}
	return ""
}

// Partial reports whether the facts come from files that left some kind out.
func (w *World) Partial() bool { return w.Unseen(slices.Collect(maps.Keys(w.Coverage))...) != "" }

// cover reports whether it changed the answer of HasAll or Unseen.
func (w *World) cover(change events.KindCoverage) (changed bool) {
	hadAll, unseen := w.HasAll(change.Kind), w.Unseen(change.Kind) != ""
	// Only its end tells what a listing has seen.
	change.Unseen = change.Unseen || unseen && change.State == events.Listing
	coverage := &Coverage{KindCoverage: change}
	switch before := w.Coverage[change.Kind]; {
	case change.State == events.Watching:
		coverage.Confirmed = w.Now()
	case change.State != events.Absent && before != nil:
		coverage.Confirmed = before.Confirmed
	}
	w.Coverage[change.Kind] = coverage
	return hadAll != w.HasAll(change.Kind) || unseen != change.Unseen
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
func (w *World) retireStep(kind events.Kind, eviction string) {
	if w.Steps[eviction].Step != events.StepIntent && w.Object(kind, "", eviction) == nil {
		delete(w.Steps, eviction)
	}
}
