package render

import (
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/fleetfold/fleetfold/events"
)

// Result writes a table for each list of the result document that is not empty. With detail, it
// adds each entry's clusters, resources or evidence. It reports whether there was anything to write.
func Result(w io.Writer, result events.Result, detail bool) (bool, error) {
	p := &page{w: w}
	p.stale(result.Stale)
	p.warnings(result.Warnings)
	p.placements(result.Placements, detail)
	p.policies(result.Policies, detail)
	p.evictions(result.Evictions, detail)
	p.clusterSelections(result.ClusterSelections, detail)
	p.resourceSelections(result.ResourceSelections, detail)
	table(p, result.Malformed, []string{"MALFORMED", "ERROR"}, func(m events.MalformedResult) []any { return []any{m.Ref, m.Error} })
	return p.started, p.err
}

// A page is a series of tables with blank lines between them.
type page struct {
	w       io.Writer
	started bool
	err     error
}

func table[T any](p *page, rows []T, header []string, cells func(T) []any) {
	if len(rows) == 0 || p.err != nil {
		return
	}
	if p.started {
		fmt.Fprintln(p.w)
	}
	t := NewTable(p.w, header...)
	for _, row := range rows {
		t.Row(cells(row)...)
	}
	p.started, p.err = true, t.Flush()
}

func name(n events.NamespacedName) string { return events.QualifiedName(n.Namespace, n.Name) }

func (p *page) stale(stale []events.StaleResult) {
	table(p, stale, []string{"OUT OF DATE", "SINCE", "WHY"}, func(s events.StaleResult) []any {
		return []any{s.Projection, Time(s.Since), s.Detail()}
	})
}

func (p *page) warnings(warnings []events.WarningResult) {
	table(p, warnings, []string{"WARNING", "ABOUT", "SINCE", "DETAIL"}, func(w events.WarningResult) []any {
		return []any{w.Type, string(w.About) + " " + name(w.NamespacedName), Time(w.Since), w.Message}
	})
}

func lastCondition(conditions []events.Condition) events.Condition {
	if len(conditions) == 0 {
		return events.Condition{}
	}
	return conditions[len(conditions)-1]
}

func (p *page) placements(placements []events.PlacementResult, detail bool) {
	table(p, placements, []string{"PLACEMENT", "STATE", "DONE", "INDEX", "SINCE", "DETAIL"}, func(r events.PlacementResult) []any {
		done, failing := 0, []string{}
		for _, entry := range r.PlacementStatuses {
			switch entry.Phase {
			case events.PhaseAvailable, events.PhaseDiffReported:
				done++
			case events.PhaseFailing:
				failing = append(failing, entry.ClusterName)
			}
		}
		text := r.Detail()
		if len(failing) > 0 {
			text += " See " + few(failing) + "."
		}
		return []any{
			name(r.NamespacedName), r.Phase, fmt.Sprintf("%d/%d", done, len(r.PlacementStatuses)), r.ObservedResourceIndex,
			Time(lastCondition(r.Conditions).LastTransitionTime), text,
		}
	})
	for _, r := range when(detail, placements) {
		header := []string{clusterOf(r.NamespacedName, len(placements)), "STATE", "STAGE", "REASON", "SINCE", "DETAIL"}
		table(p, r.PlacementStatuses, header, func(entry events.PlacementClusterResult) []any {
			last := lastCondition(entry.Conditions)
			return []any{entry.ClusterName, entry.Phase, last.Type, last.Reason, Time(last.LastTransitionTime), last.Message}
		})
	}
}

