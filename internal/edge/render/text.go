// Package render writes results for a terminal. A hub's names and messages are its users' text, so
// nothing in them may act as a control sequence.
package render

import (
	"cmp"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/fleetfold/fleetfold/events"
)

// Text makes any text safe to print on one line, by spelling out its control characters.
func Text(text string) string {
	if utf8.ValidString(text) && !strings.ContainsFunc(text, isControl) {
		return text
	}
	var b strings.Builder
	for _, r := range text {
		if isControl(r) {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// isControl includes the marks that reorder the text around them.
func isControl(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// zone is set once for a process, like its locale. Nil stands for UTC.
var zone atomic.Pointer[time.Location]

// SetZone chooses the zone of the times that are written for people. JSON, YAML and CSV stay in UTC.
func SetZone(to *time.Location) { zone.Store(to) }

// Zone returns the zone in which [Time] writes.
func Zone() *time.Location { return cmp.Or(zone.Load(), time.UTC) }

// Time writes a time to the second, in a form that can be given back as a point.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.In(Zone()).Format(time.RFC3339)
}

// Kinds lists the bare names of some kinds.
func Kinds(kinds []events.Kind) string { return strings.Join(each(kinds, events.Kind.Name), ", ") }
