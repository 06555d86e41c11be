package render

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	oscal "github.com/defenseunicorns/go-oscal/src/types/oscal-1-1-3"
	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/replay/report"
)

const (
	oscalVersion = "1.1.3"
	// oscalNamespace sets fleetfold's properties apart from NIST's.
	oscalNamespace = "https://github.com/fleetfold/fleetfold/ns/oscal"
)

// OSCAL writes a compliance report as Assessment Results: an observation for each row, and a finding
// for each control. The same report gives the same bytes.
func OSCAL(w io.Writer, r report.ComplianceReport) error {
	content, err := events.Marshal(r)
	if err != nil {
		return err
	}
	a := assessment{r, uuid.NewSHA1(uuid.NewSHA1(uuid.NameSpaceURL, []byte(oscalNamespace)), content)}
	plan := oscal.Resource{
		UUID: a.uuidOf("plan"), Title: "Assessment plan",
		Description: "There is no separate plan. Each cluster evaluates the hub's policies, and fleetfold records what it reports to the hub.",
	}
	return JSON(w, oscal.OscalCompleteSchema{AssessmentResults: &oscal.AssessmentResults{
		UUID: a.document.String(),
		Metadata: oscal.Metadata{
			Title: markdown("Compliance on hub " + r.Hub), LastModified: r.Head.Time.UTC(), Version: fmt.Sprint(r.Head.Sequence), OscalVersion: oscalVersion,
		},
		ImportAp: oscal.ImportAp{Href: "#" + plan.UUID}, Results: []oscal.Result{a.result()},
		BackMatter: &oscal.BackMatter{Resources: &[]oscal.Resource{plan}},
	}})
}

type assessment struct {
	report.ComplianceReport
	document uuid.UUID
}

func (a assessment) uuidOf(names ...string) string {
	return uuid.NewSHA1(a.document, fmt.Appendf(nil, "%q", names)).String()
}

func (a assessment) rowUUID(row report.ComplianceRow) string {
	return a.uuidOf("observation", row.Namespace, row.Policy, row.Cluster)
}

func (a assessment) result() oscal.Result {
	var p properties
	p.add("hub", a.Hub)
	p.add("log", fmt.Sprint(a.Head.Log))
	p.add("head-fact", fmt.Sprint(a.Head.Sequence))
	p.add("head-hash", fmt.Sprint(a.Head.Hash))
	p.add("decided-through", fmt.Sprint(a.DecidedThrough))
	p.addSeconds("unobserved", report.Seconds(a.Unobserved.Duration()))
	p.add("unobserved", each(a.Unobserved, interval)...)

	clusters, controls := map[string]bool{}, map[string][]report.ComplianceRow{}
	for _, row := range a.Rows {
		clusters[row.Cluster] = true
		for _, id := range targetsOf(row) {
			controls[id] = append(controls[id], row)
		}
	}
	var (
		findings []oscal.Finding
		reviewed []oscal.AssessedControlsSelectControlById
	)
	for _, id := range slices.Sorted(maps.Keys(controls)) {
		findings = append(findings, a.finding(id, controls[id]))
		if !strings.HasPrefix(id, policyTarget) {
			reviewed = append(reviewed, oscal.AssessedControlsSelectControlById{ControlId: id})
		}
	}
	result := oscal.Result{
		UUID: a.uuidOf("result"), Title: markdown("Compliance on hub " + a.Hub), Start: a.From.UTC(), End: new(a.To.UTC()), Props: optional(p),
		Description:  markdown(strings.Join(ComplianceSheet(a.ComplianceReport).notes(), " ")),
		Observations: optional(each(a.Rows, a.observation)), Findings: optional(findings),
		ReviewedControls: oscal.ReviewedControls{ControlSelections: []oscal.AssessedControls{
			{Description: "The controls that the policies' annotations name.", IncludeControls: optional(reviewed)},
		}},
	}
	if len(clusters) > 0 {
		result.LocalDefinitions = &oscal.LocalDefinitions{InventoryItems: new(each(slices.Sorted(maps.Keys(clusters)), a.inventoryItem))}
	}
	return result
}

func (a assessment) inventoryItem(cluster string) oscal.InventoryItem {
	var p properties
	p.add("cluster", cluster)
	return oscal.InventoryItem{UUID: a.uuidOf("cluster", cluster), Description: markdown("Cluster " + cluster), Props: optional(p)}
}

