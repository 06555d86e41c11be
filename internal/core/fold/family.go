package fold

import (
	"slices"
	"strings"
	"unique"

	"github.com/fleetfold/fleetfold/events"
)

// A familyName is what some keys share: all but their cluster and item.
type familyName struct {
	entity          events.Entity
	namespace, name string
}

// A part tells a key from the others of its family.
type part struct{ cluster, item string }

func split(key events.Key) (familyName, part) {
	return familyName{key.Entity, key.Namespace, key.Name}, part{key.Cluster, key.Item}
}

func (f familyName) key(p part) events.Key {
	return events.Key{Entity: f.entity, Namespace: f.namespace, Name: f.name, Cluster: p.cluster, Item: p.item}
}

func (f familyName) compare(other familyName) int { return f.key(part{}).Compare(other.key(part{})) }

// An entry shares its part with those of other families, which halves its size.
type entry struct {
	part  unique.Handle[part]
	value events.Value
}

func (e entry) compare(other part) int {
	own := e.part.Value()
	if c := strings.Compare(own.cluster, other.cluster); c != 0 {
		return c
	}
	return strings.Compare(own.item, other.item)
}

func byPart(a, b entry) int { return a.compare(b.part.Value()) }

// A family holds its keys' values in key order. A sorted slice takes half the memory of a map, and
// is lent to a [State] without copying.
type family struct {
	familyName
	entries []entry
	// lent is set while others may be reading entries. The next write copies them first.
	lent bool
	// written is set by a write since the last takeChanges, and overwritten has what each replaced, in their order.
	written     bool
	overwritten []entry
	// recent is where the last search ended. A projection mostly goes on with that key or the next.
	recent int
}

func find(entries []entry, p part) (i int, value events.Value) {
	i, found := slices.BinarySearchFunc(entries, p, entry.compare)
	if found {
		value = entries[i].value
	}
	return i, value
}

func (f *family) find(p part) (_ int, value events.Value) {
	for i := f.recent; i < min(f.recent+2, len(f.entries)); i++ {
		if f.entries[i].part.Value() == p {
			f.recent = i
			return i, f.entries[i].value
		}
	}
	f.recent, value = find(f.entries, p)
	return f.recent, value
}

func (f *family) lend() []entry {
	f.lent = true
	return f.entries
}

// write replaces what [family.find] gave for a part. A nil value removes the key.
func (f *family) write(i int, p part, before, after events.Value) (replaced entry) {
	if f.lent {
		f.entries, f.lent = slices.Clone(f.entries), false
	}
	if before == nil {
		f.entries = slices.Insert(f.entries, i, entry{part: unique.Make(p)})
	}
	replaced, f.entries[i].value = f.entries[i], after
	if after == nil {
		f.entries = slices.Delete(f.entries, i, i+1)
	}
	return replaced
}

// takeChanges appends the net changes since the last call, in key order.
func (f *family) takeChanges(changes []events.Change) []events.Change {
	slices.SortStableFunc(f.overwritten, byPart)
	for rest := f.overwritten; len(rest) > 0; {
		before, writes := rest[0], 1
		for writes < len(rest) && rest[writes].part == before.part {
			writes++
		}
		// Each write is a change, but several may cancel out.
		if _, after := f.find(before.part.Value()); writes == 1 || !Equal(before.value, after) {
			changes = append(changes, events.NewChange(f.key(before.part.Value()), before.value, after))
		}
		rest = rest[writes:]
	}
	f.written, f.overwritten = false, nil
	return changes
}
