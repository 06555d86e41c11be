package projector

import (
	"iter"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A View is a fold's keys after one fact, in order. It shares the fold's memory, so it is far cheaper
// than [Fold.State]. It never changes, and is safe for concurrent use while the fold goes on. Its
// values must not be modified.
type View struct {
	position events.Position
	state    fold.State
}

// View returns the present keys of some projections, or of all if none is named.
func (f *Fold) View(projections ...events.Projection) View {
	return View{f.Position(), f.engine().State(projections...)}
}

// Position returns that of the last fact in the view.
func (v View) Position() events.Position { return v.position }

// Len returns the number of keys.
func (v View) Len() int { return v.state.Len() }

// Get returns a key's value, or nil.
func (v View) Get(key events.Key) events.Value { return v.state.Get(key) }

// All yields every key and its value, in the order of [events.Key.Compare].
func (v View) All() iter.Seq2[events.Key, events.Value] { return v.state.All() }

// From yields in order the keys that do not come before one, which need not exist.
func (v View) From(start events.Key) iter.Seq2[events.Key, events.Value] { return v.state.From(start) }

// Result assembles the result document.
func (v View) Result() events.Result { return events.ResultOf(v.All()) }
