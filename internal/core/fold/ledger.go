package fold

import (
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
)

// Equal compares two values or parts of views as a ledger does. They must have no unexported fields.
func Equal[T any](a, b T) bool { return codec.Equal(a, b) }

// A Ledger is all that one projection remembers: the values it has published, and its memos.
type Ledger struct {
	clock
	families map[familyName]*family
	memos    map[events.Key]Memo
	// written are the families that this fact has written to.
	written []*family
	resumed bool
}

// Get returns a key's value, or nil.
func (l *Ledger) Get(key events.Key) (value events.Value) {
	name, p := split(key)
	if f := l.families[name]; f != nil {
		_, value = f.find(p)
	}
	return value
}

// Published returns a key's value as its entity's type, or nil.
func Published[T any, P interface {
	*T
	events.Value
}](l *Ledger, key events.Key) P {
	value, _ := l.Get(key).(P)
	return value
}

// Keys yields the keys that have a value and that entity, namespace and name. They may be set and
// removed meanwhile. The last comes first, since that is the cheapest to remove.
func (l *Ledger) Keys(entity events.Entity, namespace, name string) iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		f := l.families[familyName{entity, namespace, name}]
		if f == nil {
			return
		}
		for _, e := range slices.Backward(f.lend()) {
			if !yield(f.key(e.part.Value())) {
				return
			}
		}
	}
}

// Set gives a key a value, which nobody may modify afterwards. An equal value changes nothing.
func (l *Ledger) Set(key events.Key, value events.Value) {
	name, p := split(key)
	l.write(l.family(name), p, value)
}

// Remove takes a key's value away, if it has one.
func (l *Ledger) Remove(key events.Key) {
	name, p := split(key)
	if f := l.families[name]; f != nil {
		l.write(f, p, nil)
	}
}

// Resumed reports whether this Decide is the first after a listing, so that what it meets for the
// first time may have been so for long.
func (l *Ledger) Resumed() bool { return l.resumed }

func (l *Ledger) family(name familyName) *family {
	f := l.families[name]
	if f == nil {
		f = &family{familyName: name}
		l.families[name] = f
	}
	return f
}

func (l *Ledger) write(f *family, p part, value events.Value) {
	i, current := f.find(p)
	if Equal(current, value) {
		return
	}
	if !f.written {
		f.written, l.written = true, append(l.written, f)
	}
	if replaced := f.write(i, p, current, value); !l.world.unwatched {
		f.overwritten = append(f.overwritten, replaced)
	}
}

// takeChanges returns the net changes since the last call, in key order.
func (l *Ledger) takeChanges() []events.Change {
	if len(l.written) == 0 {
		return nil
	}
	slices.SortFunc(l.written, func(a, b *family) int { return a.compare(b.familyName) })
	writes := 0
	for _, f := range l.written {
		writes += len(f.overwritten)
	}
	var changes []events.Change
	if writes > 0 {
		// One more leaves room for a change of freshness, which would otherwise have a million copied.
		changes = make([]events.Change, 0, writes+1)
	}
	for _, f := range l.written {
		changes = f.takeChanges(changes)
		if len(f.entries) == 0 {
			delete(l.families, f.familyName)
		}
	}
	clear(l.written)
	l.written = l.written[:0]
	return changes
}
