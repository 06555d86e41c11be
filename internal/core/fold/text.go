package fold

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// MaxListed bounds the lists in a value that could otherwise grow with the fleet.
const MaxListed = 100

// FirstNames sorts names and keeps the first [MaxListed].
func FirstNames(names []string) []string {
	slices.Sort(names)
	return slices.Clone(names[:min(len(names), MaxListed)])
}

// ListNames writes sorted names for a sentence: the first few, and how many more there are.
func ListNames(names []string) string { return ListSome(names, 5) }

// List is [ListNames] for an explanation, which has room for more.
func List(names []string) string { return cmp.Or(ListSome(names, MaxCited), "none") }

// ListSome writes a few names, and how many more there are.
func ListSome(names []string, few int) string {
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}

// First returns as many items as an explanation cites.
func First[T any](items []T) []T { return items[:min(len(items), MaxCited)] }

// Compact writes part of a view as JSON on one line.
func Compact(part any) string {
	data, _ := events.Marshal(part) // It was decoded from JSON.
	return string(data)
}

// Count writes a number with a noun whose plural ends in "s".
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// Excerpt bounds a hub's text, which a value quotes, to 1 KiB.
func Excerpt(text string) string {
	const limit, ellipsis = 1024, "…"
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit-len(ellipsis)], "") + ellipsis
}
