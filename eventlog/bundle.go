package eventlog

import (
	"cmp"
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

// A bundle is the decisions of one segment that belong on one shelf. Their subjects stand apart, so
// that a reader decodes the rest only as far as it has a use for it.
type bundle struct{ subjects, rest plain.Encoder }

func (b *bundle) add(decision StoredDecision) {
	b.subjects.String(decision.Subject)
	b.rest.Value(&decision.Sequence)
	b.rest.Value(&decision.Origin)
	b.rest.String(decision.Type)
	b.rest.Raw(decision.Data)
}

// lines has the bundle as its only line, or none if the bundle is empty.
func (b *bundle) lines(yield func([]byte, error) bool) {
	if len(b.subjects.Bytes()) > 0 {
		var parts plain.Encoder
		parts.Raw(b.subjects.Bytes())
		parts.Raw(b.rest.Bytes())
		yield(parts.Bytes(), nil)
	}
}

// unbundle yields those of some bundles' decisions that match one of the filters.
func unbundle(bundles Lines, filters []string) iter.Seq2[StoredDecision, error] {
	return func(yield func(StoredDecision, error) bool) {
		for data, err := range bundles {
			var decisions []StoredDecision
			if err == nil {
				decisions, err = decodeBundle(data, filters)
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

func decodeBundle(data []byte, filters []string) (decisions []StoredDecision, _ error) {
	parts := plain.NewDecoder(data)
	subjects, rest := plain.NewDecoder(parts.Raw()), plain.NewDecoder(parts.Raw())
	var decision StoredDecision
	for unread := 0; subjects.More(); {
		subject := subjects.String()
		if unread++; !slices.ContainsFunc(filters, func(filter string) bool { return subjectMatches(filter, subject) }) {
			continue
		}
		// A record refers back to those before it, so none of them can be passed over.
		for ; unread > 0; unread-- {
			rest.Value(&decision.Sequence)
			rest.Value(&decision.Origin)
			decision.Type, decision.Data = rest.String(), rest.Raw()
		}
		decision.Subject, decision.Data = subject, slices.Clone(decision.Data)
		decisions = append(decisions, decision)
	}
	return decisions, cmp.Or(parts.Err(), subjects.Err(), rest.Err())
}
