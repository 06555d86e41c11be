package render

import (
	_ "embed" // The page's template is embedded.
	"html/template"
	"io"
	"math"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/replay/report"
)

//go:embed sheet.html
var sheetPage string

var sheetTemplate = template.Must(template.New("sheet").Parse(sheetPage))

type htmlSheet struct {
	Title, From, To, Coverage string
	Header                    report.Header
	Summary, Headings, Axis   []string
	Legend                    []look
	Rows                      []htmlRow
}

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
func (s Sheet) HTML(w io.Writer) error {
	page := htmlSheet{
		Title: s.title, From: Time(s.header.From), To: Time(s.header.To), Coverage: s.coverage(), Header: s.header,
		Summary: s.summary, Headings: s.headings(), Legend: s.legend, Axis: s.axis(),
	}
	for _, row := range s.rows {
		var cells []htmlCell
		for _, cell := range s.shown(row) {
			cells = append(cells, htmlCellOf(cell))
		}
		page.Rows = append(page.Rows, htmlRow{Names: cells[:namingColumns], Cells: cells[namingColumns:], Bars: s.place(row.bars)})
	}
	return sheetTemplate.Execute(w, page)
}

// namingColumns is how many of every sheet's first columns say what a row is about.
const namingColumns = 3

func htmlCellOf(cell any) htmlCell {
	text := Text(readable(cell))
	switch cell := cell.(type) {
	case []string:
		items := make([]string, len(cell))
		for i, item := range cell {
			items[i] = Text(item)
		}
		return htmlCell{"list", strings.Join(items, "\n")}
	case report.Seconds, int:
		return htmlCell{"number", text}
	}
	if len(text) > 28 {
		return htmlCell{"prose", text}
	}
	return htmlCell{"word", text}
}

func (s Sheet) axis() []string {
	layout, length := "15:04", s.header.Duration()
	switch {
	case length < 10*time.Minute:
		layout = time.TimeOnly
	case length > 96*time.Hour:
		layout = time.DateOnly
	case s.header.From.YearDay() != s.header.To.YearDay():
		layout = "Jan 2 15:04"
	}
	return []string{s.header.From.Format(layout), s.header.From.Add(length / 2).Format(layout), s.header.To.Format(layout)}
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
