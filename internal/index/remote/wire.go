package remote

import (
	"time"

	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A wire writes the items of one page, and reads them back.
type wire[T any] struct {
	// write is given the item before, or the zero value. read finds that in the item that it overwrites.
	write func(e *codec.Encoder, item, before *T)
	read  func(d *codec.Decoder, item *T)
}

func reflected[T any]() wire[T] {
	return wire[T]{
		write: func(e *codec.Encoder, item, _ *T) { e.Value(item) },
		read: func(d *codec.Decoder, item *T) {
			*item = *new(T)
			d.Value(item)
		},
	}
}

// rows come by the million, so they do without reflection, and leave out the texts that stay the same.
var rows = wire[query.Row]{
	write: func(e *codec.Encoder, row, before *query.Row) {
		if row.Whole != nil || before.Whole != nil || row.Log != before.Log {
			e.Int(-1)
			e.Value(row)
			return
		}
		texts, earlier, marks := textsOf(row), textsOf(before), 0
		for i := range texts {
			if *texts[i] != *earlier[i] {
				marks |= 1 << i
			}
		}
		for i, set := range [...]bool{row.Last, row.Correction} {
			if set {
				marks |= 1 << (len(texts) + i)
			}
		}
		for _, n := range [...]int{marks, int(row.Fact), int(row.Sequence), row.Index, row.RulesVersion, int(row.Time.Unix()), row.Time.Nanosecond()} {
			e.Int(n)
		}
		for i, text := range texts {
			if marks&(1<<i) != 0 {
				e.Raw([]byte(*text))
			}
		}
	},
	read: func(d *codec.Decoder, row *query.Row) {
		marks, texts := d.Int(), textsOf(row)
		if marks < 0 {
			*row = query.Row{}
			d.Value(row)
			return
		}
		row.Last, row.Correction = marks&(1<<len(texts)) != 0, marks&(2<<len(texts)) != 0
		row.Fact, row.Sequence, row.Index, row.RulesVersion = uint64(d.Int()), uint64(d.Int()), d.Int(), d.Int()
		row.Time = time.Unix(int64(d.Int()), int64(d.Int())).UTC()
		for i, text := range texts {
			if marks&(1<<i) != 0 {
				*text = string(d.Raw())
			}
		}
	},
}

func textsOf(row *query.Row) [11]*string {
	return [...]*string{
		(*string)(&row.Projection), &row.Epoch, (*string)(&row.Entity), &row.Namespace, &row.Name, &row.Cluster, &row.Item,
		(*string)(&row.Event), &row.State, &row.PreviousState, &row.Value,
	}
}
