package fold

import (
	"fmt"
	"slices"
	"strings"
)

// MaxListed bounds the lists in a value that could otherwise grow with the fleet.
const MaxListed = 100

// FirstNames sorts names and keeps the first [MaxListed].
func FirstNames(names []string) []string {
	slices.Sort(names)
	return slices.Clone(names[:min(len(names), MaxListed)])
}

// ListNames writes sorted names for a sentence: the first few, and how many more there are.
func ListNames(names []string) string {
	const few = 5
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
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
