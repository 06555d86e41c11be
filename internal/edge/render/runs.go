package render

import (
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

func (p *page) runs(runs []events.RunResult, detail bool) {
	table(p, runs, []string{"RUN", "PLACEMENT", "INDEX", "STATE", "STAGE", "DONE", "SINCE", "DETAIL"}, func(r events.RunResult) []any {
		done, all, stage, progress := 0, 0, "", ""
		for i, s := range r.Stages {
			done, all = done+s.Succeeded, all+s.Clusters
			progress = fmt.Sprintf("%d/%d", done, all)
			if s.Name == r.Stage {
				stage = fmt.Sprintf("%s (%d of %d)", s.Name, i+1, len(r.Stages))
			}
		}
		return []any{name(r.NamespacedName), r.Placement, r.ResourceIndex, r.Phase, stage, progress, Time(r.Since), r.Detail()}
	})
	for _, r := range when(detail, runs) {
		stage := "STAGE"
		if len(runs) > 1 {
			stage += " OF " + Text(name(r.NamespacedName))
		}
		table(p, r.Stages, []string{stage, "STATE", "DONE", "START", "END", "DETAIL"}, func(s events.RunStage) []any {
			parts := []string{some("Failed", s.Failed, s.FailedClusters), some("Updating", s.Updating, s.UpdatingClusters)}
			for _, gate := range s.Gates {
				passed := ""
				if gate.Passed {
					passed = " (passed)"
				}
				parts = append(parts, fmt.Sprintf("%s: %s%s.", gate.Side, gate, passed))
			}
			return []any{s.Name, s.Phase, fmt.Sprintf("%d/%d", s.Succeeded, s.Clusters), Time(s.Start), Time(s.End), sentences(parts...)}
		})
	}
}

// some says that something is so on a number of clusters, of which the first are named.
func some(what string, count int, names []string) string {
	if count > len(names) {
		return fmt.Sprintf("%s on %s and %d more.", what, strings.Join(names, ", "), count-len(names))
	}
	return onClusters(what, names)
}

func (p *page) approvals(approvals []events.ApprovalResult) {
	table(p, approvals, []string{"APPROVAL", "STATE", "REQUESTED", "DETAIL"}, func(r events.ApprovalResult) []any {
		return []any{name(r.NamespacedName), r.Phase, Time(r.Requested), r.Detail()}
	})
}
