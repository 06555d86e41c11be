package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
)

// A page is a series of paragraphs and tables with blank lines between them. Its writer keeps the
// first error for Flush.
type page struct {
	*bufio.Writer
	started bool
	// merger, unless nil, takes the tables in place of the writer.
	merger *merger
}

func newPage(w io.Writer) *page { return &page{Writer: bufio.NewWriter(w)} }

// next begins a paragraph or a table.
func (p *page) next() {
	if p.started {
		fmt.Fprintln(p)
	}
	p.started = true
}

// paragraph writes a line, and under it those of a list.
func (p *page) paragraph(line string, items ...string) {
	p.next()
	fmt.Fprintln(p, Text(line))
	for _, item := range items {
		fmt.Fprintln(p, "  -", Text(item))
	}
}

// section writes a list under a heading, unless it is empty.
func (p *page) section(heading string, lines []string) {
	if len(lines) > 0 {
		p.paragraph(heading+":", lines...)
	}
}

// table writes a row for each item, unless there is none.
func table[T any](p *page, items []T, header []string, row func(T) []any) {
	if len(items) > 0 && p.merger != nil {
		p.merger.add(header, each(items, row))
	} else if len(items) > 0 {
		p.next()
		p.lineUp(header, each(items, row))
	}
}

// lineUp shows an empty cell as a dash.
func (p *page) lineUp(header []string, rows [][]any) {
	w := tabwriter.NewWriter(p, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.Join(header, "\t"))
	for _, row := range rows {
		cells := each(row, func(cell any) string { return cmp.Or(Text(fmt.Sprint(cell)), "-") })
		fmt.Fprintln(w, strings.Join(cells, "\t"))
	}
	_ = w.Flush() // The page keeps the error.
}

// Table lines up rows under a header.
func Table(w io.Writer, header []string, rows [][]any) error {
	p := newPage(w)
	p.lineUp(header, rows)
	return p.Flush()
}

func each[S, T any](items []S, convert func(S) T) []T {
	converted := make([]T, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
