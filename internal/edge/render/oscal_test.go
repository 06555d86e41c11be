package render

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/defenseunicorns/go-oscal/src/pkg/validation"
	oscal "github.com/defenseunicorns/go-oscal/src/types/oscal-1-1-3"
	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

var (
	newYear = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)
	anHour  = report.Header{Hub: "prod", Span: replay.Span{From: newYear, To: newYear.Add(time.Hour)}}
)

func againstSchema(document []byte) error {
	validator, err := validation.NewValidator(document)
	if err != nil {
		return err
	}
	return validator.Validate()
}

// assess returns the one result of a document that passes NIST's schema.
func assess(t *testing.T, r report.ComplianceReport) oscal.Result {
	t.Helper()
	r.Head.Time = r.To
	var (
		out      bytes.Buffer
		document oscal.OscalCompleteSchema
	)
	err := OSCAL(&out, r)
	if err == nil {
		err = againstSchema(out.Bytes())
	}
	if err == nil {
		err = json.Unmarshal(out.Bytes(), &document)
	}
	if err != nil {
		t.Fatalf("%v in\n%s", err, out.Bytes())
	}
	if againstSchema(bytes.Replace(out.Bytes(), []byte(`"import-ap"`), []byte(`"import"`), 1)) == nil {
		t.Fatal("the schema accepts anything")
	}
	return document.AssessmentResults.Results[0]
}

func TestAControlIsSatisfiedOnlyIfAllObservedTimeIsCompliant(t *testing.T) {
	const minute = report.Seconds(time.Minute)
	r := report.ComplianceReport{Header: anHour, Rows: []report.ComplianceRow{
		{Policy: "a", Cluster: "1", Controls: []string{"AC-1 Policy", "AC-2(1) Accounts"}, Compliant: minute, Absent: minute, Unobserved: minute},
		{Policy: "b", Cluster: "1", Controls: []string{"AC-2 (1)"}, Compliant: minute, NonCompliant: 1},
		{Policy: "c", Cluster: "1", Controls: []string{"1.2.3 Ensure that"}, Compliant: minute, Unreachable: 1},
		{Policy: "d", Cluster: "1", Controls: []string{"Audit logging"}, Unobserved: minute},
		{Policy: "e", Cluster: "1", Controls: []string{"Audit retention"}, Compliant: minute, Disabled: 1},
		{Namespace: "ns", Policy: "f.v2", Cluster: "2", Compliant: minute, Pending: 1},
	}}
	r.Unobserved = replay.Gaps{{From: newYear, To: newYear.Add(time.Minute)}}
	for i := range r.Rows {
		r.Rows[i].Span = r.Span
	}
	result := assess(t, r)
	var got []string
	for _, finding := range *result.Findings {
		got = append(got, strings.Join([]string{finding.Target.TargetId, finding.Target.Status.State, finding.Target.Status.Reason}, " "))
	}
	want := "_1.2.3 not-satisfied other, ac-1 satisfied pass, ac-2.1 not-satisfied fail, audit-logging not-satisfied other, " +
		"audit-retention not-satisfied other, policy_ns_f.v2 not-satisfied other"
	if strings.Join(got, ", ") != want {
		t.Errorf("got %s\nwant %s", strings.Join(got, ", "), want)
	}
	if remarks := (*result.Findings)[1].Target.Status.Remarks; !strings.Contains(remarks, "not observed") {
		t.Errorf("a control that was unobserved for a minute has the remarks %q", remarks)
	}
	if last := (*result.Props)[len(*result.Props)-1]; last.Name != "unobserved" || last.Value != "2030-01-01T00:00:00Z/2030-01-01T00:01:00Z" {
		t.Errorf("the last property is %+v", last)
	}
	if controls := *result.ReviewedControls.ControlSelections[0].IncludeControls; len(controls) != 5 || len(*result.Observations) != 6 {
		t.Errorf("%d observations, and the controls %v", len(*result.Observations), controls)
	}
}

func TestAnEmptyReportIsValidOSCAL(t *testing.T) {
	if result := assess(t, report.ComplianceReport{Header: anHour}); result.Findings != nil || !strings.Contains(result.Description, "cluster: 0.") {
		t.Errorf("got %+v", result)
	}
}

func TestAHubsTextStaysTextInOSCAL(t *testing.T) {
	r := hostileReport(anHour)
	r.Rows[0].Controls = append(r.Rows[0].Controls, " ", "\uFEFF", "-", "管理 1", "İ²")
	r.Rows[0].Namespace = "[a](b) *c*"
	written(t, func(w io.Writer) error { return OSCAL(w, r) })
	if title := (*assess(t, r).Observations)[0].Title; !strings.HasPrefix(title, `Policy \[a\](b) \*c\*/=SUM(1,2)\"\>\<script\>`) {
		t.Errorf("the title is %s", title)
	}
}
