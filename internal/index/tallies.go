package index

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// tallies are the present ones, which a writer keeps up to date as it takes in decisions.
type tallies struct {
	byKey map[events.Key]*query.Tally
	// marked is tableMarked. With a decision's previous state it gives what the key was counted as.
	marked map[events.Key]string
	// failing has, in order, the failing clusters of each placement and policy.
	failing map[events.Key][]string
	// changed have yet to be written, as of fact.
	changed map[events.Key]bool
	fact    uint64
}

func (w *writer) loadTallies() (*tallies, error) {
	t := &tallies{
		byKey: map[events.Key]*query.Tally{}, marked: map[events.Key]string{}, failing: map[events.Key][]string{}, changed: map[events.Key]bool{},
	}
	for tally, err := range w.view(query.Reach{}).Tallies(context.Background(), query.Selection{Through: query.End}) {
		if err != nil {
			return nil, err
		}
		t.byKey[tally.Key] = &tally
	}
	return t, w.db.walk(key{w.space.name(tableMarked)}, func(c cursor) error {
		var marked events.Key
		for c.First(); c.Valid(); c.Next() {
			entity, parts := cutText(c.Key()[1:], string(marked.Entity))
			marked.Entity = events.Entity(entity)
			readParts(parts, &marked)
			t.mark(marked, string(c.Value()))
		}
		return nil
	})
}

// mark notes how a key is shown, or with nothing that it needs no note.
func (t *tallies) mark(key events.Key, shown string) {
	owner := events.Key{Entity: key.Entity, Namespace: key.Namespace, Name: key.Name}
	switch i, listed := slices.BinarySearch(t.failing[owner], key.Cluster); {
	case query.Fails(shown) && !listed:
		t.failing[owner] = slices.Insert(t.failing[owner], i, key.Cluster)
	case listed && !query.Fails(shown):
		t.failing[owner] = slices.Delete(t.failing[owner], i, i+1)
	}
	if shown == "" {
		delete(t.marked, key)
	} else {
		t.marked[key] = shown
	}
}

// count moves a key between the counts of its tallies.
func (w *writer) count(row *query.Row) (err error) {
	keys := query.TallyKeys(row.Key)
	if keys == nil {
		return nil
	}
	if w.tallies == nil {
		if w.tallies, err = w.loadTallies(); err != nil {
			return err
		}
	}
	after, err := row.Shown()
	if err != nil {
		return err
	}
	t, mark := w.tallies, ""
	before := cmp.Or(t.marked[row.Key], row.PreviousState)
	if row.Sequence <= w.kept {
		// The decisions before those that a pruning kept are gone.
		before = ""
	}
	if after != row.State || query.Fails(after) {
		mark = after
	}
	if before == after {
		return nil
	}
	if row.Fact != t.fact {
		t.write(w)
		t.fact = row.Fact
	}
	if k := w.table(tableMarked).text(string(row.Entity)).parts(&row.Key); mark != "" {
		w.set(k, []byte(mark))
	} else if t.marked[row.Key] != "" {
		_ = w.batch.Delete(k, nil) // Only an indexed batch can fail.
	}
	t.mark(row.Key, mark)
	for _, key := range keys {
		if t.byKey[key] == nil {
			t.byKey[key] = &query.Tally{Key: key, Counts: map[string]int{}}
		}
		counts := t.byKey[key].Counts
		counts[before]--
		counts[after]++
		maps.DeleteFunc(counts, func(state string, count int) bool { return state == "" || count == 0 })
		t.changed[key] = true
	}
	return nil
}

// changes reports whether the present fact is of an entity's projection. Each projection is at a fact of its own.
func (t *tallies) changes(entity events.Entity) bool {
	for key := range t.changed {
		if key.Entity == entity {
			return true
		}
	}
	return false
}

const minGeneration = 64

func (t *tallies) write(w *writer) {
	if t == nil || len(t.changed) == 0 {
		return
	}
	for _, entity := range query.Tallied {
		// A generation ends once it has far more rows than a copy would.
		if w.held.Tallies[entity].Rows > max(2*len(t.byKey), minGeneration) && t.changes(entity) {
			w.held.Tallies[entity] = generation{Fact: t.fact}
			for key := range t.byKey {
				if key.Entity == entity {
					t.changed[key] = true
				}
			}
		}
	}
	for key := range t.changed {
		tally, latest := t.byKey[key], w.held.Tallies[key.Entity]
		tally.Failing = t.failing[key][:min(len(t.failing[key]), query.NamedFailures)]
		w.set(w.table(tableTallies).text(string(key.Entity)).inverted(latest.Fact).text(key.Namespace, key.Name, key.Cluster).inverted(t.fact), w.encode(tally))
		w.held.Tallies[key.Entity] = generation{latest.Fact, latest.Rows + 1}
		if len(tally.Counts) == 0 {
			delete(t.byKey, key)
			delete(t.failing, key)
		}
	}
	t.changed = map[events.Key]bool{}
}
