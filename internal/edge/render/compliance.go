package render

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

// ComplianceOrEpisodes is [EpisodeSheet] if episodes are wanted, and otherwise [ComplianceSheet].
func ComplianceOrEpisodes(r report.ComplianceReport, episodes bool) Sheet {
	if episodes {
		return EpisodeSheet(r)
	}
	return ComplianceSheet(r)
}

// ComplianceSheet lays a compliance report out.
func ComplianceSheet(r report.ComplianceReport) Sheet {
	s := Sheet{
		title: "Compliance", header: r.Header, summary: complianceSummary(r),
		legend: []look{lookCompliant, lookNonCompliant, lookPending, lookUnknown, lookUnreachable, lookDisabled, lookUnobserved},
		columns: []column{
			{"namespace", "Namespace"},
			{"policy", "Policy"},
			{"cluster", "Cluster"},
			{"", "Span"},
			{"compliantSeconds", "Compliant"},
			{"nonCompliantSeconds", "NonCompliant"},
			{"pendingSeconds", "Pending"},
			{"unknownSeconds", "Unknown"},
			{"", "Unreachable"},
			{"", "Disabled"},
			{"", "Absent"},
			{"unobservedSeconds", "Unobserved"},
			{"transitions", "Transitions"},
			{"lastViolation", "Last violation"},
			{"standards", ""},
			{"categories", ""},
			{"controls", ""},
			{"from", ""},
			{"to", ""},
			{"unreachableSeconds", ""},
			{"disabledSeconds", ""},
			{"absentSeconds", ""},
		},
	}
	for _, row := range r.Rows {
		s.rows = append(s.rows, sheetRow{bars: complianceBars(row, r.Unobserved), cells: []any{
			row.Namespace, row.Policy, row.Cluster, report.Seconds(row.Duration()), row.Compliant, row.NonCompliant, row.Pending, row.Unknown,
			row.Unreachable, row.Disabled, row.Absent, row.Unobserved, row.Transitions, row.LastViolation,
			row.Standards, row.Categories, row.Controls, row.From, row.To, row.Unreachable, row.Disabled, row.Absent,
		}})
	}
	return s
}

func complianceSummary(r report.ComplianceReport) []string {
	violated, unreachable, disabled := 0, 0, 0
	for _, row := range r.Rows {
		if wasViolated(row) {
			violated++
		}
		if row.Unreachable > 0 {
			unreachable++
		}
		if row.Disabled > 0 {
			disabled++
		}
	}
	summary := []string{fmt.Sprintf("Pairs of a policy and a cluster: %d. NonCompliant at some time: %d. Unreachable: %d. Disabled: %d.",
		len(r.Rows), violated, unreachable, disabled)}
	if names := each(r.DisabledWithoutClusters, name); len(names) > 0 {
		summary = append(summary, "Disabled before the log showed them on any cluster, so that no row has that time: "+few(names)+".")
	}
	return summary
}

func complianceBars(row report.ComplianceRow, gaps replay.Gaps) (bars []bar) {
	for _, segment := range row.Segments {
		drawn := lookUnknown
		for _, known := range []look{lookCompliant, lookNonCompliant, lookPending, lookUnreachable, lookDisabled} {
			if known.Label == segment.State {
				drawn = known
			}
		}
		if segment.Duration() > 0 || drawn == lookNonCompliant {
			bars = append(append(bars, bar{segment.Span, drawn, segment.Detail}), gapBars(gaps.Within(segment.Span))...)
		}
	}
	return bars
}

func wasViolated(row report.ComplianceRow) bool {
	return row.LastViolation != "" || slices.ContainsFunc(row.Segments, func(s replay.Segment) bool { return s.State == lookNonCompliant.Label })
}

