package index

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/klauspost/compress/s2"

	"github.com/fleetfold/fleetfold/internal/query"
)

const flagLast, flagCorrection, flagWhole, flagPacked = 1, 2, 4, 8

// A packer writes or reads what a row's key and its stream do not say. It is the hot path, so it does without reflection.
type packer struct {
	dictionaries map[string]*s2.Dict
	// value is the last one that was packed or unpacked, which the next often equals.
	sample, value   string
	packed, scratch []byte
}

func (p *packer) dictionary(sample string) *s2.Dict {
	if p.dictionaries == nil {
		p.dictionaries = map[string]*s2.Dict{}
	}
	if p.dictionaries[sample] == nil {
		p.dictionaries[sample] = s2.MakeDict([]byte(sample), nil)
	}
	return p.dictionaries[sample]
}

func (p *packer) append(data key, s *shard, row *query.Row) key {
	if row.Whole != nil {
		return append(append(data, flagWhole), encode(row)...)
	}
	var flags byte
	if row.Last {
		flags |= flagLast
	}
	if row.Correction {
		flags |= flagCorrection
	}
	sample := s.sample(row.State)
	if sample != "" {
		flags |= flagPacked
	}
	data = append(data, flags)
	for _, n := range [...]int64{int64(row.RulesVersion), int64(row.Index), row.Time.Unix(), int64(row.Time.Nanosecond())} {
		data = binary.AppendVarint(data, n)
	}
	data = data.text(row.Epoch, string(row.Event), row.State, row.PreviousState)
	if sample == "" {
		return append(data, row.Value...)
	}
	if sample != p.sample || row.Value != p.value {
		p.sample, p.value, p.scratch = sample, row.Value, append(p.scratch[:0], row.Value...)
		p.packed = p.dictionary(sample).Encode(p.packed[:cap(p.packed)], p.scratch)
	}
	return append(data, p.packed...)
}

// read keeps the row's texts that stay the same.
func (p *packer) read(data []byte, s *shard, row *query.Row) (err error) {
	flags, data := data[0], data[1:]
	if flags == flagWhole {
		*row = query.Row{}
		return decode(data, row)
	}
	var numbers [4]int64
	for i := range numbers {
		n, size := binary.Varint(data)
		numbers[i], data = n, data[size:]
	}
	row.Last, row.Correction, row.Whole = flags&flagLast != 0, flags&flagCorrection != 0, nil
	row.RulesVersion, row.Index, row.Time = int(numbers[0]), int(numbers[1]), time.Unix(numbers[2], numbers[3]).UTC()
	for _, text := range [...]*string{&row.Epoch, (*string)(&row.Event), &row.State, &row.PreviousState} {
		*text, data = cutText(data, *text)
	}
	if flags&flagPacked == 0 {
		row.Value = string(data)
		return nil
	}
	if sample := s.sample(row.State); sample != p.sample || !bytes.Equal(data, p.packed) {
		p.scratch, err = p.dictionary(sample).Decode(p.scratch[:cap(p.scratch)], data)
		p.sample, p.value, p.packed = sample, string(p.scratch), append(p.packed[:0], data...)
	}
	row.Value = p.value
	return err
}
