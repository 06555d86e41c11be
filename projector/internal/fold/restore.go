package fold

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"unique"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/plain"
)

// Restore returns an engine that goes on exactly as the one that made the snapshot did. It takes
// the lines of a base too.
func Restore(records iter.Seq2[[]byte, error], specs ...Spec) (*Engine, error) {
	return Focus{}.Restore(records, specs...)
}

// Restore is [Restore] for the focus.
func (f Focus) Restore(records iter.Seq2[[]byte, error], specs ...Spec) (*Engine, error) {
	l := loader{engine: f.NewEngine(specs...)}
	var baseLines [][]byte
	for record, err := range records {
		if err == nil && (baseLines != nil || beginsBase(record)) {
			baseLines = append(baseLines, slices.Clone(record))
		} else if err == nil {
			err = l.load(record)
		}
		if err != nil {
			return nil, fmt.Errorf("restore a fold: %w", err)
		}
	}
	if baseLines != nil {
		base, err := events.NewBase(baseLines)
		if err != nil {
			return nil, err
		}
		return fromBase(base, l.engine)
	}
	if !l.ended {
		return nil, errors.New("restore a fold: the snapshot is cut short")
	}
	l.engine.rebuild(l.engine.runners)
	return l.engine, nil
}

type loader struct {
	engine *Engine
	ended  bool
}

func (l *loader) load(data []byte) error {
	record, focus := plain.NewDecoder(data), l.engine.focus
	// Each string that a record holds stands in it as it is.
	holds := func(text string) bool { return bytes.Contains(data, []byte(text)) }
	sort, about := record.Int(), record.String()
	switch ledger := l.engine.ledger(events.Projection(about)); {
	case sort == recordHeader:
		record.Value(&l.engine.world.Header)
	case sort == recordObjects:
		need := focus.need(l.engine.specs, events.Kind(about))
		for wanted := need == needsAll || need == needsNamed && holds(focus.Name); wanted && record.More(); {
			if object := readObject(record, events.Kind(about)); l.engine.keeps(object) {
				l.engine.world.objects[object.Ref] = object
			}
		}
	case sort == recordEnd:
		l.ended = true
	case ledger == nil:
	case sort == recordLedger:
		readLedger(record, ledger)
	case sort == recordFamilies:
		var values []events.Value
		for wanted := holds(focus.Name) || holds(string(events.EntityFreshness)); wanted && record.More(); {
			if f := readFamily(record, &values); focus.wants(f.familyName) {
				ledger.families[f.familyName] = f
			}
		}
	default:
		record.Fail()
	}
	return record.Err()
}

func readObject(record *plain.Decoder, kind events.Kind) *Object {
	object := &Object{Ref: events.Ref{Kind: kind, Namespace: record.String(), Name: record.String()}}
	record.Value(&object.Added)
	object.Heartbeat = events.Heartbeat(record.String())
	if object.Error = record.String(); object.Error == "" {
		object.View = kube.New(kind)
		record.Value(object.View)
	}
	return object
}

func readLedger(record *plain.Decoder, ledger *Ledger) {
	for record.Value(&ledger.unobserved); record.More(); {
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
func readFamily(record *plain.Decoder, values *[]events.Value) *family {
	f := &family{familyName: familyName{events.Entity(record.String()), record.String(), record.String()}}
	f.entries = make([]entry, record.Count())
	for i := range f.entries {
		e := &f.entries[i]
		e.part = unique.Make(part{record.String(), record.String()})
		if number := record.Int(); 0 < number && number <= len(*values) {
			e.value = (*values)[number-1]
		} else if e.value = f.entity.NewValue(); number == 0 && e.value != nil {
			record.Value(e.value)
			*values = append(*values, e.value)
		} else {
			record.Fail()
		}
	}
	return f
}
