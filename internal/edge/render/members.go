package render

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/core/product"
	"github.com/fleetfold/fleetfold/internal/members"
)

// Members writes a row for each cluster. With detail, it adds each one's registrations and problems.
func Members(w io.Writer, list []members.Member, detail bool) error {
	p := newPage(w)
	p.members(list, detail)
	return p.Flush()
}

func (p *page) members(list []members.Member, detail bool) {
	table(p, list, []string{"CLUSTER", "HEALTH", "HEARTBEAT", "CARRIES", "LABELS", "TAINTS", "WHAT IS WRONG"}, func(m members.Member) []any {
		var last, why string
		var labels, taints []string
		for _, r := range m.Registrations {
			last, labels, taints = cmp.Or(last, heartbeat(r)), append(labels, r.LabelList()...), append(taints, r.Taints...)
			if r.Health == m.Health {
				why = cmp.Or(why, r.Why)
			}
		}
		problems := fold.ListSome(each(m.Problems, members.Problem.String), 3)
		return []any{m.Name, m.Health, last, m.Load(), fold.ListSome(distinct(labels), 3), fold.ListSome(distinct(taints), 3), sentences(why, problems)}
	})
	for _, m := range when(detail, list) {
		table(p, m.Registrations, []string{"KNOWN AS", "HEALTH", "HEARTBEAT", "LABELS", "TAINTS", "DETAIL"}, func(r members.Registration) []any {
			return []any{r.Kind, r.Health, heartbeat(r), strings.Join(r.LabelList(), ", "), strings.Join(r.Taints, ", "), r.Why}
		})
		table(p, m.Problems, []string{"PROBLEM", "DETAIL"}, func(problem members.Problem) []any { return []any{problem, problem.Detail} })
	}
}

func distinct(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }

// heartbeat allows for the later ones of a cluster that has not lapsed, which add no fact.
func heartbeat(r members.Registration) string {
	if r.LastHeartbeat.IsZero() || r.Health == product.Lapsed {
		return Time(r.LastHeartbeat)
	}
	return Time(r.LastHeartbeat) + " or later"
}

// MemberHistory writes a row for each event.
func MemberHistory(w io.Writer, history []members.Event) error {
	p := newPage(w)
	p.memberHistory(history)
	return p.Flush()
}

func (p *page) memberHistory(history []members.Event) {
	table(p, history, memberEventHeader, memberEventRow)
}

var memberEventHeader = []string{"TIME", "FACT", "EVENT", "AS", "DETAIL"}

func memberEventRow(e members.Event) []any {
	return []any{Time(e.Time), e.Fact, e.What, e.Kind.Name(), e.Sentences()}
}

// MemberExplanation writes a cluster's, with its history before the last line.
func MemberExplanation(w io.Writer, e members.Explanation) error {
	p := newPage(w)
	p.explanation(e.Explanation, func() { p.memberHistory(e.History) })
	return p.Flush()
}
