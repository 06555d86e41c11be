package render

import (
	"bytes"
	"fmt"
	"io"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// A Feed writes decisions one a line. Its columns have fixed widths, since it cannot wait for the last row.
type Feed struct {
	W io.Writer
	// Transitions says that the feed is given only those, so that each line must name what changed.
	Transitions bool
	// Hub is empty unless the feed is one of a [HubsFeed]'s.
	Hub     string
	started bool
	buffer  []byte
	// suspended has the keys that were last shown as unreachable or disabled.
	suspended map[events.Key]bool
	// shared is nil unless the feed is one hub's among others.
	shared *HubsFeed
}

// Write adds a decision, after the header if it is the first.
func (f *Feed) Write(decision events.Decision, change events.Change) error {
	subject := events.QualifiedName(change.Namespace, change.Name)
	if change.Cluster != "" {
		subject += " on " + change.Cluster
	}
	transition := Transition(change) + f.qualifier(change)
	return f.line(Time(decision.Time), fmt.Sprint(decision.Fact), string(change.Entity), subject, transition, detailOf(decision, change))
}

// qualifier tells of a cluster that is unreachable or a policy that is disabled, which no state word does.
func (f *Feed) qualifier(change events.Change) string {
	var (
		suspended    bool
		during, over string
	)
	switch value := change.Value.(type) {
	case *events.PlacementCluster:
		suspended, during, over = value.Unreachable, ", unreachable", ", reachable again"
	case *events.PolicyCluster:
		suspended, during, over = value.Unreachable, ", unreachable", ", reachable again"
	case *events.Policy:
		suspended, during, over = value.Disabled, ", disabled", ", enabled again"
	}
	if suspended && f.suspended == nil {
		f.suspended = map[events.Key]bool{}
	}
	if suspended {
		f.suspended[change.Key] = true
		return during
	}
	// Where it began before the feed did, only a transition without a new state shows that it has ended.
	ended := f.suspended[change.Key] || f.Transitions && change.State == change.PreviousState
	delete(f.suspended, change.Key)
	if ended {
		return over
	}
	return ""
}

func detailOf(decision events.Decision, change events.Change) string {
	var sentences []string
	if decision.Correction && change.Entity != events.EntityRules {
		sentences = append(sentences, "A correction, not a change on the hub.")
	}
	if freshness, ok := change.Value.(*events.Freshness); ok && freshness.Stale && freshness.Since.Before(decision.Time) {
		sentences = append(sentences, "Not observed since "+Time(freshness.Since)+".")
	}
	if change.Value != nil {
		sentences = append(sentences, change.Value.Detail())
	}
	return strings.Join(sentences, " ")
}

func (f *Feed) line(time, fact, entity, subject, transition, detail string) error {
	started := &f.started
	if f.shared != nil {
		started = &f.shared.started
	}
	if !*started {
		*started = true
		if err := f.columns("HUB", "TIME", "FACT", "ENTITY", "NAME", "CHANGE", "DETAIL"); err != nil {
			return err
		}
	}
	return f.columns(f.Hub, time, fact, entity, subject, transition, detail)
}

func (f *Feed) columns(hub, time, fact, entity, subject, transition, detail string) error {
	f.buffer = f.buffer[:0]
	if f.shared != nil {
		f.buffer = fmt.Appendf(f.buffer, "%-*s  ", f.shared.width, hub)
	}
	f.buffer = fmt.Appendf(f.buffer, "%-20s  %5s  %-17s  %-34s  %-26s  %s", time, fact, Text(entity), Text(subject), Text(transition), Text(detail))
	_, err := f.W.Write(append(bytes.TrimRight(f.buffer, " "), '\n'))
	return err
}

// Transition says in a few words what a change did to its key's state.
func Transition(change events.Change) string {
	switch {
	case change.Entity == events.EntityWarning && change.Event == events.KeyRemoved:
		return change.PreviousState + " cleared"
	case change.Entity == events.EntityWarning && change.Event == events.KeyChanged:
		return change.State + " updated"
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
