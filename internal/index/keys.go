package index

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"reflect"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/codec"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/projector"
)

// format rises with any change to the tables below, and changes by itself with the rules and the types that they hold.
var format = fmt.Sprintf("4.%08x", crc32.ChecksumIEEE([]byte(projector.Rules()+
	codec.Layout(reflect.TypeFor[contents]())+codec.Layout(reflect.TypeFor[query.FlatFact]())+codec.Layout(reflect.TypeFor[query.Row]()))))

// The tables, each with its keys and then its values. A number with a bar is inverted,
// so that a seek forwards finds the last row up to it.
const (
	// tableContents has one row, written with each batch: the [contents].
	tableContents = 'm'

	// tableDecisions: generation, [shard], namespace, name, cluster, item, |fact, |sequence; the rest of the row.
	tableDecisions = 'd'
	// tableByFact: shard, fact, sequence; namespace, name, cluster, item. The next two lead with one more part.
	tableByFact    = 'l'
	tableByName    = 'n'
	tableByCluster = 'c'
	// tableTallies: entity, |generation, namespace, name, cluster, |fact; the tally. A generation is named for
	// the fact at which it begins with a copy of every tally, so that those of one moment lie together.
	tableTallies = 't'
	// tableMarked: entity, namespace, name, cluster, item; the state that is shown, for the present keys that fail or show another than their own.
	tableMarked = 'x'

	// tableFacts: subject, |sequence; the fact.
	tableFacts = 'f'
	// tablePositions: |sequence; subject, time and hash.
	tablePositions = 'p'
	// tableLifecycle: subject, |sequence, for additions and deletions.
	tableLifecycle = 'e'
	// tableByKind: the subject up to the namespace, |sequence; the subject. All requests count as one kind.
	tableByKind = 'k'
	// tableOwners: the subject up to the name, owner, subject.
	tableOwners = 'o'
)

// A space is a set of those tables. A [refold] has its own, whose names are the capitals.
type space byte

const stored, refolded space = 0, 'a' - 'A'

func (s space) name(table byte) byte { return table - byte(s) }

// A key is being written. Its parts sort as they would on their own.
type key []byte

func (k key) text(texts ...string) key {
	for _, text := range texts {
		for i := range len(text) {
			if c := text[i]; c <= 1 {
				k = append(k, 1, c+1)
			} else {
				k = append(k, c)
			}
		}
		k = append(k, 0)
	}
	return k
}

func (k key) number(n uint64) key   { return binary.BigEndian.AppendUint64(k, n) }
func (k key) inverted(n uint64) key { return k.number(^n) }

// parts adds those of a decision's key that its shard does not give.
func (k key) parts(of *events.Key) key { return k.text(of.Namespace, of.Name, of.Cluster, of.Item) }

// copy returns a key that can be added to without changing this one.
func (k key) copy() key { return append(make(key, 0, len(k)+numbersSize+1), k...) }

// past returns the first key after all that begin with one whose last part is a text, a table's name or a shard.
func (k key) past() key {
	next := k.copy()
	next[len(next)-1]++
	return next
}

const numberSize, numbersSize = 8, 16

// cutText returns the text that some bytes begin with, and the rest. If the text is same, it returns that and makes none.
func cutText(data []byte, same string) (string, []byte) {
	// Texts are short, and one pass over them costs less than two searches.
	end := 0
	for end < len(data) && data[end] > 1 {
		end++
	}
	if end < len(data) && data[end] == 1 {
		text, rest, _ := bytes.Cut(data, []byte{0})
		return strings.NewReplacer("\x01\x01", "\x00", "\x01\x02", "\x01").Replace(string(text)), rest
	}
	text, rest := data[:end], data[min(end+1, len(data)):]
	if string(text) == same {
		return same, rest
	}
	return string(text), rest
}

// readParts is the reverse of [key.parts]. It keeps the texts that stay the same.
func readParts(data []byte, into *events.Key) {
	for _, part := range []*string{&into.Namespace, &into.Name, &into.Cluster, &into.Item} {
		*part, data = cutText(data, *part)
	}
}

// numberAt reads the number that begins some bytes before a key's end.
func numberAt(k []byte, fromEnd int) uint64 { return binary.BigEndian.Uint64(k[len(k)-fromEnd:]) }

func encode(pointer any) []byte {
	var e codec.Encoder
	e.Value(pointer)
	return e.Bytes()
}

func decode(data []byte, pointer any) error {
	d := codec.NewDecoder(data)
	d.Value(pointer)
	return d.Err()
}
