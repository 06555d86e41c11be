package render

import (
	"fmt"
	"io"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// A Feed writes decisions one a line. Its columns have fixed widths, since it cannot wait for the last row.
type Feed struct {
	W       io.Writer
	started bool
}

// Write adds a decision, after the header if it is the first.
func (f *Feed) Write(decision events.Decision, change events.Change) error {
	if !f.started {
		f.started = true
		if err := f.line("TIME", "FACT", "ENTITY", "NAME", "CHANGE", "DETAIL"); err != nil {
			return err
		}
	}
	subject := events.QualifiedName(change.Namespace, change.Name)
	if change.Cluster != "" {
		subject += " on " + change.Cluster
	}
	detail := ""
	if change.Value != nil {
		detail = change.Value.Detail()
	}
	return f.line(Time(decision.Time), fmt.Sprint(decision.Fact), string(change.Entity), subject, Transition(change), detail)
}

func (f *Feed) line(time, fact, entity, subject, transition, detail string) error {
	line := fmt.Sprintf("%-20s  %5s  %-17s  %-34s  %-26s  %s", time, fact, Text(entity), Text(subject), Text(transition), Text(detail))
	_, err := fmt.Fprintln(f.W, strings.TrimRight(line, " "))
	return err
}

// Transition says in a few words what a change did to its key's state.
func Transition(change events.Change) string {
	switch {
	case change.Entity == events.EntityWarning && change.Event == events.KeyRemoved:
		return change.PreviousState + " cleared"
	case change.Entity == events.EntityWarning:
		return change.State + " raised"
	case change.Event == events.KeyRemoved:
		return change.PreviousState + " -> removed"
	case change.Event == events.KeyAdded:
		return change.State + " (new)"
	case change.State == change.PreviousState:
		return change.State
	}
	return change.PreviousState + " -> " + change.State
}
