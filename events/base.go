package events

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// BaseFormat is the version of the base's format. Every release reads all the earlier ones.
const BaseFormat = 1

// A Base stands for a log's pruned facts. It is no cache: nothing else in the store can replace it.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type Base struct {
	BaseHeader
	// Digest is the SHA-256 of the lines, each followed by a line feed.
	Digest Hash
	// Lines holds one [BaseRecord] each: the header, the facts in the log's order, and then each
	// ledger with its entries and memos in key order.
	Lines [][]byte
	// Packed, unless nil, stands for Lines. Each line that it yields is valid until the next.
	Packed iter.Seq2[[]byte, error]
}

// A BaseRecord is one line of a base.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type BaseRecord struct {
	// Base is set in the first line.
	Base *BaseHeader `json:"base,omitzero"`
	// Fact is a pruned fact that still holds, as a structured CloudEvent.
	Fact jsontext.Value `json:"fact,omitzero"`
	// Added goes with a fact about an object. It is the fact that first showed the object.
	Added uint64 `json:"added,omitzero"`
	// Ledger begins what one projection remembers.
	Ledger *BaseLedger `json:"ledger,omitzero"`
	// Entry is a value that the projection has published.
	Entry *BaseEntry `json:"entry,omitzero"`
	// Memo is a note that the projection keeps without publishing it.
	Memo *BaseMemo `json:"memo,omitzero"`
}

// BaseHeader says what a base stands for.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type BaseHeader struct {
	// Format is the version of the base's format.
	Format int `json:"format"`
	// Through is the last fact that the base replaces.
	Through Position `json:"through"`
	// Confirmed gives, for each kind, the time up to which all its changes were known.
	Confirmed map[Kind]time.Time `json:"confirmed"`
	// Unseen are the kinds that are being listed, and that no listing had seen before.
	Unseen []Kind `json:"unseen,omitempty"`
	// Streams lacks the projections that had decided nothing.
	Streams PrunedStreams `json:"streams"`
	// Tree is nil in a base of the first release.
	Tree *Tree `json:"tree,omitzero"`
}

// A Tree is the right edge of the Merkle tree over a log's facts, from which signed checkpoints go on after a prune.
type Tree struct {
	// After is the fact before the first leaf.
	After uint64 `json:"after"`
	// Edge has the roots of the largest complete subtrees, from left to right.
	Edge []Hash `json:"edge"`
}

// PrunedStreams are in the order of [Projections].
type PrunedStreams []PrunedStream

// Of returns a projection's stream, or the zero value.
func (s PrunedStreams) Of(projection Projection) PrunedStream {
	for _, stream := range s {
		if stream.Projection == projection {
			return stream
		}
	}
	return PrunedStream{}
}

// A PrunedStream describes a decision stream up to the last pruned fact.
type PrunedStream struct {
	Projection Projection `json:"projection"`
	// Epoch is the stream's. Nothing here applies to a stream that was rebuilt under another.
	Epoch string `json:"epoch"`
	// Sequence is that of the last decision caused by a pruned fact.
	Sequence uint64 `json:"sequence"`
	// Kept counts the decisions up to there that stay: the last on each subject.
	Kept uint64 `json:"kept"`
	// Digest is the SHA-256 of those as structured CloudEvents, each followed by a line feed.
	Digest Hash `json:"digest"`
}

// BaseLedger names the projection of the entries and memos that follow it.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type BaseLedger struct {
	Projection Projection `json:"projection"`
	// RulesVersion is the version of the rules that gave the entries.
	RulesVersion int `json:"rulesVersion"`
	// UnobservedNanos sums the projection's gaps, which deadlines do not count.
	UnobservedNanos int64 `json:"unobservedNanos"`
}

// BaseEntry is a key and its value, as a decision has them.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type BaseEntry struct {
	Key   Key            `json:"key"`
	Value jsontext.Value `json:"value"`
}

// BaseMemo says since when something has been so, and how far it had got.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
type BaseMemo struct {
	Key     Key       `json:"key"`
	Subject string    `json:"subject,omitempty"`
	Level   int       `json:"level,omitzero"`
	Since   time.Time `json:"since"`
	// Observed is Since on the clock that stands still during gaps.
	Observed time.Time `json:"observed"`
	// Overdue is set once the memo's deadline has passed.
	Overdue bool `json:"overdue,omitzero"`
}

// NewBase reads the header of a base's lines, and sums them.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
func NewBase(lines [][]byte) (*Base, error) {
	var first BaseRecord
	if len(lines) == 0 || json.Unmarshal(lines[0], &first) != nil || first.Base == nil {
		return nil, errors.New("the base does not begin with its header")
	}
	if first.Base.Format > BaseFormat {
		return nil, fmt.Errorf("base format %d: %w", first.Base.Format, ErrNewerFormat)
	}
	return &Base{BaseHeader: *first.Base, Digest: SumLines(lines), Lines: lines}, nil
}

// SumLines returns the SHA-256 of some lines, each followed by a line feed.
//
// Deprecated: internal to fleetfold. Read and check archives with package archive.
func SumLines(lines [][]byte) Hash {
	sum := sha256.New()
	for _, line := range lines {
		sum.Write(line)
		sum.Write([]byte{'\n'})
	}
	return Hash(sum.Sum(nil))
}

// BaseFactLine returns the line of a base that holds a fact, whose data it leaves untouched.
//
// Deprecated: internal to fleetfold. replay.FoldAt starts from a base by itself.
func BaseFactLine(fact Fact, added uint64) ([]byte, error) {
	event, err := fact.Structured()
	line := append([]byte(`{"fact":`), event...)
	if added > 0 {
		line = strconv.AppendUint(append(line, `,"added":`...), added, 10)
	}
	return append(line, '}'), err
}

// All yields the base's lines, in the form in which a fold is restored from them.
func (b *Base) All() iter.Seq2[[]byte, error] {
	if b.Packed != nil {
		return b.Packed
	}
	return func(yield func([]byte, error) bool) {
		for _, line := range b.Lines {
			if !yield(line, nil) {
				return
			}
		}
	}
}

// Records yields the base's records. It ends at the first error.
func (b *Base) Records() iter.Seq2[BaseRecord, error] {
	return func(yield func(BaseRecord, error) bool) {
		nth := 0
		for line, err := range b.All() {
			var record BaseRecord
			nth++
			if err = cmp.Or(err, json.Unmarshal(line, &record)); err != nil {
				err = fmt.Errorf("line %d of the base: %w", nth, err)
			}
			if !yield(record, err) || err != nil {
				return
			}
		}
	}
}

// Facts returns the pruned facts that the base holds, in the log's order.
func (b *Base) Facts() ([]Fact, error) {
	var facts []Fact
	for record, err := range b.Records() {
		if err != nil {
			return nil, err
		}
		if record.Ledger != nil {
			break
		}
		if record.Fact != nil {
			fact, err := record.ParseFact()
			if err != nil {
				return nil, err
			}
			facts = append(facts, fact)
		}
	}
	return facts, nil
}

// ParseFact reads the record's fact, and checks it against its own hash.
func (r BaseRecord) ParseFact() (fact Fact, err error) {
	header, data, err := SplitStructured(r.Fact)
	if err == nil {
		fact, err = ParseFact(header, data)
	}
	if err != nil {
		return Fact{}, fmt.Errorf("a fact of the base: %w", err)
	}
	return fact, nil
}