// EpisodeSheet lays out the episodes of a compliance report that has them.
func EpisodeSheet(r report.ComplianceReport) Sheet {
	s := Sheet{
		title: "NonCompliant episodes", header: r.Header, summary: EpisodeSummary(r),
		legend: []look{lookNonCompliant, lookUnreachable, lookUnobserved},
		columns: []column{
			{"namespace", "Namespace"},
			{"policy", "Policy"},
			{"cluster", "Cluster"},
			{"from", "From"},
			{"to", "To"},
			{"durationSeconds", "Duration"},
			{"unobservedSeconds", "Unobserved"},
			{"unreachableSeconds", "Unreachable"},
			{"", "Opened"},
			{"", "Closed"},
			{"openedFact", ""},
			{"openedAt", ""},
			{"openedMarks", ""},
			{"closedFact", ""},
			{"closedState", ""},
			{"closedMarks", ""},
			{"", "Messages"},
			{"message", ""},
			{"laterMessages", ""},
			{"standards", ""},
			{"categories", ""},
			{"controls", ""},
		},
	}
	for _, row := range r.Rows {
		for _, e := range row.Episodes {
			closed := []any{"", "", ""}
			if e.Closed != nil {
				closed = []any{e.Closed.Fact, e.Closed.State, Marks(*e.Closed)}
			}
			messages := each(e.Messages, func(m report.Message) string { return m.Text })
			s.rows = append(s.rows, sheetRow{bars: episodeBars(row, e, r.Unobserved), cells: slices.Concat(
				[]any{row.Namespace, row.Policy, row.Cluster, e.From, e.To, e.Seconds, e.Unobserved, e.Unreachable, opening(e), closing(e)},
				[]any{e.Opened.Fact, e.Opened.Time, Marks(e.Opened)}, closed,
				[]any{strings.Join(messages, " Then: "), messages[0], messages[1:], row.Standards, row.Categories, row.Controls},
			)})
		}
	}
	return s
}

// ReportNotes say what a report covers and rests on.
func ReportNotes(header report.Header) []string { return Sheet{header: header}.notes() }

// EpisodeSummary gives the sums of a report that has its episodes.
func EpisodeSummary(r report.ComplianceReport) []string {
	all, open := 0, 0
	for _, row := range r.Rows {
		all += len(row.Episodes)
		if n := len(row.Episodes); n > 0 && row.Episodes[n-1].Closed == nil {
			open++
		}
	}
	return append(complianceSummary(r), fmt.Sprintf("Episodes: %d. Still open at the end: %d.", all, open))
}

// episodeBars draws the row's segments from the episode's first message on, up to the fact that closed it.
func episodeBars(row report.ComplianceRow, e report.Episode, gaps replay.Gaps) []bar {
	first, _ := slices.BinarySearchFunc(row.Segments, e.From, func(s replay.Segment, from time.Time) int { return s.From.Compare(from) })
	segments := row.Segments[first:]
	row.Segments = nil
	for _, s := range segments {
		if s.From.After(e.To) {
			break
		}
		if s.Fact >= e.Messages[0].Fact && (e.Closed == nil || s.Fact < e.Closed.Fact) {
			row.Segments = append(row.Segments, s)
		}
	}
	return complianceBars(row, gaps)
}

// Marks lists why a boundary's time may not be that of a change on the hub, and who made that.
func Marks(b report.Boundary) (marks []string) {
	if b.InGap {
		marks = append(marks, "found by a listing")
	}
	if b.Pruned {
		marks = append(marks, "or earlier, pruned")
	}
	if b.Correction {
		marks = append(marks, "a correction")
	}
	if b.Edit != nil && b.State == report.StateRemoved {
		marks = append(marks, "deleted "+b.Edit.By())
	} else if b.Edit != nil {
		marks = append(marks, b.Edit.By())
	}
	return marks
}

func opening(e report.Episode) string {
	text := fmt.Sprint("fact ", e.Opened.Fact)
	if e.Opened.Time.Before(e.From) {
		text += " at " + Time(e.Opened.Time)
	}
	return strings.Join(append([]string{text}, Marks(e.Opened)...), ", ")
}

func closing(e report.Episode) string {
	if e.Closed == nil {
		return "still open"
	}
	return strings.Join(append([]string{fmt.Sprintf("fact %d: %s", e.Closed.Fact, e.Closed.State)}, Marks(*e.Closed)...), ", ")
}
