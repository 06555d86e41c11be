package fold

import (
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
)

// snapshotVersion rises with any change to the records below.
const snapshotVersion = 3

// A snapshot is a series of records in the encoding of package codec. Each begins with its sort and
// stands alone, so that an engine can pass over those that it has no use for.
const (
	// recordHeader comes first, and holds the world's [Header].
	recordHeader = iota
	// recordObjects holds a kind, and some of its objects.
	recordObjects
	// recordLedger holds a projection, the sum of its gaps, and its memos.
	recordLedger
	// recordFamilies holds a projection, and some of its families.
	recordFamilies
	// recordEnd guards against a snapshot that was cut short.
	recordEnd
)

// recordSize is about how many objects or keys a record holds.
const recordSize = 8192

// Snapshot captures the engine as it is now. The records can be taken later, and while the engine
// goes on, because they are made from objects and values that nobody modifies.
func (e *Engine) Snapshot() iter.Seq2[[]byte, error] {
	c := capture{header: e.world.Header, objects: slices.AppendSeq(make([]*Object, 0, e.Size()), e.world.Objects())}
	c.header.Steps, c.header.Coverage = maps.Clone(c.header.Steps), maps.Clone(c.header.Coverage)
	for kind, coverage := range c.header.Coverage {
		c.header.Coverage[kind] = new(*coverage)
	}
	for _, r := range e.runners {
		if !r.skipped {
			c.ledgers = append(c.ledgers, capturedLedger{r.spec.Name, r.ledger.unobserved, maps.Clone(r.ledger.memos), stateOf(&r.ledger)})
		}
	}
	return c.records
}

type capture struct {
	header  Header
	objects []*Object
	ledgers []capturedLedger
}

type capturedLedger struct {
	projection events.Projection
	unobserved time.Duration
	memos      map[events.Key]Memo
	state      State
}

func newRecord(sort int, about string) *codec.Encoder {
	record := new(codec.Encoder)
	record.Int(sort)
	record.String(about)
	return record
}

func (c *capture) records(yield func([]byte, error) bool) {
	header := newRecord(recordHeader, "")
	header.Value(&c.header)
	more := yield(header.Bytes(), nil)

	slices.SortFunc(c.objects, byKindAndName)
	for rest := c.objects; more && len(rest) > 0; {
		kind := rest[0].Kind
		record := newRecord(recordObjects, string(kind))
		for count := 0; count < recordSize && len(rest) > 0 && rest[0].Kind == kind; count, rest = count+1, rest[1:] {
			writeObject(record, rest[0])
		}
		more = yield(record.Bytes(), nil)
	}
	for _, ledger := range c.ledgers {
		more = more && yield(ledger.record().Bytes(), nil)
		for rest := ledger.state.families; more && len(rest) > 0; {
			record, written := newRecord(recordFamilies, string(ledger.projection)), map[events.Value]int{}
			for count := 0; count < recordSize && len(rest) > 0; count, rest = count+len(rest[0].entries), rest[1:] {
				writeFamily(record, rest[0], written)
			}
			more = yield(record.Bytes(), nil)
		}
	}
	_ = more && yield(newRecord(recordEnd, "").Bytes(), nil)
}

// byKindAndName puts the objects of one placement or policy together, and they have most of their strings in common.
func byKindAndName(a, b *Object) int {
	if a.Kind == b.Kind && a.Name != b.Name {
		return strings.Compare(a.Name, b.Name)
	}
	return a.Compare(b.Ref)
}

func writeObject(record *codec.Encoder, object *Object) {
	record.String(object.Namespace)
	record.String(object.Name)
	record.Value(&object.Added)
	record.String(string(object.Heartbeat))
	record.String(object.Error)
	if object.Error == "" {
		record.Value(object.View)
	}
}

func (l capturedLedger) record() *codec.Encoder {
	record := newRecord(recordLedger, string(l.projection))
	record.Value(&l.unobserved)
	for _, key := range slices.SortedFunc(maps.Keys(l.memos), events.Key.Compare) {
		record.Value(&key)
		record.Value(new(l.memos[key]))
	}
	return record
}

// writeFamily writes a value that several keys share once, and then its number among those written.
func writeFamily(record *codec.Encoder, f lentFamily, written map[events.Value]int) {
	record.String(string(f.entity))
	record.String(f.namespace)
	record.String(f.name)
	record.Int(len(f.entries))
	for _, e := range f.entries {
		record.String(e.part.Value().cluster)
		record.String(e.part.Value().item)
		record.Int(written[e.value])
		if written[e.value] == 0 {
			written[e.value] = len(written) + 1
			record.Value(e.value)
		}
	}
}
