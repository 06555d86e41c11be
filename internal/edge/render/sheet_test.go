package render

import (
	"bytes"
	"encoding/csv"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/explain"
	"github.com/fleetfold/fleetfold/replay/report"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

const hostile = "=SUM(1,2)\"><script>alert(1)</script>\x1b[2J\u009b\u202e\r\n"

func written(t *testing.T, write func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := write(&out); err != nil {
		t.Fatal(err)
	}
	if text := out.String(); strings.ContainsAny(text, "\x1b\u009b\u202e\r") || !strings.Contains(text, "SUM(1,2)") {
		t.Errorf("the text is lost, or its control characters are not:\n%q", text)
	}
	return out.String()
}

func hostileReport(header report.Header) report.ComplianceReport {
	return report.ComplianceReport{Header: header, DisabledWithoutClusters: []events.NamespacedName{{Name: hostile}}, Rows: []report.ComplianceRow{{
		Span: header.Span, Policy: hostile, Cluster: hostile, LastViolation: hostile, Controls: []string{hostile},
		Segments: []replay.Segment{{Span: header.Span, State: hostile, Detail: hostile}},
		Episodes: []report.Episode{{Span: header.Span, Messages: []report.Message{{Text: hostile}, {Text: hostile}}}},
	}}}
}

func TestAHubsTextStaysTextInEveryReport(t *testing.T) {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	span := replay.Span{From: start, To: start.Add(time.Hour)}
	header := report.Header{Span: span}
	for _, sheet := range []Sheet{
		ComplianceSheet(hostileReport(header)), EpisodeSheet(hostileReport(header)),
		EvictionSheet(report.EvictionReport{Header: header, Rows: []report.EvictionRow{
			{Verdict: replay.Verdict{Name: hostile, Eviction: events.Eviction{Cluster: hostile, Message: hostile, DecidedAt: start}}},
		}}),
		RolloutSheet(report.RolloutReport{Header: header, Rows: []report.Rollout{{
			Placement: hostile, ResourceIndex: hostile, Span: span,
			Stalls: []report.Stall{{Span: span, Clusters: []string{hostile}}}, Slowest: []report.ClusterTime{{Cluster: hostile, Seconds: 1}},
		}}}),
	} {
		sheet.Provenance = true
		written(t, sheet.Table)
		if page := written(t, sheet.HTML); strings.Contains(page, "<script") || strings.Contains(page, "ZgotmplZ") {
			t.Errorf("%s: the page holds a script, or a value that its template refused:\n%s", sheet.title, page)
		}
		records, err := csv.NewReader(strings.NewReader(written(t, sheet.CSV))).ReadAll()
		if err != nil || len(records) != 2 {
			t.Fatalf("%s: %d records, %v", sheet.title, len(records), err)
		}
		for _, cell := range records[1] {
			if strings.HasPrefix(cell, "=") {
				t.Errorf("%s: a spreadsheet would run %q", sheet.title, cell)
			}
		}
	}
}

func TestTheCSVKeepsItsReleasedColumnsInPlace(t *testing.T) {
	start := time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	const second = report.Seconds(time.Second)
	span := replay.Span{From: start, To: start.Add(36 * time.Second)}
	for want, sheet := range map[string]Sheet{
		"namespace,policy,cluster,compliantSeconds,nonCompliantSeconds,pendingSeconds,unknownSeconds,unobservedSeconds,transitions," +
			"lastViolation,standards,categories,controls,from,to,unreachableSeconds,disabledSeconds,absentSeconds\n" +
			",p,,1,2,3,4,5,0,,,,,2030-01-01T00:00:00Z,2030-01-01T00:00:36Z,6,7,8\n": ComplianceSheet(report.ComplianceReport{Rows: []report.ComplianceRow{{
			Policy: "p", Span: span, Compliant: second, NonCompliant: 2 * second, Pending: 3 * second, Unknown: 4 * second,
			Unobserved: 5 * second, Unreachable: 6 * second, Disabled: 7 * second, Absent: 8 * second,
		}}}),
		"namespace,placement,resourceIndex,trigger,from,to,outcome,durationSeconds,unobservedSeconds,stalls,stalledSeconds,stalledAt,slowestClusters\n" +
			",p,,,2030-01-01T00:00:00Z,2030-01-01T00:00:36Z,CompletedInGap,36,35,0,0,,\n": RolloutSheet(report.RolloutReport{Rows: []report.Rollout{{
			Placement: "p", Span: span, Outcome: report.CompletedInGap, Seconds: 36 * second, Unobserved: 35 * second,
		}}}),
	} {
		var got strings.Builder
		if err := sheet.CSV(&got); err != nil || got.String() != want {
			t.Errorf("got %v and\n%swant\n%s", err, got.String(), want)
		}
	}
}

func TestAHubsTextStaysTextInEveryAnswer(t *testing.T) {
	written(t, func(w io.Writer) error {
		return Explanations(w, []explain.Explanation{{Summary: hostile, Reasoning: []string{hostile}, Decision: &explain.Decision{Cause: hostile}}})
	})
	written(t, func(w io.Writer) error {
		return Drain(w, whatif.DrainPreview{Clusters: []string{hostile}, Evictions: []whatif.Eviction{{Placement: hostile}}})
	})
	written(t, func(w io.Writer) error {
		change := events.NewChange(events.Key{Name: hostile}, nil, &events.PolicyCluster{Message: hostile})
		return Diff(w, replay.Diff{Changes: []replay.Difference{{Projection: events.ProjectionCompliance, Change: change}}})
	})
}

func TestInert(t *testing.T) {
	for text, want := range map[string]string{
		"": "", "a-b=c": "a-b=c", "=1": "'=1", "+1": "'+1", "-1": "'-1", "@x": "'@x", "  =1": "'  =1", "＝1": "'＝1",
		"\t=1": `\t=1`, "a; b": "a; b", "a;=1": "a;'=1",
	} {
		if got := inert(text); got != want {
			t.Errorf("%q became %q, not %q", text, got, want)
		}
	}
}
