package fold

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/fleetfold/fleetfold/events"
)

// SnapshotFormat rises with any change to the records below or to the views that they hold.
const SnapshotFormat = 1

// A record is one line of a snapshot. Exactly one field is set. The header comes first, and each
// ledger precedes its entries and memos.
type record[O, E any] struct {
	Header *Header       `json:"header,omitzero"`
	Object *O            `json:"object,omitzero"`
	Ledger *ledgerRecord `json:"ledger,omitzero"`
	Entry  *E            `json:"entry,omitzero"`
	Memo   *memoRecord   `json:"memo,omitzero"`
	// End guards against a snapshot that was cut short.
	End bool `json:"end,omitzero"`
}

type ledgerRecord struct {
	Projection      events.Projection `json:"projection"`
	UnobservedNanos int64             `json:"unobservedNanos"`
}

type memoRecord struct {
	Key events.Key `json:"key"`
	Memo
}

type entryRecord[V any] struct {
	Key   events.Key `json:"key"`
	Value V          `json:"value"`
}

// Objects and values are read in two steps, since their types follow from their kinds and keys.
type (
	written = record[Object, entryRecord[events.Value]]
	read    = record[struct {
		Object
		View jsontext.Value `json:"view"`
	}, entryRecord[jsontext.Value]]
)

// Snapshot captures the engine as it is now. The lines can be taken later, and while the engine
// goes on, because they are made from objects and values that nobody modifies. Their order varies.
func (e *Engine) Snapshot() iter.Seq2[[]byte, error] {
	header := e.world.Header
	header.Steps, header.Coverage = maps.Clone(header.Steps), maps.Clone(header.Coverage)
	for kind, coverage := range header.Coverage {
		header.Coverage[kind] = new(*coverage)
	}
	records := []written{{Header: &header}}
	for _, object := range e.world.objects {
		records = append(records, written{Object: object})
	}
	for _, r := range e.runners {
		records = append(records, written{Ledger: &ledgerRecord{r.spec.Name, int64(r.ledger.unobserved)}})
		for key, value := range r.ledger.all() {
			records = append(records, written{Entry: &entryRecord[events.Value]{key, value}})
		}
		for key, memo := range r.ledger.memos {
			records = append(records, written{Memo: &memoRecord{key, memo}})
		}
	}
	records = append(records, written{End: true})
	return func(yield func([]byte, error) bool) {
		for _, record := range records {
			if line, err := events.Marshal(record); !yield(line, err) || err != nil {
				return
			}
		}
	}
}

// Restore returns an engine that goes on exactly as the one that made the snapshot did. It takes
// the lines of a base too.
func Restore(lines iter.Seq2[[]byte, error], specs ...Spec) (*Engine, error) {
	loader := loader{engine: NewEngine(specs...)}
	var baseLines [][]byte
	for line, err := range lines {
		if err == nil && (baseLines != nil || beginsBase(line)) {
			baseLines = append(baseLines, slices.Clone(line))
		} else if err == nil {
			err = loader.load(line)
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
		return fromBase(base, specs)
	}
	if !loader.ended {
		return nil, errors.New("restore a fold: the snapshot is cut short")
	}
	loader.engine.rebuild(loader.engine.runners)
	return loader.engine, nil
}

type loader struct {
	engine *Engine
	ledger *Ledger
	ended  bool
}

func (l *loader) load(line []byte) error {
	var r read
	if err := json.Unmarshal(line, &r); err != nil {
		return err
	}
	switch {
	case r.Header != nil:
		l.engine.world.Header = *r.Header
	case r.Object != nil:
		object := r.Object.Object
		if object.Error == "" {
			object.decode(r.Object.View)
		}
		l.engine.world.objects[object.Ref] = &object
	case r.Ledger != nil:
		i := slices.IndexFunc(l.engine.runners, func(known *runner) bool { return known.spec.Name == r.Ledger.Projection })
		if i < 0 {
			return fmt.Errorf("projection %q is not known", r.Ledger.Projection)
		}
		l.ledger = &l.engine.runners[i].ledger
		l.ledger.unobserved = time.Duration(r.Ledger.UnobservedNanos)
	case r.Entry != nil && l.ledger != nil:
		return l.loadEntry(r.Entry)
	case r.Memo != nil && l.ledger != nil:
		l.ledger.memos[r.Memo.Key] = r.Memo.Memo
	case r.End:
		l.ended = true
	default:
		return errors.New("a line holds no known record")
	}
	return nil
}

func (l *loader) loadEntry(entry *entryRecord[jsontext.Value]) error {
	value := entry.Key.Entity.NewValue()
	if value == nil {
		return fmt.Errorf("%q: %w", entry.Key.Entity, events.ErrUnknownEntity)
	}
	if err := json.Unmarshal(entry.Value, value); err != nil {
		return err
	}
	f, p := split(entry.Key)
	l.ledger.values.Put(f, p, value)
	return nil
}
