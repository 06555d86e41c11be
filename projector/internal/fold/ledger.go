package fold

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/conversion"

	"github.com/fleetfold/fleetfold/events"
)

// equality takes nil and empty for equal, as a value that went through a snapshot needs.
var equality = conversion.EqualitiesOrDie(time.Time.Equal)

// Equal compares two values or parts of views as a ledger does. They must have no unexported fields.
func Equal[T any](a, b T) bool { return equality.DeepEqual(a, b) }

// A family is the keys that share an entity, a namespace and a name. A part is one of them.
type (
	family struct {
		entity          events.Entity
		namespace, name string
	}
	part struct{ cluster, item string }
)

func split(key events.Key) (family, part) {
	return family{key.Entity, key.Namespace, key.Name}, part{key.Cluster, key.Item}
}

func (f family) key(p part) events.Key {
	return events.Key{Entity: f.entity, Namespace: f.namespace, Name: f.name, Cluster: p.cluster, Item: p.item}
}

// A Ledger is all that one projection remembers: the values it has published, and its memos.
type Ledger struct {
	clock
	values Index[family, part, events.Value]
	memos  map[events.Key]Memo
	// before holds what the keys written during this fact held when it began.
	before  map[events.Key]events.Value
	resumed bool
}

// Get returns a key's value, or nil.
func (l *Ledger) Get(key events.Key) events.Value {
	f, p := split(key)
	return l.values[f][p]
}

// Published returns a key's value as its entity's type, or nil.
func Published[T any, P interface {
	*T
	events.Value
}](l *Ledger, key events.Key) P {
	value, _ := l.Get(key).(P)
	return value
}

// Keys yields, in no order, the keys that have a value and that entity, namespace and name.
// They may be set and removed meanwhile.
func (l *Ledger) Keys(entity events.Entity, namespace, name string) iter.Seq[events.Key] {
	return func(yield func(events.Key) bool) {
		f := family{entity, namespace, name}
		for p := range l.values[f] {
			if !yield(f.key(p)) {
				return
			}
		}
	}
}

// Set gives a key a value, which nobody may modify afterwards. An equal value changes nothing.
func (l *Ledger) Set(key events.Key, value events.Value) {
	current := l.Get(key)
	if current != nil && equality.DeepEqual(current, value) {
		return
	}
	l.noteChange(key, current)
	f, p := split(key)
	l.values.Put(f, p, value)
}

// Remove takes a key's value away, if it has one.
func (l *Ledger) Remove(key events.Key) {
	if current := l.Get(key); current != nil {
		l.noteChange(key, current)
		l.values.Remove(split(key))
	}
}

// Resumed reports whether this Decide is the first after a listing, so that what it meets for the
// first time may have been so for long.
func (l *Ledger) Resumed() bool { return l.resumed }

func (l *Ledger) noteChange(key events.Key, current events.Value) {
	if l.before == nil {
		l.before = map[events.Key]events.Value{}
	}
	if _, noted := l.before[key]; !noted {
		l.before[key] = current
	}
}

// takeChanges returns the net changes since the last call, in key order.
func (l *Ledger) takeChanges() []events.Change {
	var changes []events.Change
	for key, before := range l.before {
		after := l.Get(key)
		if (before == nil) != (after == nil) || before != nil && !equality.DeepEqual(before, after) {
			changes = append(changes, events.NewChange(key, before, after))
		}
	}
	l.before = nil
	events.SortChanges(changes)
	return changes
}

func (l *Ledger) all() iter.Seq2[events.Key, events.Value] {
	return func(yield func(events.Key, events.Value) bool) {
		for f, parts := range l.values {
			for p, value := range parts {
				if !yield(f.key(p), value) {
					return
				}
			}
		}
	}
}
