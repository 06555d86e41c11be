package render

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// Result writes a table for each list of the result document that is not empty. With detail, it
// adds each entry's clusters, resources or evidence. It reports whether there was anything to write.
func Result(w io.Writer, result events.Result, detail bool) (bool, error) {
	p := newPage(w)
	for _, section := range p.resultSections(detail) {
		section(result)
	}
	written := p.started
	if len(result.Unseen) > 0 {
		p.paragraph(unseen(result.Unseen))
	}
	return written, p.Flush()
}

// resultSections each write the tables of one list.
func (p *page) resultSections(detail bool) []func(events.Result) {
	return []func(events.Result){
		func(r events.Result) { p.stale(r.Stale) },
		func(r events.Result) { p.warnings(r.Warnings) },
		func(r events.Result) { p.placements("PLACEMENT", r.Placements, detail) },
		func(r events.Result) { p.runs(r.Runs, detail) },
		func(r events.Result) { p.approvals(r.Approvals) },
		func(r events.Result) { p.placements("WORK", r.Works, detail) },
		func(r events.Result) { p.policies(r.Policies, detail) },
		func(r events.Result) { p.evictions(r.Evictions, detail) },
		func(r events.Result) { p.clusterSelections(r.ClusterSelections, detail) },
		func(r events.Result) { p.resourceSelections(r.ResourceSelections, detail) },
		func(r events.Result) { p.malformed(r.Malformed) },
	}
}

func (p *page) malformed(objects []events.MalformedResult) {
	table(p, objects, []string{"MALFORMED", "ERROR"}, func(m events.MalformedResult) []any { return []any{m.Ref, m.Error} })
}

func name(n events.NamespacedName) string { return events.QualifiedName(n.Namespace, n.Name) }

func (p *page) stale(stale []events.StaleResult) {
	table(p, stale, []string{"OUT OF DATE", "SINCE", "WHY"}, func(s events.StaleResult) []any {
		return []any{s.Projection, Time(s.Since), s.Detail()}
	})
}

func unseen(kinds []events.Kind) string {
	return "Not seen in the input: " + strings.Join(slices.Compact(each(kinds, events.Kind.Name)), ", ") +
		". What would rest on their absence is Unknown. If the hub has none of them, pass --complete with its dump."
}

// since leaves out the start of 1970, which is the time of input that mentions none.
func since(onset events.Onset) string {
	switch {
	case onset.Since.Unix() <= 0:
		return ""
	case onset.OrEarlier:
		return Time(onset.Since) + " or earlier"
	}
	return Time(onset.Since)
}

func (p *page) warnings(warnings []events.WarningResult) {
	warnings, urgency := slices.Clone(warnings), events.WarningTypes()
	slices.SortStableFunc(warnings, func(a, b events.WarningResult) int {
		return cmp.Compare(slices.Index(urgency, a.Type), slices.Index(urgency, b.Type))
	})
	table(p, warnings, []string{"WARNING", "ABOUT", "SINCE", "DETAIL"}, func(w events.WarningResult) []any {
		return []any{w.Type, string(w.About) + " " + name(w.NamespacedName), since(events.Onset{Since: w.Since}), w.Message}
	})
}

func (p *page) policies(policies []events.PolicyResult, detail bool) {
	table(p, policies, []string{"POLICY", "STATE", "COMPLIANT", "DETAIL"}, func(r events.PolicyResult) []any {
		var unreachable, parts []string
		byState := map[string][]string{}
		for _, entry := range r.Status {
			byState[entry.State()] = append(byState[entry.State()], entry.ClusterName)
			unreachable = appendIf(entry.Unreachable, unreachable, entry.ClusterName)
		}
		if r.State() != string(events.Compliant) {
			parts = append(parts, onClusters(r.State(), byState[r.State()]))
		}
		// The clusters are named in place of their number.
		r.UnreachableClusters = 0
		parts = append(parts, onClusters("Excluded", byState["Excluded"]), onClusters("Unreachable, and shown as last known,", unreachable), r.Detail())
		return []any{name(r.NamespacedName), r.State(), fmt.Sprintf("%d/%d", len(byState[string(events.Compliant)]), len(r.Status)), sentences(parts...)}
	})
	for _, r := range when(detail, policies) {
		table(p, r.Status, []string{clusterOf(r.NamespacedName, len(policies)), "STATE", "DETAIL"}, func(entry events.PolicyClusterResult) []any {
			return []any{entry.ClusterName, entry.State(), entry.Detail()}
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
		if r.Unseen != "" {
			return []any{r.Name, r.Placement, r.Cluster, r.State(), "", hub, r.Detail()}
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
	table(p, selections, []string{"PLACEMENT", "CLUSTERS IT CAN PICK", "EXCLUDED", "DETAIL"}, func(r events.ClusterSelectionResult) []any {
		label := name(r.NamespacedName)
		if r.Legacy {
			label += " (legacy)"
		}
		if r.Unseen != "" {
			return []any{label, r.State(), "", r.Detail()}
		}
		var unknown []string
		for _, cluster := range r.Excluded {
			unknown = appendIf(cluster.Reason == events.ExcludedNamespacesUnknown, unknown, cluster.Cluster)
		}
		text := cmp.Or(failure(r.Error, r.Message), few(r.Clusters))
		if len(unknown) > 0 {
			text = sentences(text, "(Perhaps also "+few(unknown)+": a MemberCluster read as v1 lacks status.namespaces.)")
		}
		return []any{label, len(r.Clusters), len(r.Excluded) - len(unknown), text}
	})
	for _, r := range when(detail, selections) {
		rows := each(r.Clusters, func(name string) events.ExcludedCluster {
			return events.ExcludedCluster{Cluster: name, Reason: "Pickable"}
		})
		header := []string{clusterOf(r.NamespacedName, len(selections)), "STATE", "DETAIL"}
		table(p, append(rows, r.Excluded...), header, func(c events.ExcludedCluster) []any { return []any{c.Cluster, c.Reason, c.Message} })
	}
}

func (p *page) resourceSelections(selections []events.ResourceSelectionResult, detail bool) {
	table(p, selections, []string{"PLACEMENT", "RESOURCES IT SELECTS", "ENVELOPES", "DETAIL"}, func(r events.ResourceSelectionResult) []any {
		if r.Unseen != "" {
			return []any{name(r.NamespacedName), r.State(), "", r.Detail()}
		}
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

// onClusters says that something is so on some clusters, unless there are none.
func onClusters(what string, clusters []string) string {
	if len(clusters) == 0 {
		return ""
	}
	return what + " on " + few(clusters) + "."
}

// sentences joins those that are not empty.
func sentences(all ...string) string {
	return strings.Join(slices.DeleteFunc(all, func(sentence string) bool { return sentence == "" }), " ")
}

func few(names []string) string { return fold.ListSome(names, 4) }
