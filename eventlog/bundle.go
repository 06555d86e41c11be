package eventlog

import (
	"hash/crc32"
	"iter"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/internal/plain"
)

// shelves is how many ways the index divides the names. A change needs a new indexFormat.
const shelves = 512

// shelfOf returns where the index keeps the decisions on a subject, or on all that match a filter.
// It reports false for a filter that leaves the name open.
func shelfOf(subject string) (int, bool) {
	// PROJECTION.ENTITY.NAMESPACE.NAME, and whatever follows.
	tokens := strings.SplitN(subject, ".", 5)
	if len(tokens) < 4 {
		return 0, false
	}
	return int(crc32.ChecksumIEEE([]byte(tokens[3])) % shelves), !strings.ContainsAny(tokens[3], "*>")
}

// commonShelf reports false unless one shelf has all that some filters select.
func commonShelf(filters []string) (int, bool) {
	if len(filters) == 0 {
		return 0, false
	}
	first, _ := shelfOf(filters[0])
	return first, !slices.ContainsFunc(filters, func(filter string) bool {
		shelf, ok := shelfOf(filter)
		return !ok || shelf != first
	})
}

// A bundle is the decisions of one segment that belong on one shelf.
type bundle struct{ records plain.Encoder }

func (b *bundle) add(decision StoredDecision) {
	b.records.Value(&decision.Sequence)
	b.records.Value(&decision.Origin)
	b.records.String(decision.Type)
	b.records.String(decision.Subject)
	b.records.Raw(decision.Data)
}

// lines has the bundle as its only line, or none if the bundle is empty.
func (b *bundle) lines(yield func([]byte, error) bool) {
	if data := b.records.Bytes(); len(data) > 0 {
		yield(data, nil)
	}
}

// unbundle yields those of some bundles' decisions that keep holds for.
func unbundle(bundles Lines, keep func(*StoredDecision) bool) iter.Seq2[StoredDecision, error] {
	return func(yield func(StoredDecision, error) bool) {
		for data, err := range bundles {
			var decisions []StoredDecision
			if err == nil {
				decisions, err = decodeBundle(data, keep)
			}
			if err != nil {
				yield(StoredDecision{}, err)
				return
			}
			for _, decision := range decisions {
				if !yield(decision, nil) {
					return
				}
			}
		}
	}
}

func decodeBundle(data []byte, keep func(*StoredDecision) bool) (decisions []StoredDecision, _ error) {
	records, decision := plain.NewDecoder(data), new(StoredDecision)
	for records.More() {
		records.Value(&decision.Sequence)
		records.Value(&decision.Origin)
		decision.Type, decision.Subject = records.String(), records.String()
		if raw := records.Raw(); keep(decision) {
			decision.Data = slices.Clone(raw)
			decisions = append(decisions, *decision)
		}
	}
	return decisions, records.Err()
}