func (p *page) policies(policies []events.PolicyResult, detail bool) {
	table(p, policies, []string{"POLICY", "STATE", "COMPLIANT", "DETAIL"}, func(r events.PolicyResult) []any {
		byState := map[string][]string{}
		for _, entry := range r.Status {
			byState[entry.State()] = append(byState[entry.State()], entry.ClusterName)
		}
		text := r.Detail()
		if clusters := byState[r.State()]; r.Compliant != events.Compliant && len(clusters) > 0 {
			text = r.State() + " on " + few(clusters) + "."
		}
		return []any{name(r.NamespacedName), r.State(), fmt.Sprintf("%d/%d", len(byState[string(events.Compliant)]), len(r.Status)), text}
	})
	for _, r := range when(detail, policies) {
		table(p, r.Status, []string{clusterOf(r.NamespacedName, len(policies)), "STATE", "DETAIL"}, func(entry events.PolicyClusterResult) []any {
			return []any{entry.ClusterName, entry.State(), entry.Message}
		})
	}
}

func (p *page) evictions(evictions []events.EvictionResult, detail bool) {
	table(p, evictions, []string{"EVICTION", "PLACEMENT", "CLUSTER", "VERDICT", "REASON", "HUB", "DETAIL"}, func(r events.EvictionResult) []any {
		hub := ""
		if r.Hub != nil {
			hub = string(r.Hub.Verdict)
			if r.Hub.Agrees != nil && !*r.Hub.Agrees {
				hub += " (disagrees)"
			}
		}
		return []any{r.Name, r.Placement, r.Cluster, r.Verdict, r.Reason, hub, r.Message}
	})
	for _, r := range when(detail, evictions) {
		if r.Budget != nil {
			table(p, r.Budget.Unavailable, []string{"COUNTED AGAINST THE BUDGET", "CLUSTER", "WHY", "RESERVED BY"}, func(b events.UnavailableBinding) []any {
				return []any{b.Name, b.Cluster, b.Why, b.ReservedBy}
			})
		}
	}
}

func (p *page) clusterSelections(selections []events.ClusterSelectionResult, detail bool) {
	table(p, selections, []string{"CLUSTERS OF", "CAN PICK", "EXCLUDED", "DETAIL"}, func(r events.ClusterSelectionResult) []any {
		label := name(r.NamespacedName)
		if r.Legacy {
			label += " (legacy)"
		}
		return []any{label, len(r.Clusters), len(r.Excluded), cmp.Or(failure(r.Error, r.Message), few(r.Clusters))}
	})
	for _, r := range when(detail, selections) {
		var rows []events.ExcludedCluster
		for _, cluster := range r.Clusters {
			rows = append(rows, events.ExcludedCluster{Cluster: cluster, Reason: "Pickable"})
		}
		header := []string{clusterOf(r.NamespacedName, len(selections)), "STATE", "DETAIL"}
		table(p, append(rows, r.Excluded...), header, func(c events.ExcludedCluster) []any { return []any{c.Cluster, c.Reason, c.Message} })
	}
}

func (p *page) resourceSelections(selections []events.ResourceSelectionResult, detail bool) {
	table(p, selections, []string{"RESOURCES OF", "SELECTED", "ENVELOPES", "DETAIL"}, func(r events.ResourceSelectionResult) []any {
		return []any{name(r.NamespacedName), len(r.Resources), r.Envelopes, failure(r.Error, r.Message)}
	})
	for _, r := range when(detail, selections) {
		table(p, r.Resources, []string{"KIND", "API VERSION", "NAMESPACE", "NAME"}, func(id events.ResourceID) []any {
			return []any{id.Kind, strings.TrimPrefix(id.Group+"/"+id.Version, "/"), id.Namespace, id.Name}
		})
	}
}

func failure(code events.SelectionError, message string) string {
	if code == "" {
		return ""
	}
	return string(code) + ": " + message
}

func when[T any](wanted bool, rows []T) []T {
	if wanted {
		return rows
	}
	return nil
}

// clusterOf heads a table of clusters, and says whose they are if several such tables follow each other.
func clusterOf(owner events.NamespacedName, tables int) string {
	if tables == 1 {
		return "CLUSTER"
	}
	return "CLUSTER OF " + Text(name(owner))
}

func few(names []string) string {
	const most = 4
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}
