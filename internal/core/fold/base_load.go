package fold

import (
	"slices"
	"time"
	"unique"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/bases"
	"github.com/fleetfold/fleetfold/internal/core/viewjson"
)

// A baseLoader takes a base line by line. It passes over the projections and entities that this release does not have.
type baseLoader struct {
	engine   *Engine
	header   events.BaseHeader
	lines    int
	ledger   *Ledger
	versions map[events.Projection]int
}

func newBaseLoader(e *Engine, firstLine []byte) (*baseLoader, error) {
	base, err := events.NewBase([][]byte{firstLine})
	if err != nil {
		return nil, err
	}
	e.world.Position = base.Through
	return &baseLoader{engine: e, header: base.BaseHeader, lines: 1, versions: map[events.Projection]int{}}, nil
}

// finish returns an engine that goes on exactly as the one that made the base did. A projection
// whose rules are others decides every key again first, so that its state is what its own rules say.
func (l *baseLoader) finish() *Engine {
	e := l.engine
	for kind, coverage := range e.world.Coverage {
		coverage.Confirmed = l.header.Confirmed[kind]
		if coverage.State == events.Listing {
			coverage.Unseen = slices.Contains(l.header.Unseen, kind)
		}
	}
	e.rebuild(e.runners)
	for _, r := range e.runners {
		if l.versions[r.spec.Name] != r.spec.Version {
			e.guard(r, func() { r.decide(true) })
		}
	}
	return e
}

func (l *baseLoader) load(line []byte) error {
	l.lines++
	record, err := bases.Read(line, l.lines)
	switch {
	case err != nil:
		return err
	case record.Fact != nil:
		return l.loadFact(record)
	case record.Ledger != nil:
		l.versions[record.Ledger.Projection] = record.Ledger.RulesVersion
		l.ledger = l.engine.ledger(record.Ledger.Projection)
		if l.ledger != nil {
			l.ledger.unobserved = time.Duration(record.Ledger.UnobservedNanos)
		}
	case record.Entry != nil && l.ledger != nil:
		return l.loadEntry(record.Entry)
	case record.Memo != nil && l.ledger != nil:
		memo := record.Memo
		l.ledger.memos[memo.Key] = Memo{Subject: memo.Subject, Level: memo.Level, Since: memo.Since, Observed: memo.Observed, Overdue: memo.Overdue}
	}
	return nil
}

func (l *baseLoader) loadEntry(published *events.BaseEntry) error {
	value := published.Key.Entity.NewValue()
	if value == nil {
		return nil
	}
	if !viewjson.Unmarshal(published.Value, value) {
		value = published.Key.Entity.NewValue()
		if err := json.Unmarshal(published.Value, value); err != nil {
			return err
		}
	}
	name, p := split(published.Key)
	f := l.ledger.family(name)
	i, _ := find(f.entries, p)
	f.entries = slices.Insert(f.entries, i, entry{unique.Make(p), value})
	return nil
}

func (l *baseLoader) loadFact(record bases.Record) error {
	fact := *record.Fact
	input, err := l.engine.rules.Parse(l.engine.scope, fact)
	world := &l.engine.world
	switch body := input.body.(type) {
	case events.ObjectChange:
		if input.object != nil && l.engine.rules.needs(l.engine.scope, body.Kind) {
			input.object.Added = record.Added
			world.objects.put(input.object)
		}
	case events.Settings:
		world.Settings = body
	case events.Catalog:
		world.Catalog = body
	case events.Coverage:
		for _, change := range body.Kinds {
			world.cover(change)
		}
	case events.Enforcement:
		world.Steps[body.Eviction] = Step{Enforcement: body, Fact: fact.Sequence}
	}
	return err
}