func (a assessment) observation(row report.ComplianceRow) oscal.Observation {
	var p properties
	p.add("namespace", row.Namespace)
	p.add("policy", row.Policy)
	p.add("cluster", row.Cluster)
	p.add("span", interval(row.Span))
	for _, t := range timesOf(row) {
		p.addSeconds(t.name, t.seconds)
	}
	p.add("transitions", fmt.Sprint(row.Transitions))
	p.add("last-violation", row.LastViolation)
	p.add("standard", row.Standards...)
	p.add("category", row.Categories...)
	p.add("control", row.Controls...)
	title := markdown(fmt.Sprintf("Policy %s/%s on cluster %s", row.Namespace, row.Policy, row.Cluster))
	return oscal.Observation{
		UUID: a.rowUUID(row), Title: title, Description: title + ": " + timesInWords(row), Methods: []string{"TEST"}, Collected: row.To.UTC(),
		Props: optional(p), Subjects: &[]oscal.SubjectReference{{Type: "inventory-item", SubjectUuid: a.uuidOf("cluster", row.Cluster)}},
		RelevantEvidence: optional(each(row.Episodes, episodeEvidence)),
	}
}

func episodeEvidence(e report.Episode) oscal.RelevantEvidence {
	var p properties
	p.add("span", interval(e.Span))
	p.addSeconds("unobserved", e.Unobserved)
	p.addSeconds("unreachable", e.Unreachable)
	p.add("opened-fact", fmt.Sprint(e.Opened.Fact))
	if e.Closed != nil {
		p.add("closed-fact", fmt.Sprint(e.Closed.Fact))
	}
	p.add("message", each(e.Messages, func(m report.Message) string { return m.Text })...)
	return oscal.RelevantEvidence{
		Description: markdown(fmt.Sprintf("NonCompliant for %s. Opened: %s. Closed: %s.", duration(e.Duration()), opening(e), closing(e))),
		Props:       optional(p),
	}
}

// finding judges a control by all the rows that name it.
func (a assessment) finding(id string, rows []report.ComplianceRow) oscal.Finding {
	var (
		violated, unconfirmed, unobserved int
		names, standards                  []string
	)
	for _, row := range rows {
		switch {
		case row.NonCompliant > 0 || wasViolated(row):
			violated++
		case row.Compliant == 0 || row.Pending+row.Unknown+row.Unreachable+row.Disabled > 0:
			unconfirmed++
		}
		if row.Unobserved > 0 {
			unobserved++
		}
		standards = append(standards, row.Standards...)
		names = append(names, slices.DeleteFunc(slices.Clone(row.Controls), func(control string) bool { return controlID(control) != id })...)
	}
	status := oscal.ObjectiveStatus{State: "satisfied", Reason: "pass"}
	switch {
	case violated > 0:
		status = oscal.ObjectiveStatus{State: "not-satisfied", Reason: "fail"}
	case unconfirmed > 0:
		status = oscal.ObjectiveStatus{State: "not-satisfied", Reason: "other"}
	}
	if unobserved > 0 {
		status.Remarks = "This says nothing about the time in which the hub was not observed."
	}
	names = distinct(names)
	var p properties
	p.add("control", names...)
	p.add("standard", distinct(standards)...)
	p.addSeconds("unobserved", slices.MaxFunc(rows, func(a, b report.ComplianceRow) int { return cmp.Compare(a.Unobserved, b.Unobserved) }).Unobserved)
	return oscal.Finding{
		UUID: a.uuidOf("finding", id), Props: optional(p), Target: oscal.FindingTarget{Type: "objective-id", TargetId: id, Status: status},
		Title: markdown(cmp.Or(strings.Join(names, ", "), fmt.Sprintf("Policy %s/%s, which names no control", rows[0].Namespace, rows[0].Policy))),
		Description: fmt.Sprintf("Pairs of a policy and a cluster: %d. NonCompliant at some time: %d. Others not shown to be Compliant throughout: %d. "+
			"Unobserved at some time: %d.", len(rows), violated, unconfirmed, unobserved),
		RelatedObservations: new(each(rows, func(row report.ComplianceRow) oscal.RelatedObservation {
			return oscal.RelatedObservation{ObservationUuid: a.rowUUID(row)}
		})),
	}
}

type namedTime struct {
	name    string
	seconds report.Seconds
}

func timesOf(row report.ComplianceRow) []namedTime {
	return []namedTime{
		{"compliant", row.Compliant},
		{"noncompliant", row.NonCompliant},
		{"pending", row.Pending},
		{"unknown", row.Unknown},
		{"unreachable", row.Unreachable},
		{"disabled", row.Disabled},
		{"absent", row.Absent},
		{"unobserved", row.Unobserved},
	}
}

func timesInWords(row report.ComplianceRow) string {
	spent := slices.DeleteFunc(timesOf(row), func(t namedTime) bool { return t.seconds == 0 })
	words := each(spent, func(t namedTime) string { return t.name + " for " + duration(time.Duration(t.seconds)) })
	return cmp.Or(strings.Join(words, ", "), "seen for a moment only") + "."
}
