package index

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"iter"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A search is the part of a selection that one shard has.
type search struct {
	query.Selection
	shard
	// row is the one last read, whose texts the next shares where it can.
	row query.Row
	// target is the memory of the last key sought.
	target key
	packer packer
}

// eachShard merges what is found in each shard that a selection has.
func (v *view) eachShard(selection query.Selection, compare func(a, b *query.Row) int, find func(search) iter.Seq2[query.Row, error]) iter.Seq2[query.Row, error] {
	var shards []iter.Seq2[query.Row, error]
	for _, shard := range v.shards {
		sample := events.Key{Entity: shard.Entity, Namespace: selection.Namespace, Name: selection.Name}
		if shard.Entity.PerCluster() {
			sample.Cluster = selection.Cluster
		}
		if selection.Has(shard.Projection, sample) {
			s := search{Selection: selection, shard: shard}
			// Rows that were added since may need generations and samples that the view does not know.
			s.Through = min(s.Through, shard.Fact)
			s.row.Log, s.row.Projection, s.row.Entity = v.reach.Head.Log, shard.Projection, shard.Entity
			shards = append(shards, find(s))
		}
	}
	return query.Merge(compare, shards...)
}

func (v *view) History(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return v.eachShard(selection, selection.Order(), func(s search) iter.Seq2[query.Row, error] {
		prefix := key{tableByFact, s.Number}
		if s.Cluster != "" {
			prefix = key{tableByCluster, s.Number}.text(s.Cluster)
		} else if s.Name != "" {
			prefix = key{tableByName, s.Number}.text(s.Name)
		}
		return join(ctx, v.db, prefix, s.Table, func(c, rows cursor, yield func(query.Row) bool) error {
			return s.history(c, prefix, rows, yield)
		})
	})
}

// history yields the rows that the entries of a table by fact point at.
func (s search) history(c cursor, prefix key, rows cursor, yield func(query.Row) bool) error {
	step, row := c.Next, &s.row
	if s.Reverse {
		step = c.Prev
		c.SeekLT(prefix.copy().number(s.Through).number(query.End))
	} else {
		c.SeekGE(prefix.copy().number(s.After).number(query.End))
	}
	for ; c.Valid(); step() {
		row.Fact, row.Sequence = numberAt(c.Key(), numbersSize), numberAt(c.Key(), numberSize)
		if row.Fact <= s.After || row.Fact > s.Through {
			break
		}
		readParts(c.Value(), &row.Key)
		if row.Sequence > s.Sequence || !s.Has(row.Projection, row.Key) {
			continue
		}
		if err := s.seekRow(rows, c.Value()); err != nil {
			return err
		}
		if err := s.packer.read(rows.Value(), &s.shard, row); err != nil || s.HasState(row.State) && !yield(*row) {
			return err
		}
	}
	return nil
}

// seekRow moves a cursor to the row with the search's fact and sequence, in the generation that it was added to.
func (s *search) seekRow(c cursor, parts []byte) error {
	s.target = append(s.rows(s.target[:0], s.generationAt(s.row.Fact)), parts...).inverted(s.row.Fact).inverted(s.row.Sequence)
	if !c.SeekGE(s.target) || !bytes.Equal(c.Key(), s.target) {
		return fmt.Errorf("it lacks %s decision %d", s.Projection, s.row.Sequence)
	}
	return nil
}

func (v *view) Tracks(ctx context.Context, selection query.Selection) iter.Seq2[query.Row, error] {
	return v.of(selection).eachShard(selection, (*query.Row).CompareKeys, func(s search) iter.Seq2[query.Row, error] {
		generation := s.rows(nil, s.generationAt(s.Through))
		return join(ctx, v.db, generation, s.Table, func(c, earlier cursor, yield func(query.Row) bool) error {
			return s.tracks(c, generation, earlier, yield)
		})
	})
}

// tracks walks the generation at the selection's end, which has every key.
func (s search) tracks(c cursor, generation key, earlier cursor, yield func(query.Row) bool) (err error) {
	var (
		prefix key
		track  []query.Row
	)
	for c.SeekGE(generation.copy().parts(&events.Key{Namespace: s.From.Namespace, Name: s.From.Name})); c.Valid(); {
		prefix = append(prefix[:0], c.Key()[:len(c.Key())-numbersSize]...)
		readParts(prefix[len(generation):], &s.row.Key)
		if next, wanted := s.nextWanted(generation); !wanted {
			c.SeekGE(next)
			continue
		}
		c.skipLater(prefix, s.Through, s.Sequence)
		if c.within(prefix) && s.row.Key.Compare(s.From) >= 0 {
			if track, err = s.readTrack(c, prefix[len(generation):], earlier, track[:0]); err != nil {
				return err
			}
			for i := range slices.Backward(track) {
				if s.HasState(track[i].State) && !yield(track[i]) {
					return nil
				}
			}
		}
		c.skip(prefix)
	}
	return nil
}

// nextWanted reports whether the selection has the row's key. If not, it says where the next such key may be.
func (s *search) nextWanted(generation key) (key, bool) {
	parts, wanted := [...]string{s.row.Namespace, s.row.Name, s.row.Cluster}, [...]string{s.Namespace, s.Name, s.Cluster}
	for i, part := range parts {
		switch open := wanted[i] == "" && (i > 0 || !s.ClusterScoped); {
		case open || part == wanted[i]:
		case part < wanted[i]:
			return generation.copy().text(parts[:i]...).text(wanted[i]), false
		default:
			return generation.copy().text(parts[:i]...).past(), false
		}
	}
	return nil, true
}

// readTrack appends one key's rows, from the cursor's backwards. A generation's copy of a row says which has those before it.
func (s *search) readTrack(c cursor, parts []byte, earlier cursor, track []query.Row) ([]query.Row, error) {
	for row := &s.row; ; {
		generation := binary.BigEndian.Uint64(c.Key()[1:])
		row.Fact, row.Sequence = ^numberAt(c.Key(), numbersSize), ^numberAt(c.Key(), numberSize)
		if err := s.packer.read(c.Value(), &s.shard, row); err != nil {
			return nil, err
		}
		if row.Fact > s.After || row.Event != events.KeyRemoved || s.Removed {
			track = append(track, *row)
		}
		if row.Fact <= s.After {
			return track, nil
		}
		if row.Fact < generation {
			c = earlier
			if err := s.seekRow(c, parts); err != nil {
				return nil, err
			}
		}
		s.target = append(s.rows(s.target[:0], s.generationAt(row.Fact)), parts...)
		if !c.Next() || !c.within(s.target) {
			return track, c.Error()
		}
	}
}
