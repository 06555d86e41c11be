// Package projector folds a hub's facts into decisions.
//
// It is pure: it does no I/O, reads no clock and draws no random numbers, and the same facts give
// the same changes in the same order, whether they are folded from the start or from a snapshot.
package projector

import (
	"iter"
	"maps"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
)

// RulesVersion returns the version of a projection's rules in this release.
func RulesVersion(projection events.Projection) int {
	if spec := products.Rules.Spec(projection); spec != nil {
		return spec.Version
	}
	return 0
}

// Rules identifies all that a snapshot depends on. A fold restores only snapshots made under the same.
func Rules() string { return products.Rules.Fingerprint(events.Projections()...) }

// An Input is a decoded fact.
type Input struct{ decoded fold.Fact }

// Parse decodes a fact. That is most of the cost of folding it, and may run ahead on another goroutine.
func Parse(fact events.Fact) (Input, error) { return Scope{}.Parse(fact) }

// An Output is what one fact changed in one projection, in the order of publication.
type Output struct {
	Projection events.Projection
	Changes    []events.Change
}

// A Fold is the state of every projection after some facts. It is not safe for concurrent use.
type Fold fold.Engine

func (f *Fold) engine() *fold.Engine { return (*fold.Engine)(f) }

// New returns a fold that has seen no fact.
func New() *Fold { return Scope{}.New() }

// Restore returns the fold that gave those records to [Fold.Snapshot] or, under any rules, those lines to [Fold.Base].
func Restore(records iter.Seq2[[]byte, error]) (*Fold, error) { return Scope{}.Restore(records) }

// Apply folds the next fact of the log, and returns the outputs of the projections that it changed.
func (f *Fold) Apply(input Input) []Output {
	var outputs []Output
	for _, output := range f.engine().Apply(input.decoded) {
		outputs = append(outputs, Output(output))
	}
	return outputs
}

// Position returns that of the last fact folded.
func (f *Fold) Position() events.Position { return f.engine().World().Position }

// Settings returns the settings in force.
func (f *Fold) Settings() events.Settings { return f.engine().World().Settings }

// Coverage returns that of each kind which a fact has mentioned, in the order of the kinds.
func (f *Fold) Coverage() []events.KindStatus { return f.engine().World().Statuses() }

// Objects returns how many objects the hub has, which is what a snapshot's size follows.
func (f *Fold) Objects() int { return f.engine().Size() }

// State returns the present keys of some projections, or of all if none is named. The map is the
// caller's; its values must not be modified.
func (f *Fold) State(projections ...events.Projection) events.State {
	return maps.Collect(f.engine().State(projections...).All())
}

// Base returns what can stand for the facts folded so far, under these rules and all later ones. It
// is given those facts again or, for a fold that began at a base, that base's and the ones after it.
func (f *Fold) Base(facts iter.Seq2[events.Fact, error], streams events.PrunedStreams) (*events.Base, error) {
	// The engine reads them twice, which the caller's sequence need not allow.
	var held []events.Fact
	for fact, err := range facts {
		if err != nil {
			return nil, err
		}
		held = append(held, fact)
	}
	again := func(yield func(events.Fact, error) bool) {
		for _, fact := range held {
			if !yield(fact, nil) {
				return
			}
		}
	}
	return bases.Collect(f.engine().BaseLines(again, events.BaseHeader{Streams: streams}))
}

// Snapshot captures the fold as it is now. The records may be taken later, on another goroutine,
// while the fold goes on.
func (f *Fold) Snapshot() iter.Seq2[[]byte, error] { return f.engine().Snapshot() }
