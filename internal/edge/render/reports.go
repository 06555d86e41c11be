package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

var (
	lookCompliant    = look{"good", "Compliant"}
	lookNonCompliant = look{"bad", "NonCompliant"}
	lookPending      = look{"busy", "Pending"}
	lookUnknown      = look{"blank", "Unknown"}
	lookUnreachable  = look{"away", report.StateUnreachable}
	lookDisabled     = look{"off", report.StateDisabled}
	lookInGap        = look{"mark allowed", "Found completed"}
	lookUnobserved   = look{"gap", "Unobserved"}
	lookRollingOut   = look{"busy", "Rolling out"}
	lookStalled      = look{"bad", "Stalled"}
	lookAllowed      = look{"mark allowed", "Allowed"}
	lookBlocked      = look{"mark blocked", "Blocked"}
	lookInvalid      = look{"mark invalid", "Invalid or undetermined"}
)

func gapBars(gaps replay.Gaps) []bar {
	return each(gaps, func(gap replay.Span) bar { return bar{Span: gap, look: lookUnobserved} })
}

// EvictionSheet lays an eviction report out.
func EvictionSheet(r report.EvictionReport) Sheet {
	s := Sheet{
		title: "Evictions", header: r.Header, legend: []look{lookAllowed, lookBlocked, lookInvalid, lookUnobserved},
		columns: []column{
			{"name", "Eviction"},
			{"placement", "Placement"},
			{"cluster", "Cluster"},
			{"decidedAt", "Decided"},
			{"decidedFact", ""},
			{"verdict", "Verdict"},
			{"reason", "Reason"},
			{"hubVerdict", "Hub"},
			{"executed", "Executed"},
			{"message", "Detail"},
		},
	}
	authored := slices.ContainsFunc(r.Rows, func(row report.EvictionRow) bool { return row.Author != nil })
	if authored {
		s.columns = append(s.columns, column{"author", "Asked by"})
	}
	verdicts, executed, disputed := map[events.Verdict]int{}, 0, 0
	for _, row := range r.Rows {
		v, detail := row.Eviction, row.Message
		if v.Unseen != "" {
			v.Verdict, detail = events.Verdict(v.State()), v.Detail()
		}
		var hub events.Verdict
		if v.Hub != nil {
			hub = v.Hub.Verdict
			if v.Hub.Agrees != nil && !*v.Hub.Agrees {
				disputed++
			}
		}
		verdicts[v.Verdict]++
		if row.Executed {
			executed++
		}
		mark, known := map[events.Verdict]look{events.Allowed: lookAllowed, events.Blocked: lookBlocked}[v.Verdict]
		if !known {
			mark = lookInvalid
		}
		cells := []any{row.Name, v.Placement, v.Cluster, v.DecidedAt, v.DecidedFact, v.Verdict, v.Reason, hub, row.Executed, detail}
		if authored {
			cells = append(cells, row.Author.String())
		}
		s.rows = append(s.rows, sheetRow{
			cells: cells,
			bars:  append(gapBars(r.Unobserved), bar{replay.Span{From: v.DecidedAt, To: v.DecidedAt}, mark, detail}),
		})
	}
	s.summary = []string{fmt.Sprintf("Requests: %d. Allowed: %d. Blocked: %d. Invalid: %d. Executed: %d. Answered otherwise by the hub: %d.",
		len(r.Rows), verdicts[events.Allowed], verdicts[events.Blocked], verdicts[events.Invalid], executed, disputed)}
	return s
}

// RolloutSheet lays a rollout report out.
func RolloutSheet(r report.RolloutReport) Sheet {
	s := Sheet{
		title: "Rollouts", header: r.Header, legend: []look{lookRollingOut, lookStalled, lookInGap, lookUnobserved},
		columns: []column{
			{"namespace", "Namespace"},
			{"placement", "Placement"},
			{"resourceIndex", "Index"},
			{"trigger", "Trigger"},
			{"from", "Began"},
			{"to", ""},
			{"outcome", "Outcome"},
			{"durationSeconds", ""},
			{"", "Took"},
			{"unobservedSeconds", "Unobserved"},
			{"stalls", ""},
			{"stalledSeconds", ""},
			{"stalledAt", "Stalls"},
			{"slowestClusters", "Slowest clusters"},
		},
	}
	outcomes, withStalls := map[report.Outcome]int{}, 0
	for _, row := range r.Rows {
		bars, took := []bar{{row.Span, lookRollingOut, string(row.Outcome)}}, readable(row.Seconds)
		switch {
		case row.Outcome == report.CompletedInGap:
			bars, took = []bar{{replay.Span{From: row.To, To: row.To}, lookInGap, "It happened in the gap before"}}, "at most "+duration(row.Duration())
		case row.Trigger == report.TriggerPruned:
			took = "at least " + duration(row.Duration())
		}
		var (
			stalled         report.Seconds
			stalls, slowest []string
		)
		for _, stall := range row.Stalls {
			text := strings.TrimSuffix(fmt.Sprintf("%s at %s on %s", duration(stall.Duration()), stall.Stage, few(stall.Clusters)), " on ")
			stalled, stalls, bars = stalled+stall.Seconds, append(stalls, text), append(bars, bar{stall.Span, lookStalled, text})
		}
		for _, cluster := range row.Slowest {
			if cluster.Seconds > 0 {
				slowest = append(slowest, fmt.Sprintf("%s (%s)", cluster.Cluster, readable(cluster.Seconds)))
			}
		}
		outcomes[row.Outcome]++
		withStalls += min(len(stalls), 1)
		s.rows = append(s.rows, sheetRow{bars: append(gapBars(r.Unobserved), bars...), cells: []any{
			row.Namespace, row.Placement, row.ResourceIndex, row.Trigger, row.From, row.To, row.Outcome, row.Seconds, took, row.Unobserved,
			len(stalls), stalled, stalls, slowest,
		}})
	}
	s.summary = []string{fmt.Sprintf("Rollouts: %d. Completed: %d. Unfinished: %d. Stalled at some time: %d.",
		len(r.Rows), outcomes[report.Completed], outcomes[report.Unfinished], withStalls)}
	if inGap := outcomes[report.CompletedInGap]; inGap > 0 {
		s.summary = append(s.summary, fmt.Sprintf("Begun and completed while the hub was not observed: %d. How those went is not known.", inGap))
	}
	return s
}
