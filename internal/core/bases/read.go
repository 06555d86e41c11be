package bases

import (
	"bytes"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
)

// A Record is one line of a base. It shares no memory with the line.
type Record struct {
	events.BaseRecord
	// Fact, unless nil, has been checked against its own hash.
	Fact *events.Fact
}

// Read takes a base's nth line apart.
func Read(line []byte, nth int) (record Record, _ error) {
	if record, ok := cutFact(line); ok {
		return record, nil
	}
	if err := json.Unmarshal(line, &record.BaseRecord); err != nil {
		return Record{}, fmt.Errorf("line %d of the base: %w", nth, err)
	}
	if record.BaseRecord.Fact == nil {
		return record, nil
	}
	fact, err := record.ParseFact()
	record.Fact = &fact
	return record, err
}

// cutFact undoes [events.BaseFactLine] without a look at the data, for which the hash vouches.
func cutFact(line []byte) (record Record, ok bool) {
	rest, isFact := bytes.CutPrefix(line, []byte(`{"fact":{"`))
	if !isFact {
		return Record{}, false
	}
	attributes, rest, _ := bytes.Cut(rest, []byte(`","data":`))
	header := events.Header{}
	for attribute := range strings.SplitSeq(string(attributes), `","`) {
		name, value, _ := strings.Cut(attribute, `":"`)
		header["ce-"+name] = append(header["ce-"+name], value)
	}
	rest = bytes.TrimSuffix(rest, []byte("}"))
	end := max(bytes.LastIndexByte(rest, '}'), 0)
	record.Added, _ = strconv.ParseUint(strings.TrimPrefix(string(rest[end:]), `},"added":`), 10, 64) // Not every fact has one.
	fact, err := events.ParseFact(header, bytes.Clone(rest[:end]))
	if err != nil {
		return Record{}, false
	}
	again, err := events.BaseFactLine(fact, record.Added)
	record.Fact = &fact
	return record, err == nil && bytes.Equal(again, line)
}

// Facts yields the facts among a base's lines, in the log's order. It ends at the first error.
func Facts(lines iter.Seq2[[]byte, error]) iter.Seq2[events.Fact, error] {
	return func(yield func(events.Fact, error) bool) {
		nth, ended := 0, false
		// The lines after the facts are passed over, since their source may check them all at its end.
		for line, err := range lines {
			var record Record
			nth++
			if err == nil && !ended {
				record, err = Read(line, nth)
			}
			if err != nil {
				yield(events.Fact{}, err)
				return
			}
			ended = ended || record.Ledger != nil
			if record.Fact != nil && !yield(*record.Fact, nil) {
				return
			}
		}
	}
}

// AllFacts collects [Facts].
func AllFacts(base *events.Base) (facts []events.Fact, _ error) {
	for fact, err := range Facts(base.All()) {
		if err != nil {
			return nil, err
		}
		facts = append(facts, fact)
	}
	return facts, nil
}
