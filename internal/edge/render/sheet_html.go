package render

import (
	"bufio"
	"cmp"
	_ "embed" // The page's template is embedded.
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay/report"
)

//go:embed sheet.html
var sheetPage string

var sheetTemplate = template.Must(template.New("sheet").Parse(sheetPage))

type htmlSheet struct {
	Title, Scope, From, To, Zone string
	Notes, Headings, Axis        []string
	Legend                       []look
	Rows                         []htmlRow
	Logs                         []htmlLog
	// Hubs is empty in the sheet of a single hub.
	Hubs []htmlHub
}

// An htmlLog names its hub only if the sheet has others.
type htmlLog struct {
	Hub  string
	Head events.Position
}

type htmlHub struct{ Name, State, ObservedUntil, Reason, Notes string }

type htmlRow struct {
	// Names come before the timeline, and Cells after it.
	Names, Cells []htmlCell
	Bars         []htmlBar
}

type htmlCell struct{ Class, Text string }

type htmlBar struct {
	Class, Title string
	// Left and Width are percentages.
	Left, Width float64
}

// HTML writes the sheet as one page that needs no script and no other file.
func (s Sheet) HTML(w io.Writer) error { return s.html().write(w) }

func (s Sheet) html() htmlSheet {
	headings, rows := s.labelled(func(c column) string { return c.heading })
	page := htmlSheet{
		Title: s.title, Scope: "hub " + s.header.Hub, From: Time(s.header.From), To: Time(s.header.To), Zone: Zone().String(), Logs: []htmlLog{{Head: s.header.Head}},
		Headings: headings, Legend: s.legend, Axis: s.axis(), Notes: each(s.notes(), Text),
	}
	for i, row := range s.rows {
		cells := each(rows[i], htmlCellOf)
		page.Rows = append(page.Rows, htmlRow{Names: cells[:namingColumns], Cells: cells[namingColumns:], Bars: s.place(row.bars)})
	}
	return page
}

func (page htmlSheet) write(w io.Writer) error {
	buffered := bufio.NewWriter(w)
	return cmp.Or(sheetTemplate.Execute(buffered, page), buffered.Flush())
}

// namingColumns is how many of every sheet's first columns say what a row is about.
const namingColumns = 3

func htmlCellOf(cell any) htmlCell {
	text := Text(readable(cell))
	switch cell := cell.(type) {
	case []string:
		return htmlCell{"list", strings.Join(each(cell, Text), "\n")}
	case report.Seconds, int:
		return htmlCell{"number", text}
	}
	if len(text) > 28 {
		return htmlCell{"prose", text}
	}
	return htmlCell{"word", text}
}

func (s Sheet) axis() []string {
	from, to := s.header.From.In(Zone()), s.header.To.In(Zone())
	layout, length := "15:04", s.header.Duration()
	switch {
	case length < 10*time.Minute:
		layout = time.TimeOnly
	case length > 96*time.Hour:
		layout = time.DateOnly
	case from.YearDay() != to.YearDay():
		layout = "Jan 2 15:04"
	}
	return []string{from.Format(layout), from.Add(length / 2).Format(layout), to.Format(layout)}
}

func (s Sheet) place(bars []bar) (placed []htmlBar) {
	percent := func(d time.Duration) float64 {
		return math.Round(1e5*float64(d)/float64(max(s.header.Duration(), 1))) / 1e3
	}
	for _, b := range bars {
		if b.To.Before(s.header.From) {
			continue
		}
		title := b.look.Label + ": " + Time(b.From)
		if b.Duration() > 0 {
			title += " to " + Time(b.To)
		}
		if b.detail != "" {
			title += ". " + Text(b.detail)
		}
		visible := b.Within(s.header.Span)
		placed = append(placed, htmlBar{b.look.Class, title, percent(visible.From.Sub(s.header.From)), percent(visible.Duration())})
	}
	return placed
}
