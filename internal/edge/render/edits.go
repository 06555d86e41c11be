package render

import (
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
)

// edits writes a list with each one's details beneath it, unless it is empty.
func (p *page) edits(heading string, edits []replay.Edit) {
	if len(edits) > 0 {
		p.paragraph(heading + ":")
	}
	for _, e := range edits {
		fmt.Fprintln(p, "  -", Text(fmt.Sprintf("%s (%s).", e.Summary, e.Citation)))
		for _, detail := range e.Details {
			fmt.Fprintln(p, "     ", Text(detail))
		}
	}
}

// WriteEdit adds an edit.
func (f *Feed) WriteEdit(e *replay.Edit) error {
	var parts []string
	if by := e.By(); by != "" {
		parts = append(parts, by)
	}
	parts = append(parts, e.Details...)
	if e.Seen == explain.Inferred {
		parts = append(parts, "it happened earlier, unobserved")
	}
	return f.line(Time(e.Time), fmt.Sprint(e.Fact), "edit", e.Name(), string(e.Action), strings.Join(parts, "; "))
}
