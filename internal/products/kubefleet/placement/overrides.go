package placement

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

const labelOverride = "kubernetes-fleet.io/parent-resource-override"

// overridesOf returns the override snapshots that the hub chose for a cluster, in the order in which it applies them.
func overridesOf(entry *events.PlacementCluster) (snapshots []events.Ref) {
	for _, name := range entry.ApplicableClusterResourceOverrides {
		snapshots = append(snapshots, kubefleet.ScopeOf("").OverrideSnapshot(name))
	}
	for _, name := range entry.ApplicableResourceOverrides {
		snapshots = append(snapshots, kubefleet.ScopeOf(name.Namespace).OverrideSnapshot(name.Name))
	}
	return snapshots
}

// overridesOn says which apply to one cluster.
func (e explainer) overridesOn(entry *events.PlacementCluster) {
	snapshots := overridesOf(entry)
	if len(snapshots) == 0 {
		return
	}
	var names []string
	for _, ref := range snapshots {
		names = append(names, ref.String())
	}
	verb := "chose these overrides for the cluster, and has not applied them"
	if overridden := kube.Conditions(entry.Conditions).Find(conditionOverridden); overridden != nil && overridden.Status == events.True {
		verb = "applied these overrides, in order"
	}
	e.Say("The hub %s: %s.", verb, fold.List(names))
	for _, ref := range fold.First(snapshots) {
		e.citeOverride(ref)
	}
}

// overridesAcross says which clusters have each override.
func (e explainer) overridesAcross(entries map[string]*events.PlacementCluster) {
	clusters := map[events.Ref][]string{}
	for _, cluster := range slices.Sorted(maps.Keys(entries)) {
		for _, ref := range overridesOf(entries[cluster]) {
			clusters[ref] = append(clusters[ref], cluster)
		}
	}
	for _, ref := range fold.First(slices.SortedFunc(maps.Keys(clusters), events.Ref.Compare)) {
		e.Say("The hub chose %s for %s.", ref, fold.List(clusters[ref]))
		e.citeOverride(ref)
	}
	if more := len(clusters) - fold.MaxCited; more > 0 {
		e.Say("It chose %d more overrides. Ask about one cluster to see its own.", more)
	}
}

// citeOverride cites a snapshot, and the override that it was taken of. No rule reads either, so they have no views.
func (e explainer) citeOverride(ref events.Ref) {
	snapshot := fold.Find(e.Past.Versions(ref, e.Fact()), func(v fold.Version) bool { return !v.Deleted() && v.View != nil })
	if snapshot == nil {
		e.Inputs = append(e.Inputs, fold.Input{Object: ref, Says: "is not in the log, so what it changes is not known"})
		return
	}
	says := describeOverride(snapshot.Data)
	fold.Cite(e.Account, ref, func(kube.Object, events.Heartbeat) string { return says })
	if name := snapshot.View.Meta().Metadata.Labels.Get(labelOverride); name != "" {
		override := kubefleet.ScopeOf(ref.Namespace).Override(name)
		if fold.Find(e.Past.Versions(override, e.Fact()), func(fold.Version) bool { return true }) != nil {
			fold.Cite(e.Account, override, func(view kube.Object, _ events.Heartbeat) string {
				return fmt.Sprintf("is at generation %d", view.Meta().Metadata.Generation)
			})
		}
	}
}

// describeOverride is given the data of a fact about a snapshot.
func describeOverride(data []byte) string {
	type selectors []struct{ Kind, Name string }
	var fact struct {
		Object struct {
			Spec struct {
				OverrideSpec struct {
					ClusterResourceSelectors, ResourceSelectors selectors
					Policy                                      struct {
						OverrideRules []struct {
							OverrideType       string
							JSONPatchOverrides []struct{ Op, Path string }
						}
					}
				}
			}
		}
	}
	spec := &fact.Object.Spec.OverrideSpec
	if json.Unmarshal(data, &fact, json.MatchCaseInsensitiveNames(true)) != nil || len(spec.Policy.OverrideRules) == 0 {
		return "was recorded without rules that can be read"
	}
	var resources, rules []string
	for _, selector := range slices.Concat(spec.ClusterResourceSelectors, spec.ResourceSelectors) {
		resources = append(resources, strings.TrimSpace(selector.Kind+" "+selector.Name))
	}
	for _, rule := range spec.Policy.OverrideRules {
		if rule.OverrideType == "Delete" {
			rules = append(rules, "leave it out")
		}
		for _, patch := range rule.JSONPatchOverrides {
			rules = append(rules, patch.Op+" "+patch.Path)
		}
	}
	if len(spec.Policy.OverrideRules) > 1 {
		return fmt.Sprintf("selects %s, and has %d rules, each for its own clusters, to %s", fold.List(resources), len(spec.Policy.OverrideRules), fold.List(rules))
	}
	return fmt.Sprintf("selects %s, and has a rule to %s", fold.List(resources), fold.List(rules))
}
