package render

import (
	"fmt"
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
	lookUnobserved   = look{"gap", "Unobserved"}
	lookRollingOut   = look{"busy", "Rolling out"}
	lookStalled      = look{"bad", "Stalled"}
	lookAllowed      = look{"mark allowed", "Allowed"}
	lookBlocked      = look{"mark blocked", "Blocked"}
	lookInvalid      = look{"mark invalid", "Invalid or undetermined"}
)

func gapBars(gaps replay.Gaps) (bars []bar) {
	for _, gap := range gaps {
		bars = append(bars, bar{Span: gap, look: lookUnobserved})
	}
	return bars
}

// ComplianceSheet lays a compliance report out.
func ComplianceSheet(r report.ComplianceReport) Sheet {
	s := Sheet{
		title: "Compliance", header: r.Header,
		legend: []look{lookCompliant, lookNonCompliant, lookPending, lookUnknown, lookUnobserved},
		columns: []column{
			{"namespace", "Namespace"},
			{"policy", "Policy"},
			{"cluster", "Cluster"},
			{"compliantSeconds", "Compliant"},
			{"nonCompliantSeconds", "NonCompliant"},
			{"pendingSeconds", "Pending"},
			{"unknownSeconds", "Unknown"},
			{"unobservedSeconds", "Unobserved"},
			{"transitions", "Transitions"},
			{"lastViolation", "Last violation"},
			{"standards", ""},
			{"categories", ""},
			{"controls", ""},
		},
	}
	violated := 0
	for _, row := range r.Rows {
		var bars []bar
		violates := false
		for _, segment := range row.Segments {
			drawn, known := map[string]look{
				lookCompliant.Label: lookCompliant, lookNonCompliant.Label: lookNonCompliant, lookPending.Label: lookPending,
			}[segment.State]
			if !known {
				drawn = lookUnknown
			}
			if violates = violates || drawn == lookNonCompliant; segment.Duration() > 0 || drawn == lookNonCompliant {
				bars = append(append(bars, bar{segment.Span, drawn, segment.Detail}), gapBars(r.Unobserved.Within(segment.Span))...)
			}
		}
		if violates {
			violated++
		}
		s.rows = append(s.rows, sheetRow{bars: bars, cells: []any{
			row.Namespace, row.Policy, row.Cluster, row.Compliant, row.NonCompliant, row.Pending, row.Unknown, row.Unobserved,
			row.Transitions, row.LastViolation, row.Standards, row.Categories, row.Controls,
		}})
	}
	s.summary = []string{fmt.Sprintf("Pairs of a policy and a cluster: %d. NonCompliant at some time: %d.", len(r.Rows), violated)}
	return s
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
	verdicts, executed, disputed := map[events.Verdict]int{}, 0, 0
	for _, row := range r.Rows {
		v := row.Eviction
		var hub events.Verdict
		if v.Hub != nil {
			if hub = v.Hub.Verdict; v.Hub.Agrees != nil && !*v.Hub.Agrees {
				disputed++
			}
		}
		if verdicts[v.Verdict]++; row.Executed {
			executed++
		}
		mark, known := map[events.Verdict]look{events.Allowed: lookAllowed, events.Blocked: lookBlocked}[v.Verdict]
		if !known {
			mark = lookInvalid
		}
		s.rows = append(s.rows, sheetRow{
			cells: []any{row.Name, v.Placement, v.Cluster, v.DecidedAt, v.DecidedFact, v.Verdict, v.Reason, hub, row.Executed, v.Message},
			bars:  append(gapBars(r.Unobserved), bar{replay.Span{From: v.DecidedAt, To: v.DecidedAt}, mark, v.Message}),
		})
	}
	s.summary = []string{fmt.Sprintf("Requests: %d. Allowed: %d. Blocked: %d. Invalid: %d. Executed: %d. Answered otherwise by the hub: %d.",
		len(r.Rows), verdicts[events.Allowed], verdicts[events.Blocked], verdicts[events.Invalid], executed, disputed)}
	return s
}

// RolloutSheet lays a rollout report out.
func RolloutSheet(r report.RolloutReport) Sheet {
	s := Sheet{
		title: "Rollouts", header: r.Header, legend: []look{lookRollingOut, lookStalled, lookUnobserved},
		columns: []column{
			{"namespace", "Namespace"},
			{"placement", "Placement"},
			{"resourceIndex", "Index"},
			{"trigger", "Trigger"},
			{"from", "Began"},
			{"to", ""},
			{"outcome", "Outcome"},
			{"durationSeconds", "Took"},
			{"unobservedSeconds", "Unobserved"},
			{"stalls", ""},
			{"stalledSeconds", ""},
			{"stalledAt", "Stalls"},
			{"slowestClusters", "Slowest clusters"},
		},
	}
	outcomes, withStalls := map[report.Outcome]int{}, 0
	for _, row := range r.Rows {
		bars := []bar{{row.Span, lookRollingOut, string(row.Outcome)}}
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
		s.rows = append(s.rows, sheetRow{bars: append(bars, gapBars(r.Unobserved)...), cells: []any{
			row.Namespace, row.Placement, row.ResourceIndex, row.Trigger, row.From, row.To, row.Outcome, row.Seconds, row.Unobserved,
			len(stalls), stalled, stalls, slowest,
		}})
	}
	s.summary = []string{fmt.Sprintf("Rollouts: %d. Completed: %d. Unfinished: %d. Stalled at some time: %d.",
		len(r.Rows), outcomes[report.Completed], outcomes[report.Unfinished], withStalls)}
	return s
}
