package render

import (
	"fmt"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/findings"
)

func (p *page) placements(heading string, placements []events.PlacementResult, detail bool) {
	table(p, placements, []string{heading, "STATE", "DONE", "INDEX", "SINCE", "DETAIL"}, placementRow)
	for _, r := range when(detail, placements) {
		cluster := clusterOf(r.NamespacedName, len(placements))
		table(p, r.PlacementStatuses, []string{cluster, "STATE", "STAGE", "REASON", "SINCE", "DETAIL"}, func(entry events.PlacementClusterResult) []any {
			last := entry.Conditions[len(entry.Conditions)-1]
			return []any{entry.ClusterName, entry.Phase, last.Type, last.Reason, since(entry.Onset), entry.Detail()}
		})
		var rows [][]any
		for _, entry := range r.PlacementStatuses {
			for _, f := range findings.Of(&entry.PlacementCluster) {
				rows = append(rows, []any{entry.ClusterName, f.Kind + " " + events.QualifiedName(f.Namespace, f.Name), f.Reason, f.Detail})
			}
		}
		table(p, rows, []string{cluster, "RESOURCE", "REASON", "DETAIL"}, func(row []any) []any { return row })
	}
}

// placementRow names the clusters that need a look, and quotes the first error.
func placementRow(r events.PlacementResult) []any {
	var (
		done                                  int
		failing, unreachable, drifted, diffed []string
		firstError                            string
	)
	for _, entry := range r.PlacementStatuses {
		if entry.Phase == events.PhaseAvailable || entry.Phase == events.PhaseDiffReported {
			done++
		}
		if entry.Phase == events.PhaseFailing && failing == nil {
			firstError = "On " + entry.ClusterName + ": " + entry.Detail()
		}
		failing = appendIf(entry.Phase == events.PhaseFailing, failing, entry.ClusterName)
		unreachable = appendIf(entry.Unreachable, unreachable, entry.ClusterName)
		drifted = appendIf(len(entry.DriftedPlacements) > 0, drifted, entry.ClusterName)
		diffed = appendIf(len(entry.DiffedPlacements) > 0, diffed, entry.ClusterName)
	}
	// The clusters are named in place of their number.
	r.UnreachableClusters = 0
	summary, progress := r.Detail(), fmt.Sprintf("%d/%d", done, max(len(r.PlacementStatuses), r.WantedClusters))
	switch {
	case r.Phase == events.PhaseUnknown || r.Phase == events.PhaseScheduling:
		progress = ""
	case r.Phase == events.PhaseFailing && len(failing) == 1:
		summary = ""
	case r.Phase == events.PhaseFailing && len(failing) > 1:
		summary = onClusters("Failing", failing)
	}
	text := sentences(onClusters("The heartbeat has lapsed", unreachable), summary, onClusters("Drifts", drifted), onClusters("Diffs", diffed), firstError)
	return []any{name(r.NamespacedName), r.Phase, progress, r.ObservedResourceIndex, since(r.Onset), text}
}

func appendIf(wanted bool, names []string, name string) []string {
	if wanted {
		return append(names, name)
	}
	return names
}
