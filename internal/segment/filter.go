package segment

import (
	"slices"
	"strconv"
	"strings"

	"github.com/bits-and-blooms/bloom/v3"
)

// A Filter selects events. An empty field selects all.
type Filter struct {
	// Subjects may hold NATS wildcards.
	Subjects []string
	Types    []string
}

// Matches reports whether an event is selected.
func (f Filter) Matches(eventType, subject string) bool {
	return (len(f.Types) == 0 || slices.Contains(f.Types, eventType)) &&
		(len(f.Subjects) == 0 || slices.ContainsFunc(f.Subjects, func(filter string) bool { return subjectMatches(filter, subject) }))
}

func subjectMatches(filter, subject string) bool {
	for token := range strings.SplitSeq(filter, ".") {
		head, rest, _ := strings.Cut(subject, ".")
		if head == "" || token != ">" && token != "*" && token != head {
			return false
		}
		if token == ">" {
			return true
		}
		subject = rest
	}
	return subject == ""
}

// A summary is a Bloom filter of a block's terms. It may claim one that the block lacks, but never misses one.
type summary struct {
	Filter *bloom.BloomFilter `json:"bloom"`
}

// falsePositives is the share of blocks that a search for one term reads in vain.
const falsePositives = 0.005

// terms are the types of a block's events and, of their subjects, each beginning and each token with its place.
type terms map[string]bool

func (t terms) add(eventType, subject string) {
	t["="+eventType] = true
	if !t[subject] {
		for _, term := range termsOf(subject) {
			t[term] = true
		}
	}
}

// termsOf returns those that every subject has which a filter matches.
func termsOf(filter string) (found []string) {
	end, literal := -1, true
	for place, token := range strings.Split(filter, ".") {
		end += 1 + len(token)
		if token == "*" || token == ">" {
			literal = false
			continue
		}
		found = append(found, strconv.Itoa(place)+" "+token)
		if literal {
			found = append(found, filter[:end])
		}
	}
	return found
}

func (t terms) summary() summary {
	filter := bloom.NewWithEstimates(uint(len(t)), falsePositives)
	for term := range t {
		filter.AddString(term)
	}
	return summary{filter}
}

func (s summary) mayHave(f Filter) bool {
	lacks := func(term string) bool { return !s.Filter.TestString(term) }
	return (len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(eventType string) bool { return !lacks("=" + eventType) })) &&
		(len(f.Subjects) == 0 || slices.ContainsFunc(f.Subjects, func(filter string) bool { return !slices.ContainsFunc(termsOf(filter), lacks) }))
}
