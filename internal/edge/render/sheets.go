package render

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/replay"
)

// Sheets are one report of every hub, written as one with a hub column.
type Sheets struct {
	answer hubs.Answer[Sheet]
	// model has the title, the legend and the columns of them all, and a range that takes in each one's.
	model Sheet
}

// JoinSheets gives all the same columns. Only the last of a report's can be missing from a hub's sheet.
func JoinSheets(answer hubs.Answer[Sheet]) Sheets {
	all := Sheets{answer: answer}
	for i, s := range all.sheets() {
		span := all.model.header.Span
		if i == 0 || len(s.columns) > len(all.model.columns) {
			all.model.title, all.model.legend, all.model.columns = s.title, s.legend, s.columns
		}
		if i == 0 || s.header.From.Before(span.From) {
			all.model.header.From = s.header.From
		}
		if i == 0 || s.header.To.After(span.To) {
			all.model.header.To = s.header.To
		}
	}
	for _, s := range all.sheets() {
		missing := slices.Repeat([]any{""}, len(all.model.columns)-len(s.columns))
		s.columns = all.model.columns
		for i := range s.rows {
			s.rows[i].cells = append(s.rows[i].cells, missing...)
		}
	}
	return all
}

// sheets returns those of the hubs that have answered.
func (all Sheets) sheets() (sheets []*Sheet) {
	for _, part := range all.answer.Hubs {
		if part.Answer != nil {
			sheets = append(sheets, part.Answer)
		}
	}
	return sheets
}

// Table writes the coverage, each hub's range and notes, and then all rows.
func (all Sheets) Table(w io.Writer) error {
	p := newPage(w)
	p.hubs(all.answer.Coverage())
	var rows [][]any
	for _, s := range all.sheets() {
		p.heading(*s)
		_, own := s.readableRows()
		for _, cells := range own {
			rows = append(rows, append([]any{s.header.Hub}, cells...))
		}
	}
	headings, _ := all.model.readableRows()
	table(p, rows, withHubColumn(headings), func(cells []any) []any { return cells })
	return p.Flush()
}

// CSV always has the provenance, and at least one row for each hub, since a file outlives the exit status that called it partial.
func (all Sheets) CSV(w io.Writer) error {
	fields := all.model.records()[0]
	// The provenance's first column is the hub, which leads here.
	records := [][]string{slices.Concat([]string{"hub"}, fields, provenanceFields[1:], []string{"hubCoverage", "hubReason"})}
	for _, part := range all.answer.Hubs {
		rows := [][]string{make([]string, len(fields)+len(provenanceFields))}
		if s := part.Answer; s != nil {
			rows = s.withProvenance(s.records())[1:]
		}
		for _, row := range rows {
			records = append(records, slices.Concat([]string{part.Hub}, row[:len(fields)], row[len(fields)+1:], []string{string(part.State), inert(part.Reason)}))
		}
	}
	return csv.NewWriter(w).WriteAll(records)
}

// HTML draws all hubs' timelines on one axis.
func (all Sheets) HTML(w io.Writer) error {
	page := all.model.html()
	page.Scope, page.Notes, page.Logs = "all hubs", nil, nil
	if i := slices.Index(page.Headings, "Hub"); i >= 0 {
		page.Headings[i] = "Hub's verdict"
	}
	page.Headings = append([]string{"Hub"}, page.Headings...)
	var lacking []string
	for _, part := range all.answer.Hubs {
		lacking = appendIf(part.Lacking(), lacking, part.Hub)
		hub := htmlHub{Name: part.Hub, State: string(part.State), ObservedUntil: Time(part.ObservedUntil), Reason: Text(part.Reason)}
		notes := part.Notes
		if s := part.Answer; s != nil {
			notes = slices.Concat(notes, []string{fmt.Sprintf("From %s to %s.", Time(s.header.From), Time(s.header.To))}, s.notes())
			page.Rows, page.Logs = append(page.Rows, all.htmlRows(*s)...), append(page.Logs, htmlLog{part.Hub, s.header.Head})
		}
		hub.Notes = Text(strings.Join(notes, " "))
		page.Hubs = append(page.Hubs, hub)
	}
	if lacking != nil {
		page.Notes = []string{"This report is partial. It lacks these hubs: " + strings.Join(lacking, ", ") + "."}
	}
	return page.write(w)
}

// htmlRows draws the time before a hub's own range as unobserved, since its log begins there.
func (all Sheets) htmlRows(s Sheet) []htmlRow {
	before := replay.Span{From: all.model.header.From, To: s.header.From}
	s.header.Span, s.rows = all.model.header.Span, slices.Clone(s.rows)
	for i := 0; before.Duration() > 0 && i < len(s.rows); i++ {
		s.rows[i].bars = append(gapBars(replay.Gaps{before}), s.rows[i].bars...)
	}
	rows := s.html().Rows
	for i := range rows {
		rows[i].Names = append([]htmlCell{htmlCellOf(s.header.Hub)}, rows[i].Names...)
	}
	return rows
}
