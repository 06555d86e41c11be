package web

import (
	"context"
	"maps"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay/report"
)

const unobserved = "Unobserved"

// times are the observed time in each state, and the unobserved time.
type times map[string]report.Seconds

func (t times) trimmed() times {
	maps.DeleteFunc(t, func(_ string, seconds report.Seconds) bool { return seconds == 0 })
	return t
}

// times counts as a report does.
func (t *track) times() times {
	all := times{}
	for _, h := range t.held {
		inGaps := t.gaps.Within(h.Span).Duration()
		all[unobserved] += report.Seconds(inGaps)
		all[h.shown(true)] += report.Seconds(h.Duration() - inGaps)
	}
	return all.trimmed()
}

func timesOf(row report.ComplianceRow) times {
	return times{
		string(events.Compliant): row.Compliant, string(events.NonCompliant): row.NonCompliant, string(events.Pending): row.Pending,
		events.Compliance("").State(): row.Unknown, query.Unreachable: row.Unreachable, report.StateDisabled: row.Disabled,
		"Absent": row.Absent, unobserved: row.Unobserved,
	}.trimmed()
}

// takeReportedTimes gives the rows of policies the very times of the compliance report, which knows more than their tracks.
func takeReportedTimes(ctx context.Context, r *request, rows []row) error {
	options, byKey := report.ComplianceOptions{Options: report.Options{From: r.indexed(r.from), To: r.indexed(r.to)}}, map[events.Key]*row{}
	for i, row := range rows {
		if row.Entity == events.EntityPolicyCluster {
			options.Clusters, byKey[row.Key] = append(options.Clusters, row.Cluster), &rows[i]
		}
	}
	if len(byKey) == 0 {
		return nil
	}
	if r.of == events.EntityPolicy {
		options.Policy = events.NamespacedName{Namespace: r.query.Namespace, Name: r.query.Name}
	}
	result, err := report.Compliance(ctx, r.log, options)
	for _, pair := range result.Rows {
		if row := byKey[events.Key{Entity: events.EntityPolicyCluster, Namespace: pair.Namespace, Name: pair.Policy, Cluster: pair.Cluster}]; row != nil {
			row.Times = timesOf(pair)
		}
	}
	return err
}
