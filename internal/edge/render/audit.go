package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edits"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

func position(at events.Position) string {
	if at.Sequence == 0 {
		return "before the first fact"
	}
	return fmt.Sprintf("fact %d (%s)", at.Sequence, Time(at.Time))
}

// Explanations writes explanations as plain sentences.
func Explanations(w io.Writer, explanations []explain.Explanation) error {
	p := newPage(w)
	for i, e := range explanations {
		if i > 0 {
			p.paragraph("---")
		}
		p.explanation(e, func() {})
	}
	return p.Flush()
}

// explanation calls more for what goes before the notes.
func (p *page) explanation(e explain.Explanation, more func()) {
	p.paragraph(e.Summary)
	p.paragraph("Rule: " + e.Rule)
	p.section("Why", e.Reasoning)
	p.section("Inputs, with the facts that last changed them", each(e.Inputs, func(input explain.Input) string {
		if input.OrEarlier {
			return fmt.Sprintf("%s %s (%s, or a pruned one).", input.Object, input.Says, input.Citation)
		}
		return fmt.Sprintf("%s %s (%s).", input.Object, input.Says, input.Citation)
	}))
	p.section("Removed bindings", each(e.Removals, func(r explain.Removal) string {
		return fmt.Sprintf("%s left %s (%s). %s", r.Binding.Name, r.Cluster, r.Citation, r.Because)
	}))
	p.edits("What was changed, and by whom", e.Edits)
	more()
	p.section("Notes", e.Notes)
	ending := "As of " + position(e.At) + "."
	if d := e.Decision; d != nil {
		ending += fmt.Sprintf(" The last decision, %s, followed fact %d (%s): %s.", d.ID, d.Fact, Time(d.Time), d.Cause)
	}
	p.paragraph(ending)
}

// Drain writes a drain's verdicts, what stands in its way, and the budgets that it would breach.
func Drain(w io.Writer, preview whatif.DrainPreview) error {
	p := newPage(w)
	p.paragraph(fmt.Sprintf("Draining %s, as of %s.", strings.Join(preview.Clusters, ", "), position(preview.At)))
	if len(preview.Evictions) == 0 {
		p.paragraph("No placement has a binding there.")
	}
	table(p, preview.Evictions, []string{"CLUSTER", "PLACEMENT", "VERDICT", "REASON", "DETAIL"}, func(e whatif.Eviction) []any {
		return []any{e.Cluster, events.QualifiedName(e.Namespace, e.Placement), e.Verdict, e.Reason, e.Message}
	})
	var blockers []string
	for _, e := range preview.Evictions {
		if e.Verdict != events.Blocked || e.Budget == nil || len(e.Budget.Unavailable) == 0 {
			continue
		}
		clusters := each(e.Budget.Unavailable, func(binding events.UnavailableBinding) string {
			why := map[string]string{"Reserved": "reserved by " + binding.ReservedBy, "Deleting": "deleting"}[binding.Why]
			return binding.Cluster + " (" + cmp.Or(why, "not available") + ")"
		})
		blockers = append(blockers, fmt.Sprintf("%s on %s: %s", e.Placement, e.Cluster, few(clusters)))
	}
	p.section("Counted against the budget", blockers)
	p.section("Budgets breached once the allowed bindings are gone, until they are replaced", each(preview.Breaches, func(b whatif.Breach) string {
		text := fmt.Sprintf("%s: %d available, %d required", b.Placement, b.Available, b.Required)
		if b.Already {
			text += " (breached already)"
		}
		return text
	}))
	p.section("Notes", preview.Notes)
	return p.Flush()
}

// Apply writes what some manifests would do.
func Apply(w io.Writer, preview whatif.ApplyPreview) error {
	p := newPage(w)
	p.section("Applied to the state at "+position(preview.At), each(preview.Objects, func(o whatif.Applied) string {
		if o.Action == whatif.Ignored {
			return fmt.Sprintf("%s ignored: no projection reads its kind", o.Ref)
		}
		return fmt.Sprintf("%s %s", o.Ref, o.Action)
	}))
	p.differences(preview.Changes, "No decision would follow.")
	return p.Flush()
}

// Diff writes a table of changes for each projection that has any.
func Diff(w io.Writer, diff replay.Diff) error {
	p := newPage(w)
	p.paragraph(fmt.Sprintf("From %s to %s.", position(diff.From), position(diff.To)))
	for _, projection := range diff.Stale {
		p.paragraph(fmt.Sprintf("The %s projection was out of date at one of these points or both, and shows its last known state.", projection))
	}
	p.differences(diff.Changes, "Nothing differs.")
	p.edits("Edits on the hub between them", diff.Edits)
	if diff.EditsOmitted != "" {
		p.paragraph(diff.EditsOmitted)
	}
	return p.Flush()
}

func (p *page) differences(differences []replay.Difference, ifEmpty string) {
	if len(differences) == 0 {
		p.paragraph(ifEmpty)
	}
	for _, projection := range events.Projections() {
		rows := slices.DeleteFunc(slices.Clone(differences), func(d replay.Difference) bool { return d.Projection != projection })
		table(p, rows, []string{strings.ToUpper(string(projection)) + " PROJECTION", "CHANGE", "DETAIL"}, func(d replay.Difference) []any {
			switch {
			case d.Value == nil:
				return []any{d.Key, Transition(d.Change), ""}
			case d.State != d.PreviousState:
				return []any{d.Key, Transition(d.Change), d.Value.Detail()}
			}
			return []any{d.Key, "still " + d.State, FieldChanges(d.Fields)}
		})
	}
}

// FieldChanges words what differs in a value. It leaves the bookkeeping of conditions for last, since it follows from the rest.
func FieldChanges(fields []replay.FieldChange) string {
	var changes, stamps []string
	for _, field := range fields {
		if strings.HasSuffix(field.Path, ".lastTransitionTime") || strings.HasSuffix(field.Path, ".observedGeneration") {
			stamps = append(stamps, fieldChange(field))
		} else {
			changes = append(changes, fieldChange(field))
		}
	}
	switch {
	case len(changes) > 0:
		return few(changes)
	case len(stamps) > 1:
		return fmt.Sprintf("%s, and %d more like it", stamps[0], len(stamps)-1)
	}
	return few(stamps)
}

func fieldChange(field replay.FieldChange) string {
	var before, after []string
	if json.Unmarshal(field.Before, &before) == nil && json.Unmarshal(field.After, &after) == nil {
		if moved := slices.Concat(missing("-", before, after), missing("+", after, before)); len(moved) > 0 {
			return field.Path + ": " + few(moved)
		}
	}
	return edits.FieldChange(field).Brief(80)
}

func missing(mark string, names, from []string) (marked []string) {
	for _, name := range names {
		if !slices.Contains(from, name) {
			marked = append(marked, mark+name)
		}
	}
	return marked
}
