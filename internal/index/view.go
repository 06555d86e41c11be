package index

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"

	"github.com/cockroachdb/pebble/v2"

	"github.com/fleetfold/fleetfold/internal/query"
)

// A view answers from a database as far as one update brought it.
type view struct {
	db     *database
	space  space
	reach  query.Reach
	shards []shard
	// refolded is the other space's view, for the one of the stored decisions.
	refolded *view
	// unfinished is set if the update has left some of the refold to the next.
	unfinished bool
}

func (v *view) of(selection query.Selection) *view {
	if selection.Refolded {
		return v.refolded
	}
	return v
}

func (v *view) Reach() query.Reach { return v.reach }

// A cursor reads the rows whose keys begin alike. Its failure is reported for it, and ends its moves.
type cursor struct{ *pebble.Iterator }

// within reports whether the cursor is on a row whose key has a prefix.
func (c cursor) within(prefix key) bool { return c.Valid() && bytes.HasPrefix(c.Key(), prefix) }

// walk lends out a cursor over the rows with a prefix. Any failure marks the database for a rebuild.
func (d *database) walk(prefix key, use func(cursor) error) error {
	if !d.acquire() {
		return fmt.Errorf("%w: it was closed or rebuilt", ErrUnusable)
	}
	defer d.release()
	it, err := d.NewIter(&pebble.IterOptions{LowerBound: prefix.copy(), UpperBound: prefix.past()})
	if err == nil {
		err = use(cursor{it})
		err = cmp.Or(it.Close(), err)
	}
	return d.fail(err)
}

// join is [read] with a second cursor, over the table that the rows point into.
func join[T any](ctx context.Context, db *database, prefix key, table byte, walk func(c, other cursor, yield func(T) bool) error) iter.Seq2[T, error] {
	return read(ctx, db, prefix, func(c cursor, yield func(T) bool) error {
		return db.walk(key{table}, func(other cursor) error {
			return walk(c, other, func(item T) bool { return other.Error() == nil && yield(item) })
		})
	})
}

// read yields what a walk over the rows with a prefix finds.
func read[T any](ctx context.Context, db *database, prefix key, walk func(c cursor, yield func(T) bool) error) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		wanted := true
		err := db.walk(prefix, func(c cursor) error {
			return walk(c, func(item T) bool {
				if ctx.Err() != nil || c.Error() != nil {
					return false
				}
				wanted = yield(item, nil)
				return wanted
			})
		})
		if err := cmp.Or(err, context.Cause(ctx)); err != nil && wanted {
			yield(*new(T), err)
		}
	}
}

func (v *view) Tallies(ctx context.Context, at query.Selection) iter.Seq2[query.Tally, error] {
	v, fact := v.of(at), at.Through
	var entities []iter.Seq2[query.Tally, error]
	for _, entity := range query.Tallied {
		table := key{v.space.name(tableTallies)}.text(string(entity))
		entities = append(entities, read(ctx, v.db, table, func(c cursor, yield func(query.Tally) bool) error {
			if !c.SeekGE(table.copy().inverted(fact)) {
				return nil
			}
			var taken key
			for generation := key(c.Key()[:len(table)+numberSize]).copy(); c.within(generation); c.Next() {
				name := c.Key()[:len(c.Key())-numberSize]
				if ^numberAt(c.Key(), numberSize) > fact || bytes.Equal(name, taken) {
					continue
				}
				taken = append(taken[:0], name...)
				var tally query.Tally
				if err := decode(c.Value(), &tally); err != nil || len(tally.Counts) > 0 && !yield(tally) {
					return err
				}
			}
			return nil
		}))
	}
	return query.Concat(entities...)
}

// nearby is how many steps cost less than a seek. Most keys have fewer rows in a generation.
const nearby = 4

// skip moves past the rows with a prefix.
func (c cursor) skip(prefix key) {
	for steps := 0; c.within(prefix); steps++ {
		if steps == nearby {
			c.SeekGE(prefix.past())
			return
		}
		c.Next()
	}
}

// skipLater moves past those of the rows with a prefix that have a later fact or sequence.
func (c cursor) skipLater(prefix key, fact, sequence uint64) {
	for steps := 0; c.within(prefix) && (^numberAt(c.Key(), numbersSize) > fact || ^numberAt(c.Key(), numberSize) > sequence); steps++ {
		if steps == nearby {
			c.SeekGE(prefix.copy().inverted(fact).inverted(sequence))
			return
		}
		c.Next()
	}
}
