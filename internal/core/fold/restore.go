package fold

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"unique"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
)

// Restore returns an engine that goes on exactly as the one that made the snapshot did. It takes
// the lines of a base too.
func (r *Rules) Restore(scope Scope, records iter.Seq2[[]byte, error]) (*Engine, error) {
	l := loader{engine: r.New(scope)}
	var base *baseLoader
	for record, err := range records {
		switch {
		case err != nil:
		case base != nil:
			err = base.load(record)
		case bytes.HasPrefix(record, []byte(`{"base":`)):
			base, err = newBaseLoader(l.engine, record)
		default:
			err = l.load(record)
		}
		if err != nil {
			return nil, fmt.Errorf("restore a fold: %w", err)
		}
	}
	if base != nil {
		return base.finish(), nil
	}
	if !l.ended {
		return nil, errors.New("restore a fold: the snapshot is cut short")
	}
	for _, projection := range l.engine.Projections() {
		if !l.found.Has(projection) {
			return nil, fmt.Errorf("restore a fold: the snapshot does not hold the %s projection", projection)
		}
	}
	l.engine.rebuild(l.engine.runners)
	return l.engine, nil
}

type loader struct {
	engine *Engine
	found  Set[events.Projection]
	ended  bool
}

func (l *loader) load(data []byte) error {
	record, rules, scope := codec.NewDecoder(data), l.engine.rules, l.engine.scope
	sort, about := record.Int(), record.String()
	switch ledger := l.engine.ledger(events.Projection(about)); {
	case sort == recordHeader:
		record.Value(&l.engine.world.Header)
	case sort == recordObjects:
		for wanted := rules.needs(scope, events.Kind(about)); wanted && record.More(); {
			l.engine.world.objects.put(rules.readObject(record, events.Kind(about)))
		}
	case sort == recordEnd:
		l.ended = true
	case ledger == nil:
	case sort == recordLedger:
		readLedger(record, ledger)
		l.found.Add(events.Projection(about))
	case sort == recordFamilies:
		var values []events.Value
		for record.More() {
			f := readFamily(record, &values)
			ledger.families[f.familyName] = f
		}
	default:
		record.Fail()
	}
	return record.Err()
}

func (r *Rules) readObject(record *codec.Decoder, kind events.Kind) *Object {
	object := &Object{Ref: events.Ref{Kind: kind, Namespace: record.String(), Name: record.String()}}
	record.Value(&object.Added)
	object.Heartbeat = events.Heartbeat(record.String())
	object.Error = record.String()
	if object.Error == "" {
		object.View = r.NewView(kind)
		record.Value(object.View)
	}
	return object
}

func readLedger(record *codec.Decoder, ledger *Ledger) {
	record.Value(&ledger.unobserved)
	for record.More() {
		var (
			key  events.Key
			memo Memo
		)
		record.Value(&key)
		record.Value(&memo)
		ledger.memos[key] = memo
	}
}

// readFamily adds to the values that the record has held so far.
func readFamily(record *codec.Decoder, values *[]events.Value) *family {
	f := &family{familyName: familyName{events.Entity(record.String()), record.String(), record.String()}}
	f.entries = make([]entry, record.Count())
	for i := range f.entries {
		e := &f.entries[i]
		e.part = unique.Make(part{record.String(), record.String()})
		number := record.Int()
		if 0 < number && number <= len(*values) {
			e.value = (*values)[number-1]
			continue
		}
		e.value = f.entity.NewValue()
		if number == 0 && e.value != nil {
			record.Value(e.value)
			*values = append(*values, e.value)
		} else {
			record.Fail()
		}
	}
	return f
}
