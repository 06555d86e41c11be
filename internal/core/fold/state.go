package fold

import (
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

// A State is the published keys of some ledgers at one fact. It shares their memory, costs little
// to take, and never changes.
type State struct {
	// families are in key order, and none is empty.
	families []lentFamily
}

type lentFamily struct {
	familyName
	entries []entry
}

func stateOf(ledgers ...*Ledger) State {
	var all []lentFamily
	for _, ledger := range ledgers {
		for name, f := range ledger.families {
			if len(f.entries) > 0 {
				all = append(all, lentFamily{name, f.lend()})
			}
		}
	}
	slices.SortFunc(all, func(a, b lentFamily) int { return a.compare(b.familyName) })
	// Projections share no key, but their warnings on one name are of one family.
	merged := all[:0]
	for _, f := range all {
		if n := len(merged) - 1; n >= 0 && merged[n].familyName == f.familyName {
			merged[n].entries = slices.SortedFunc(slices.Values(slices.Concat(merged[n].entries, f.entries)), byPart)
		} else {
			merged = append(merged, f)
		}
	}
	return State{merged}
}

// Len returns the number of keys.
func (s State) Len() (keys int) {
	for _, f := range s.families {
		keys += len(f.entries)
	}
	return keys
}

// Get returns a key's value, or nil.
func (s State) Get(key events.Key) (value events.Value) {
	name, p := split(key)
	if i, found := slices.BinarySearchFunc(s.families, name, lentFamily.compare); found {
		_, value = find(s.families[i].entries, p)
	}
	return value
}

// All yields every key and its value, in the order of [events.Key.Compare].
func (s State) All() iter.Seq2[events.Key, events.Value] { return s.From(events.Key{}) }

// From yields in order the keys that do not come before one.
func (s State) From(start events.Key) iter.Seq2[events.Key, events.Value] {
	return func(yield func(events.Key, events.Value) bool) {
		name, p := split(start)
		first, _ := slices.BinarySearchFunc(s.families, name, lentFamily.compare)
		for _, f := range s.families[first:] {
			skipped := 0
			if f.familyName == name {
				skipped, _ = find(f.entries, p)
			}
			for _, e := range f.entries[skipped:] {
				if !yield(f.key(e.part.Value()), e.value) {
					return
				}
			}
		}
	}
}

// OnsetOf says when a value's phase began. It is zero for a value without one.
func OnsetOf(value events.Value) events.Onset {
	switch value := value.(type) {
	case *events.Placement:
		return value.Onset
	case *events.PlacementCluster:
		return value.Onset
	}
	return events.Onset{}
}
