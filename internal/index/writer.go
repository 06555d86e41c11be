package index

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/internal/query"
)

// batchSize is well below a memory table's, which would otherwise take the batch as one of its own.
const batchSize = 1 << 20

// A writer adds to one space of a database.
type writer struct {
	db    *database
	space space
	held  contents
	batch *pebble.Batch
	// refold is that of the stored decisions' writer.
	refold *refold
	// tallies is nil until a decision needs them.
	tallies *tallies
	// kept is [lastKept] of the present stream.
	kept uint64
	// scratch is the memory of the last key and value written.
	scratch, value key
	packer         packer
	encoder        codec.Encoder
	step           func()
}

func openWriter(dir string, logger *slog.Logger) (*writer, error) {
	db, err := openDatabase(dir, logger)
	if err != nil {
		return nil, err
	}
	w, err := newWriter(db, stored)
	other, otherErr := newWriter(db, refolded)
	if err := cmp.Or(err, otherErr); err != nil {
		w.discard()
		return nil, err
	}
	w.refold = &refold{writer: other}
	return w, nil
}

func newWriter(db *database, s space) (*writer, error) {
	held, err := db.contents(s)
	if held.Streams == nil {
		held.Streams = map[events.Projection]indexedStream{}
	}
	if held.Tallies == nil {
		held.Tallies = map[events.Entity]generation{}
	}
	return &writer{db: db, space: s, held: held, batch: db.NewBatch(pebble.WithMaxRetainedSizeBytes(2 * batchSize))}, err
}

// discard has the database, if there is one, removed once no query reads it.
func (w *writer) discard() {
	if w != nil {
		w.db.broken.Store(true)
		w.db.release()
	}
}

// view returns the space as it is now. Merging costs least for the shard that comes first.
func (w *writer) view(reach query.Reach) *view {
	largestFirst := slices.SortedStableFunc(slices.Values(w.held.Shards), func(a, b shard) int { return b.Keys - a.Keys })
	return &view{db: w.db, space: w.space, reach: reach, shards: largestFirst}
}

// expect has the next steps reported as part of a total, unless progress is nil.
func (w *writer) expect(total uint64, progress func(done, total uint64)) {
	var done uint64
	w.step = func() {
		done++
		if progress != nil {
			progress(min(done, total), total)
		}
	}
}

// set writes a row whose key begins in the scratch memory.
func (w *writer) set(k key, value []byte) {
	w.scratch = k
	_ = w.batch.Set(k, value, nil) // Only an indexed batch can fail.
}

// encode returns bytes that hold until its next call.
func (w *writer) encode(pointer any) []byte {
	w.encoder.Reset()
	w.encoder.Value(pointer)
	return w.encoder.Bytes()
}

func (w *writer) table(name byte) key { return append(w.scratch[:0], w.space.name(name)) }

// took must follow each event, once held says that it is taken in.
func (w *writer) took() error {
	w.step()
	return w.commitIfFull()
}

func (w *writer) commitIfFull() error {
	if w.batch.Len() < batchSize {
		return nil
	}
	return w.commit()
}

func (w *writer) commit() error {
	w.tallies.write(w)
	if w.db.broken.Load() {
		return w.db.fail(errors.New("it could not be read or written"))
	}
	if w.batch.Empty() {
		return nil
	}
	w.set(w.table(tableContents), w.encode(&w.held))
	err := w.batch.Commit(pebble.NoSync)
	w.batch.Reset()
	return w.db.fail(err)
}

// A place is a row of tablePositions.
type place struct {
	Subject string
	Time    time.Time
	Hash    events.Hash
}

func (w *writer) addFact(fact events.Fact) {
	w.set(w.table(tableFacts).text(fact.Subject).inverted(fact.Sequence), w.encode(new(query.Flatten(fact))))
	w.set(w.table(tablePositions).inverted(fact.Sequence), w.encode(&place{fact.Subject, fact.Time, fact.Hash}))
	switch fact.Type {
	case events.FactObjectAdded, events.FactObjectDeleted:
		w.set(w.table(tableLifecycle).text(fact.Subject).inverted(fact.Sequence), nil)
	case events.FactObjectChanged:
	case events.FactRequest:
		w.set(w.table(tableByKind).text(events.RequestSubjects).inverted(fact.Sequence), []byte(fact.Subject))
		return
	default:
		return
	}
	namespace := fact.Subject[:strings.LastIndexByte(fact.Subject, '.')+1]
	w.set(w.table(tableByKind).text(kindSubject(namespace)).inverted(fact.Sequence), []byte(fact.Subject))
	for _, owner := range products.Rules.OwnersIn(fact.Data) {
		w.set(w.table(tableOwners).text(namespace, owner, fact.Subject), nil)
	}
}

// kindSubject cuts the namespace off a [query.NamespaceSubject].
func kindSubject(namespace string) string {
	return namespace[:strings.LastIndexByte(strings.TrimSuffix(namespace, "."), '.')+1]
}

// addState writes what a state is read from.
func (w *writer) addState(ctx context.Context, row *query.Row) (*shard, error) {
	s, err := w.shardOf(row)
	if err == nil && row.Sequence > w.kept && s.full(row.Fact) {
		err = w.beginGeneration(ctx, s, row.Fact)
	}
	if err == nil {
		err = w.count(row)
	}
	if err != nil {
		return nil, err
	}
	s.took(row)
	w.value = w.packer.append(w.value[:0], s, row)
	w.set(s.rows(w.scratch[:0], s.generationAt(row.Fact)).parts(&row.Key).inverted(row.Fact).inverted(row.Sequence), w.value)
	return s, nil
}

// addDecision writes what a history is read from too.
func (w *writer) addDecision(ctx context.Context, row *query.Row) error {
	s, err := w.addState(ctx, row)
	if err != nil {
		return err
	}
	w.value = w.value[:0].parts(&row.Key)
	table := func(name byte) key { return append(w.table(name), s.Number) }
	w.set(table(tableByFact).number(row.Fact).number(row.Sequence), w.value)
	w.set(table(tableByName).text(row.Name).number(row.Fact).number(row.Sequence), w.value)
	if row.Cluster != "" {
		w.set(table(tableByCluster).text(row.Cluster).number(row.Fact).number(row.Sequence), w.value)
	}
	return nil
}

// shardOf begins one for the first row of an entity.
func (w *writer) shardOf(row *query.Row) (*shard, error) {
	for i := range w.held.Shards {
		if s := &w.held.Shards[i]; s.Projection == row.Projection && s.Entity == row.Entity {
			return s, nil
		}
	}
	number := len(w.held.Shards)
	if number >= math.MaxUint8 {
		return nil, row.Damaged(errors.New("the streams have more entities than any release"))
	}
	w.held.Shards = append(w.held.Shards, shard{
		Projection: row.Projection, Entity: row.Entity, Table: w.space.name(tableDecisions), Number: byte(number), Generations: []uint64{0},
	})
	return &w.held.Shards[number], nil
}
