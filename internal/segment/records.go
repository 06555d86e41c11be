package segment

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
)

// Records leave out what follows from the rest: a fact's sequence and hashes, and a decision's id. No compression
// could shorten those. Numbers and times are steps from the record before, in the same block.

const flagLast, flagCorrection = 1, 2

// A cursor is what the last record said.
type cursor struct {
	seconds        int64
	sequence, fact uint64
}

type encoder struct {
	cursor
	data []byte
}

func (e *encoder) number(n uint64) { e.data = binary.AppendUvarint(e.data, n) }

func (e *encoder) text(texts ...string) {
	for _, text := range texts {
		e.number(uint64(len(text)))
		e.data = append(e.data, text...)
	}
}

func (e *encoder) bytes(data []byte) {
	e.number(uint64(len(data)))
	e.data = append(e.data, data...)
}

func (e *encoder) time(at time.Time) {
	e.data = binary.AppendVarint(binary.AppendVarint(e.data, at.Unix()-e.seconds), int64(at.Nanosecond()))
	e.seconds = at.Unix()
}

func (e *encoder) addFact(fact events.Fact) {
	e.time(fact.Time)
	e.text(fact.Type, fact.Subject)
	e.bytes(fact.Data)
}

func (e *encoder) addDecision(d Decision) {
	var flags uint64
	if d.Last {
		flags |= flagLast
	}
	if d.Correction {
		flags |= flagCorrection
	}
	e.time(d.Time)
	e.number(d.Fact - e.fact)
	e.number(d.Sequence - e.sequence)
	e.data = binary.AppendVarint(binary.AppendVarint(e.data, int64(d.Index)), int64(d.RulesVersion))
	e.number(flags)
	e.text(d.Epoch, d.Type, d.Subject)
	e.bytes(d.Data)
	e.sequence, e.fact = d.Sequence, d.Fact
}

// A decoder keeps its first error, and gives zeroes after it.
type decoder struct {
	cursor
	data []byte
	err  error
}

var errCutShort = errors.New("a record is cut short")

func (d *decoder) skip(size int) {
	if size <= 0 {
		d.data, d.err = nil, errCutShort
		return
	}
	d.data = d.data[size:]
}

func (d *decoder) number() uint64 {
	n, size := binary.Uvarint(d.data)
	d.skip(size)
	return n
}

func (d *decoder) signed() int64 {
	n, size := binary.Varint(d.data)
	d.skip(size)
	return n
}

func (d *decoder) bytes() []byte {
	size := d.number()
	if size > uint64(len(d.data)) {
		d.skip(0)
		return nil
	}
	data := d.data[:size:size]
	d.data = d.data[size:]
	return data
}

func (d *decoder) text() string { return string(d.bytes()) }

func (d *decoder) time() time.Time {
	d.seconds += d.signed()
	return time.Unix(d.seconds, d.signed()).UTC()
}

// The events that these return share the block's memory.

func decodeFacts(facts []events.Fact, data []byte, block *factBlock) ([]events.Fact, error) {
	d, position := decoder{data: data}, block.After
	for len(d.data) > 0 {
		fact := position.Link(d.time(), d.text(), d.text(), d.bytes())
		facts, position = append(facts, fact), fact.Position
	}
	if d.err == nil && position.Hash != block.Through.Hash {
		return nil, fmt.Errorf("its facts up to %d do not give their hash", block.Through.Sequence)
	}
	return facts, d.err
}

func decodeDecisions(data []byte, log uuid.UUID, projection events.Projection) (decisions []Decision, _ error) {
	d := decoder{data: data}
	for len(d.data) > 0 {
		origin := events.Origin{Log: log, Projection: projection, Time: d.time()}
		d.fact += d.number()
		d.sequence += d.number()
		origin.Fact, origin.Index, origin.RulesVersion = d.fact, int(d.signed()), int(d.signed())
		flags := d.number()
		origin.Last, origin.Correction, origin.Epoch = flags&flagLast != 0, flags&flagCorrection != 0, d.text()
		decisions = append(decisions, Decision{events.Decision{Origin: origin, Type: d.text(), Subject: d.text(), Data: d.bytes()}, d.sequence})
	}
	return decisions, d.err
}

func decodeLines(data []byte) (lines [][]byte, _ error) {
	d := decoder{data: data}
	for len(d.data) > 0 {
		lines = append(lines, d.bytes())
	}
	return lines, d.err
}
