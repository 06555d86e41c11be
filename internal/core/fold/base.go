package fold

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"
	"unique"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
)

// Base returns what stands for the facts folded so far, which it is given again. Unlike a snapshot
// it holds whole facts rather than these rules' views of them, and its bytes are always the same.
func (e *Engine) Base(facts iter.Seq2[events.Fact, error], streams events.PrunedStreams) (*events.Base, error) {
	if len(e.Projections()) < len(e.runners) {
		return nil, errors.New("a fold of only some projections makes no base")
	}
	header := events.BaseHeader{Format: events.BaseFormat, Through: e.world.Position, Confirmed: map[events.Kind]time.Time{}, Streams: streams}
	for kind, coverage := range e.world.Coverage {
		if !coverage.Confirmed.IsZero() {
			header.Confirmed[kind] = coverage.Confirmed
		}
		if coverage.State == events.Listing && coverage.Unseen {
			header.Unseen = append(header.Unseen, kind)
		}
	}
	slices.Sort(header.Unseen)
	standing, err := e.standingFacts(facts)
	if err != nil {
		return nil, err
	}
	var w baseWriter
	w.record(events.BaseRecord{Base: &header})
	for _, fact := range standing {
		w.line(fact.line, nil)
	}
	for _, r := range e.runners {
		if !r.dormant() {
			w.ledger(r)
		}
	}
	if w.err != nil {
		return nil, w.err
	}
	return events.NewBase(w.lines)
}

// A standingFact is held as its line, so that the fleet's objects are in memory only once.
type standingFact struct {
	sequence uint64
	line     []byte
}

// standingFacts returns, in order, the last fact on each subject and the last that covers each
// kind, without those about objects and evictions that are gone.
func (e *Engine) standingFacts(facts iter.Seq2[events.Fact, error]) ([]standingFact, error) {
	bySubject, byKind := map[string]standingFact{}, map[events.Kind]standingFact{}
	requests := newStandingRequests(&e.world)
	for fact, err := range facts {
		var body events.Body
		if err == nil {
			body, err = fact.Body()
		}
		if err != nil {
			return nil, err
		}
		var added uint64
		switch body := body.(type) {
		case events.ObjectChange:
			object := e.world.objects[body.Ref]
			if object == nil {
				continue
			}
			added = object.Added
			requests.takeChange(body.Ref, fact.Time)
		case events.Request:
			if err := requests.take(fact, body); err != nil {
				return nil, err
			}
			continue
		case events.Enforcement:
			if e.world.Steps[body.Eviction].Fact != fact.Sequence {
				continue
			}
		}
		line, err := events.BaseFactLine(fact, added)
		if err != nil {
			return nil, err
		}
		bySubject[fact.Subject] = standingFact{fact.Sequence, line}
		coverage, _ := body.(events.Coverage)
		for _, change := range coverage.Kinds {
			byKind[change.Kind] = bySubject[fact.Subject]
		}
	}
	all := slices.AppendSeq(slices.AppendSeq(requests.facts(), maps.Values(bySubject)), maps.Values(byKind))
	slices.SortFunc(all, func(a, b standingFact) int { return cmp.Compare(a.sequence, b.sequence) })
	return slices.CompactFunc(all, func(a, b standingFact) bool { return a.sequence == b.sequence }), nil
}

// A baseWriter keeps its first error.
type baseWriter struct {
	lines [][]byte
	err   error
}

func (w *baseWriter) line(line []byte, err error) {
	w.lines, w.err = append(w.lines, line), cmp.Or(w.err, err)
}

func (w *baseWriter) record(record events.BaseRecord) { w.line(events.Marshal(record)) }

func (w *baseWriter) ledger(r *runner) {
	w.record(events.BaseRecord{Ledger: &events.BaseLedger{
		Projection: r.spec.Name, RulesVersion: r.spec.Version, UnobservedNanos: int64(r.ledger.unobserved),
	}})
	for key, published := range stateOf(&r.ledger).All() {
		value, err := events.Marshal(published)
		w.err = cmp.Or(w.err, err)
		w.record(events.BaseRecord{Entry: &events.BaseEntry{Key: key, Value: value}})
	}
	for _, key := range slices.SortedFunc(maps.Keys(r.ledger.memos), events.Key.Compare) {
		memo := r.ledger.memos[key]
		w.record(events.BaseRecord{Memo: &events.BaseMemo{
			Key: key, Subject: memo.Subject, Level: memo.Level, Since: memo.Since, Observed: memo.Observed, Overdue: memo.Overdue,
		}})
	}
}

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
	var record events.BaseRecord
	l.lines++
	if err := json.Unmarshal(line, &record); err != nil {
		return fmt.Errorf("line %d of the base: %w", l.lines, err)
	}
	switch {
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
	name, p := split(published.Key)
	f := l.ledger.family(name)
	i, _ := find(f.entries, p)
	f.entries = slices.Insert(f.entries, i, entry{unique.Make(p), value})
	return json.Unmarshal(published.Value, value)
}

func (l *baseLoader) loadFact(record events.BaseRecord) error {
	fact, err := record.ParseFact()
	if err != nil {
		return err
	}
	input, err := l.engine.rules.Parse(l.engine.scope, fact)
	world := &l.engine.world
	switch body := input.body.(type) {
	case events.ObjectChange:
		if input.object != nil && l.engine.rules.needs(l.engine.scope, body.Kind) {
			input.object.Added = record.Added
			world.objects[body.Ref] = input.object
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
