package render

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

// CSV writes the sheet for a spreadsheet, with exact times.
func (s Sheet) CSV(w io.Writer) error {
	records := s.records()
	if s.Provenance {
		records = s.withProvenance(records)
	}
	return csv.NewWriter(w).WriteAll(records)
}

// records returns the fields' names, and then the rows.
func (s Sheet) records() [][]string {
	fields, rows := s.labelled(func(c column) string { return c.field })
	records := [][]string{fields}
	for _, cells := range rows {
		records = append(records, each(cells, exact))
	}
	return records
}

var provenanceFields = []string{
	"hub", "rangeFrom", "rangeTo", "log", "headFact", "headHash", "decidedThrough", "rangeUnobservedSeconds", "rangeUnobserved", "notes",
}

// withProvenance adds columns rather than lines, so that the file stays one table. The two that
// can be long are filled in the first row only. A report without rows gets one for them.
func (s Sheet) withProvenance(records [][]string) [][]string {
	if len(records) == 1 {
		records = append(records, make([]string, len(records[0])))
	}
	h := s.header
	records[0] = append(records[0], provenanceFields...)
	common := each([]any{h.Hub, h.From, h.To, h.Head.Log, h.Head.Sequence, h.Head.Hash, h.DecidedThrough, report.Seconds(h.Unobserved.Duration())}, exact)
	long := []string{strings.Join(each(h.Unobserved, interval), " "), inert(strings.Join(slices.Concat(s.caveats(), s.summary), " "))}
	for i := 1; i < len(records); i++ {
		records[i], long = slices.Concat(records[i], common, long), []string{"", ""}
	}
	return records
}

// interval writes a span as ISO 8601 does.
func interval(span replay.Span) string { return exact(span.From) + "/" + exact(span.To) }

// exact writes a cell for a spreadsheet.
func exact(cell any) string {
	switch cell := cell.(type) {
	case time.Time:
		return cell.UTC().Format(time.RFC3339Nano)
	case report.Seconds, bool:
		return fmt.Sprint(cell)
	}
	return inert(readable(cell))
}

// inert puts an apostrophe before what a spreadsheet would run as a formula. One that splits at
// semicolons, as in much of Europe, starts a cell after each of those too.
func inert(text string) string {
	parts := strings.Split(Text(text), ";")
	for i, part := range parts {
		start := strings.TrimLeftFunc(part, func(r rune) bool { return unicode.IsSpace(r) || r == '"' || r == '\uFEFF' })
		if strings.IndexAny(start, "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
