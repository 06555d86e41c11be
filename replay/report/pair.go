package report

import (
	"cmp"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
)

// A pair is one policy's time on one cluster, in order.
type pair []segment

// A segment's state is the one that the cluster last reported, unless the policy is disabled.
type segment struct {
	replay.Segment
	unreachable, disabled bool
	// began and ended are the decisions at its ends, if there are any. The first continues a state if it changed only the rest.
	began, ended Boundary
	continues    bool
}

// entryOf returns nil for a cluster that does not have the policy: one that is removed, or that a policy set excludes.
func entryOf(change events.Change) *events.PolicyCluster {
	if value, ok := change.Value.(*events.PolicyCluster); ok && (value.ExcludedBy == "" || value.Compliant != "") {
		return value
	}
	return nil
}

// extend takes the next of the window's decisions on the pair.
func (p pair) extend(w *replay.Window, entry replay.Entry) pair {
	change := entry.Change
	value, present := entryOf(change), false
	boundary := Boundary{Fact: entry.Fact, Time: entry.Time, State: cmp.Or(change.State, StateRemoved), Correction: entry.Correction}
	if n := len(p); n > 0 && !p[n-1].Removed {
		last := &p[n-1]
		if value != nil && change.State == last.State && value.Unreachable == last.unreachable && value.Message == last.Detail {
			return p
		}
		last.To, last.Removed, last.ended, present = entry.Time, value == nil, boundary, true
	}
	if value == nil {
		return p
	}
	next := replay.Segment{Span: w.Span, State: change.State, Detail: value.Message, Fact: entry.Fact}
	if w.Includes(entry.Decision) {
		next.From, next.Added = entry.Time, !present
		if present && change.State != change.PreviousState && !entry.Correction {
			next.Previous = change.PreviousState
		}
	}
	return append(p, segment{Segment: next, unreachable: value.Unreachable, began: boundary, continues: change.State == change.PreviousState})
}

// inRange drops a state that ended at the range's first instant.
func (p pair) inRange() pair {
	if first := p[0]; first.Duration() == 0 && !first.Added && first.Previous == "" && (first.Removed || len(p) > 1) {
		return p[1:]
	}
	return p
}

func (p pair) addUp(key events.Key, gaps replay.Gaps) ComplianceRow {
	row := ComplianceRow{Namespace: key.Namespace, Policy: key.Name, Cluster: key.Cluster}
	for i, s := range p {
		if i == 0 {
			row.From = s.From
		} else {
			row.Absent += Seconds(s.From.Sub(row.To))
		}
		row.To = s.To
		unobserved := gaps.Within(s.Span).Duration()
		row.Unobserved += Seconds(unobserved)
		*s.column(&row) += Seconds(s.Duration() - unobserved)
		if s.violates() {
			row.LastViolation = s.Detail
		}
		if s.Previous != "" {
			row.Transitions++
		}
		row.Segments = append(row.Segments, s.shown())
	}
	return row
}

// column returns the one that the segment's observed time counts toward.
func (s segment) column(row *ComplianceRow) *Seconds {
	switch state := events.Compliance(s.State); {
	case s.disabled:
		return &row.Disabled
	case s.unreachable:
		return &row.Unreachable
	case state == events.Compliant:
		return &row.Compliant
	case state == events.NonCompliant:
		return &row.NonCompliant
	case state == events.Pending:
		return &row.Pending
	}
	return &row.Unknown
}

func (s segment) shown() replay.Segment {
	if s.unreachable {
		s.State, s.Detail = StateUnreachable, strings.TrimSpace("Last report: "+s.State+". "+s.Detail)
	}
	return s.Segment
}
