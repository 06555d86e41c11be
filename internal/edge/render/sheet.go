package render

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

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
	// Provenance has every format name the log, its head and each unobserved span.
	Provenance bool
}

// A column has a field name if it is in the CSV, and a heading if it is shown to people. The CSV keeps
// its order for good, so a column that is added is listed twice: where it reads best, and at the end.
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

// labelled returns the labels of the columns that have one, and each row's cells in those columns.
func (s Sheet) labelled(labelOf func(column) string) (labels []string, rows [][]any) {
	rows = make([][]any, len(s.rows))
	for c, column := range s.columns {
		if label := labelOf(column); label != "" {
			labels = append(labels, label)
			for r, row := range s.rows {
				rows[r] = append(rows[r], row.cells[c])
			}
		}
	}
	return labels, rows
}

func (s Sheet) coverage() string {
	if len(s.header.Unobserved) == 0 {
		return "The hub was observed throughout."
	}
	spans := each(s.header.Unobserved, func(gap replay.Span) string { return Time(gap.From) + " to " + Time(gap.To) })
	list := few(spans)
	if s.Provenance {
		list = strings.Join(spans, ", ")
	}
	return fmt.Sprintf("The hub was not observed for %s: %s.", duration(s.header.Unobserved.Duration()), list)
}

// Unproved goes with an answer that takes an earlier release's word for how far the decisions reach.
const Unproved = `That no decision is missing at the end could not be checked: "fleetfold worker --once" does so.`

// notes says what the rows rest on, and then sums them up.
func (s Sheet) notes() []string {
	return slices.Concat([]string{s.coverage()}, s.caveats(), s.summary)
}

func (s Sheet) caveats() (notes []string) {
	if len(s.header.Unseen) > 0 {
		notes = append(notes, "Rows may be missing, since imported files did not show these kinds: "+Kinds(s.header.Unseen)+".")
	}
	for _, upgrade := range s.header.Upgrades {
		notes = append(notes, fmt.Sprintf("Up to %s (fact %d) this is what version %d of the rules decided, and from then on version %d.",
			Time(upgrade.Time), upgrade.Fact, upgrade.From, upgrade.To))
	}
	for _, version := range s.header.EarlierRules {
		notes = append(notes, fmt.Sprintf("This release cannot check what version %d of the rules decided, and may judge that time otherwise.", version))
		if version == 1 {
			notes = append(notes, "Version 1 did not tell the time in which a cluster was unreachable apart, and took some progress for failure.")
		}
	}
	notes = append(notes, fmt.Sprintf("Decided through fact %d of %d.", s.header.DecidedThrough, s.header.Head.Sequence))
	if s.header.Unproved {
		notes = append(notes, Unproved)
	}
	return notes
}

// Table writes the sheet for a terminal.
func (s Sheet) Table(w io.Writer) error {
	p := newPage(w)
	p.heading(s)
	headings, rows := s.readableRows()
	table(p, rows, headings, func(cells []any) []any { return cells })
	return p.Flush()
}

func (p *page) heading(s Sheet) {
	notes := s.notes()
	if head := s.header.Head; s.Provenance {
		notes = append(notes, fmt.Sprintf("Made from log %s, which ended at fact %d with the hash %s.", head.Log, head.Sequence, head.Hash))
	}
	p.paragraph(fmt.Sprintf("%s on hub %s, from %s to %s:", s.title, s.header.Hub, Time(s.header.From), Time(s.header.To)), notes...)
}

func (s Sheet) readableRows() (headings []string, rows [][]any) {
	headings, rows = s.labelled(func(c column) string { return strings.ToUpper(c.heading) })
	return headings, each(rows, func(cells []any) []any {
		return each(cells, func(cell any) any { return readable(cell) })
	})
}
