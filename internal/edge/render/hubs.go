package render

import (
	"io"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/hubs"
	"github.com/fleetfold/fleetfold/internal/members"
)

// OfHub is one of a list in which several hubs' items are mixed.
type OfHub[T any] struct {
	Hub  string
	Item T
}

var coverageHeader = []string{"HUB", "COVERAGE", "FACT", "OBSERVED UNTIL", "WHY"}

func coverageRow(c hubs.Coverage) []any {
	var fact any = ""
	if c.Fact > 0 {
		fact = c.Fact
	}
	return []any{c.Hub, c.State, fact, Time(c.ObservedUntil), c.Reason}
}

// Coverage writes a row for each hub, and then their notes.
func Coverage(w io.Writer, all []hubs.Coverage) error {
	p := newPage(w)
	p.hubs(all)
	return p.Flush()
}

func (p *page) hubs(all []hubs.Coverage) {
	table(p, all, coverageHeader, coverageRow)
	for _, c := range all {
		p.section("Hub "+c.Hub, c.Notes)
	}
}

// CoverageLine says in a sentence what a row of [Coverage] does.
func CoverageLine(c hubs.Coverage) string {
	line := "Hub " + c.Hub + " is " + string(c.State)
	if c.State == hubs.Stale && !c.ObservedUntil.IsZero() {
		line += ", and was observed until " + Time(c.ObservedUntil)
	}
	if c.Reason != "" {
		line += ": " + c.Reason
	}
	return line + "."
}

// withHubColumn begins a header with that column. An eviction's column of the same name gets a longer one.
func withHubColumn(header []string) []string {
	if i := slices.Index(header, "HUB"); i >= 0 {
		header = slices.Concat(header[:i], []string{"HUB'S VERDICT"}, header[i+1:])
	}
	return append([]string{"HUB"}, header...)
}

// A merger collects the tables that are written for several hubs, and joins those with the same header.
type merger struct {
	tables []*mergedTable
	// hub fills the first column. seen counts its tables by header, so that no two of its own are joined.
	hub  string
	seen map[string]int
}

type mergedTable struct {
	key    tableKey
	header []string
	rows   [][]any
}

type tableKey struct {
	header string
	nth    int
}

func (m *merger) add(header []string, rows [][]any) {
	key := tableKey{header: strings.Join(header, "\t")}
	key.nth = m.seen[key.header]
	m.seen[key.header]++
	i := slices.IndexFunc(m.tables, func(t *mergedTable) bool { return t.key == key })
	if i < 0 {
		i, m.tables = len(m.tables), append(m.tables, &mergedTable{key: key, header: withHubColumn(header)})
	}
	for _, row := range rows {
		m.tables[i].rows = append(m.tables[i].rows, append([]any{m.hub}, row...))
	}
}

// merged has write make its tables for each hub that has answered, and gives them a hub column. That marks a
// stale hub, since a row is often read, or filtered out, without the coverage above it.
func merged[T any](p *page, answer hubs.Answer[T], write func(T)) {
	m := &merger{}
	p.merger = m
	for _, part := range answer.Hubs {
		m.hub, m.seen = part.Hub, map[string]int{}
		if part.State == hubs.Stale {
			m.hub += " (stale)"
		}
		if part.Answer != nil {
			write(*part.Answer)
		}
	}
	p.merger = nil
	for _, t := range m.tables {
		p.next()
		p.lineUp(t.header, t.rows)
	}
}

// ResultOfHubs writes the coverage, and then the tables of [Result] for all hubs together.
func ResultOfHubs(w io.Writer, answer hubs.Answer[events.Result], detail bool) error {
	p := newPage(w)
	p.hubs(answer.Coverage())
	for _, section := range p.resultSections(detail) {
		merged(p, answer, section)
	}
	for _, part := range answer.Hubs {
		if part.Answer != nil && len(part.Answer.Unseen) > 0 {
			p.paragraph("Hub " + part.Hub + ": " + unseen(part.Answer.Unseen))
		}
	}
	return p.Flush()
}

// MembersOfHubs writes the coverage, and then the tables of [Members] for all hubs together.
func MembersOfHubs(w io.Writer, answer hubs.Answer[[]members.Member], detail bool) error {
	p := newPage(w)
	p.hubs(answer.Coverage())
	merged(p, answer, func(list []members.Member) { p.members(list, detail) })
	return p.Flush()
}

// MemberHistoryOfHubs is [MemberHistory] with a hub column.
func MemberHistoryOfHubs(w io.Writer, history []OfHub[members.Event]) error {
	p := newPage(w)
	table(p, history, withHubColumn(memberEventHeader), func(e OfHub[members.Event]) []any {
		return append([]any{e.Hub}, memberEventRow(e.Item)...)
	})
	return p.Flush()
}

// A HubsFeed is a [Feed] for each hub. They share a header, and their lines begin with a hub column.
type HubsFeed struct {
	W           io.Writer
	transitions bool
	feeds       map[string]*Feed
	// width is that of the longest name so far.
	width   int
	started bool
}

// NewHubsFeed returns one whose hub column fits some names. A longer one widens it from then on.
func NewHubsFeed(w io.Writer, names []string, transitions bool) *HubsFeed {
	f := &HubsFeed{W: w, transitions: transitions, feeds: map[string]*Feed{}, width: len("HUB")}
	for _, name := range names {
		f.Of(name)
	}
	return f
}

// Of returns a hub's feed.
func (f *HubsFeed) Of(hub string) *Feed {
	if f.feeds[hub] == nil {
		f.feeds[hub], f.width = &Feed{W: f.W, Transitions: f.transitions, Hub: hub, shared: f}, max(f.width, len(hub))
	}
	return f.feeds[hub]
}
