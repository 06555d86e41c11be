package render

import (
	"encoding/csv"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

// A Sheet is a report laid out as rows, for a terminal, a spreadsheet or a browser.
type Sheet struct {
	title  string
	header report.Header
	// summary has a few sentences on the whole.
	summary []string
	columns []column
	rows    []sheetRow
	// legend lists the looks that the timeline can have.
	legend []look
}

// A column has a field name for CSV, and a heading unless it is in the CSV alone.
type column struct{ field, heading string }

type sheetRow struct {
	cells []any
	bars  []bar
}

// A bar is a span of a row's timeline. One without length is a mark.
type bar struct {
	replay.Span
	look   look
	detail string
}

// A look is a class of the page's style sheet, and the state that it stands for.
type look struct{ Class, Label string }

// readable writes a cell for a person.
func readable(cell any) string {
	switch cell := cell.(type) {
	case report.Seconds:
		if cell == 0 {
			return ""
		}
		return duration(time.Duration(cell))
	case time.Time:
		return Time(cell)
	case bool:
		return map[bool]string{true: "yes", false: "no"}[cell]
	case []string:
		return strings.Join(cell, ", ")
	}
	return fmt.Sprint(cell)
}

// duration rounds to the second, but never to nothing, and leaves out the units that are 0 at the end.
func duration(d time.Duration) string {
	if d >= time.Second {
		d = d.Round(time.Second)
	}
	text := d.String()
	if d >= time.Minute && d%time.Minute == 0 {
		text = strings.TrimSuffix(text, "0s")
	}
	if d >= time.Hour && d%time.Hour == 0 {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// shown returns the cells of the columns that have a heading.
func (s Sheet) shown(row sheetRow) (cells []any) {
	for i, column := range s.columns {
		if column.heading != "" {
			cells = append(cells, row.cells[i])
		}
	}
	return cells
}

func (s Sheet) headings() (headings []string) {
	for _, column := range s.columns {
		if column.heading != "" {
			headings = append(headings, column.heading)
		}
	}
	return headings
}

func (s Sheet) coverage() string {
	if len(s.header.Unobserved) == 0 {
		return "The hub was observed throughout."
	}
	var spans []string
	for _, gap := range s.header.Unobserved {
		spans = append(spans, Time(gap.From)+" to "+Time(gap.To))
	}
	return fmt.Sprintf("The hub was not observed for %s: %s.", duration(s.header.Unobserved.Duration()), few(spans))
}

// Table writes the sheet for a terminal.
func (s Sheet) Table(w io.Writer) error {
	p := &page{w: w}
	p.paragraph(fmt.Sprintf("%s on hub %s, from %s to %s:", s.title, s.header.Hub, Time(s.header.From), Time(s.header.To)),
		append([]string{s.coverage()}, s.summary...)...)
	headings := s.headings()
	for i := range headings {
		headings[i] = strings.ToUpper(headings[i])
	}
	table(p, s.rows, headings, func(row sheetRow) []any {
		cells := s.shown(row)
		for i := range cells {
			cells[i] = readable(cells[i])
		}
		return cells
	})
	return p.err
}

// CSV writes the sheet for a spreadsheet, with exact times.
func (s Sheet) CSV(w io.Writer) error {
	var fields []string
	for _, column := range s.columns {
		fields = append(fields, column.field)
	}
	records := [][]string{fields}
	for _, row := range s.rows {
		record := make([]string, len(row.cells))
		for i, cell := range row.cells {
			switch cell := cell.(type) {
			case time.Time:
				record[i] = cell.UTC().Format(time.RFC3339Nano)
			case report.Seconds, bool:
				record[i] = fmt.Sprint(cell)
			default:
				record[i] = inert(readable(cell))
			}
		}
		records = append(records, record)
	}
	return csv.NewWriter(w).WriteAll(records)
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
