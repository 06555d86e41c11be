package index

import (
	"cmp"
	"context"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A shard is the decisions on one entity of one projection. They are kept in generations, each of which
// begins with a copy of every key's last row. So a state lies in one generation, among few other rows.
type shard struct {
	Projection    events.Projection
	Entity        events.Entity
	Table, Number byte
	// Generations has the fact at which each begins.
	Generations []uint64
	// Fact and Sequence are those of the last row.
	Fact, Sequence uint64
	// Keys is about how many the last generation has, and Replaced how many of its rows have a later one.
	Keys, Replaced int
	// Samples are the first value of each state. Later ones are mostly alike, and are compressed against them.
	Samples []sample
}

type sample struct{ State, Value string }

// The samples are written with each batch, and a hub may report any word as a state.
const maxSamples, maxSampleSize = 16, 4 << 10

func (s *shard) sample(state string) string {
	for _, sample := range s.Samples {
		if sample.State == state {
			return sample.Value
		}
	}
	return ""
}

// generationStep is how much longer each generation is than the last at least, so that a shard with few keys has not too many.
const generationStep = 16

// generationAt returns the fact at which the generation with a fact's rows begins.
func (s *shard) generationAt(fact uint64) uint64 {
	i, begins := slices.BinarySearch(s.Generations, fact)
	if begins {
		return fact
	}
	return s.Generations[i-1]
}

// rows returns what the keys of a generation's rows begin with.
func (s *shard) rows(k key, generation uint64) key {
	return append(append(k, s.Table).number(generation), s.Number)
}

// full reports whether a fact's rows belong in a new generation, since the last is half replaced.
func (s *shard) full(fact uint64) bool {
	return fact > s.Fact && s.Replaced > max(s.Keys, generationStep*len(s.Generations))
}

// took notes a row that was added to the last generation.
func (s *shard) took(row *query.Row) {
	s.Fact, s.Sequence = row.Fact, row.Sequence
	if len(row.Value) >= s2.MinDictSize && len(row.Value) <= maxSampleSize && len(s.Samples) < maxSamples && s.sample(row.State) == "" {
		s.Samples = append(s.Samples, sample{row.State, row.Value})
	}
	if row.Event == events.KeyAdded {
		s.Keys++
		return
	}
	s.Replaced++
	if row.Event == events.KeyRemoved {
		s.Keys--
	}
}

// beginGeneration may be cut short and done again, since the shard says nothing of it until it is whole.
func (w *writer) beginGeneration(ctx context.Context, s *shard, fact uint64) error {
	if err := w.commit(); err != nil {
		return err
	}
	last, keys := s.rows(nil, s.generationAt(s.Fact)), 0
	err := w.db.walk(last, func(c cursor) (err error) {
		var prefix key
		for c.First(); c.Valid() && err == nil && ctx.Err() == nil; c.skip(prefix) {
			prefix = append(prefix[:0], c.Key()[:len(c.Key())-numbersSize]...)
			w.set(append(s.rows(w.scratch[:0], fact), c.Key()[len(last):]...), c.Value())
			keys++
			err = w.commitIfFull()
		}
		return err
	})
	if err != nil || ctx.Err() != nil {
		return cmp.Or(err, context.Cause(ctx))
	}
	s.Generations, s.Keys, s.Replaced = append(s.Generations, fact), keys, 0
	return nil
}
