package explain

import (
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A moment is a source at one of its facts. It remembers what it has read.
type moment struct {
	*source
	state   query.State
	header  fold.Header
	objects map[events.Ref]*fold.Object
	parts   map[events.Key][]query.Item
}

type momentKey struct {
	fact   uint64
	entity events.Entity
}

// momentAt returns one that has the projections of an entity.
func (s *source) momentAt(fact uint64, entity events.Entity) *moment {
	if known := s.moments[momentKey{fact, entity}]; known != nil {
		return known
	}
	m := &moment{source: s, objects: map[events.Ref]*fold.Object{}, parts: map[events.Key][]query.Item{}}
	at, err := s.past.Locate(s.ctx, query.Bound{Fact: fact})
	if s.ok(err) {
		m.header, err = s.past.Header(s.ctx, at)
	}
	if s.ok(err) {
		m.state, err = s.past.State(s.ctx, at, entity.Projections()...)
	}
	s.ok(err)
	s.moments[momentKey{fact, entity}] = m
	return m
}

func (m *moment) Header() fold.Header { return m.header }

func (m *moment) Object(ref events.Ref) *fold.Object {
	object, known := m.objects[ref]
	if !known {
		for v := range m.versions(query.FactSelection{Subject: events.FactSubject(events.ObjectChange{Ref: ref}), Through: m.state.At.Sequence, Standing: true}) {
			object = v.AsObject()
			break
		}
		m.objects[ref] = object
	}
	return object
}

func (m *moment) Owned(kind events.Kind, namespace, owner string) (owned []*fold.Object) {
	for _, v := range m.lastOwned(query.FactSelection{Kind: kind, Namespace: namespace, Owner: owner, Through: m.state.At.Sequence, Standing: true}) {
		if !v.Deleted() && products.Rules.Owner(kind, v.View) == owner {
			owned = append(owned, v.AsObject())
		}
	}
	slices.SortFunc(owned, func(a, b *fold.Object) int { return a.Compare(b.Ref) })
	return owned
}

func (m *moment) item(key events.Key) query.Item {
	items, known := m.parts[events.Key{Entity: key.Entity, Namespace: key.Namespace, Name: key.Name}]
	if !known && m.err == nil {
		items = slices.Collect(each(m.source, m.state.Items(m.ctx, query.Exactly(key))))
	}
	if i, found := slices.BinarySearchFunc(items, key, func(item query.Item, key events.Key) int { return item.Compare(key) }); found {
		return items[i]
	}
	return query.Item{}
}

func (m *moment) Get(key events.Key) events.Value { return m.item(key).Value }

func (m *moment) Parts(entity events.Entity, namespace, name string) iter.Seq2[events.Key, events.Value] {
	family := events.Key{Entity: entity, Namespace: namespace, Name: name}
	if _, known := m.parts[family]; !known && m.err == nil {
		m.parts[family] = slices.Collect(each(m.source, m.state.Items(m.ctx, query.Exactly(family))))
	}
	return func(yield func(events.Key, events.Value) bool) {
		for _, item := range m.parts[family] {
			if !yield(item.Key, item.Value) {
				return
			}
		}
	}
}
