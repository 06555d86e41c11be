package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
)

// A kind is a word for one sort of answer, as in "get placements".
type kind struct {
	plural, singular string
	// list is its field in the result document.
	list   string
	filter events.Filter
}

func kindOf(plural, singular, list string, projection events.Projection, entities ...events.Entity) kind {
	k := kind{plural, singular, list, events.Filter{Entities: entities}}
	if projection != "" {
		k.filter.Projections = []events.Projection{projection}
	}
	return k
}

var kinds = []kind{
	kindOf("placements", "placement", "placements", events.ProjectionPlacement,
		events.EntityPlacement, events.EntityPlacementCluster, events.EntitySchedule, events.EntityWarning),
	kindOf("policies", "policy", "policies", events.ProjectionCompliance, events.EntityPolicy, events.EntityPolicyCluster, events.EntityWarning),
	kindOf("evictions", "eviction", "evictions", events.ProjectionEviction, events.EntityEviction),
	kindOf("clusters", "cluster", "clusterSelections", events.ProjectionClusters, events.EntityClusterSelection, events.EntityCandidate),
	kindOf("resources", "resource", "resourceSelections", events.ProjectionResources, events.EntityResourceSelection, events.EntitySelectedResource),
	kindOf("warnings", "warning", "warnings", "", events.EntityWarning),
}

func kindNames() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.plural
	}
	return names
}

const targetHelp = `KIND is placements, policies, evictions, warnings, clusters (those that each placement can pick) or
resources (those that each placement selects). NAME is NAMESPACE/NAME, a bare NAME in any namespace, or
/NAME for the cluster-scoped one alone.`

// A target is the [KIND [NAME]] of a command line. The zero value is everything.
type target struct {
	kind
	// name is as it was typed.
	name          string
	clusterScoped bool
}

// bind makes a command take the target as its arguments.
func (t *target) bind(cmd *cobra.Command) {
	cmd.Args = func(_ *cobra.Command, args []string) error { return t.parse(args) }
	cmd.ValidArgsFunction = func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return kindNames(), cobra.ShellCompDirectiveNoFileComp
	}
}

func (t *target) parse(args []string) error {
	if len(args) == 0 {
		return nil
	}
	if len(args) > 2 {
		return fmt.Errorf("give at most a kind and one name, not also %q", args[2])
	}
	word := strings.ToLower(args[0])
	i := slices.IndexFunc(kinds, func(k kind) bool { return word == k.plural || word == k.singular })
	if i < 0 {
		return fmt.Errorf("%q is not a kind: use one of %s", args[0], strings.Join(kindNames(), ", "))
	}
	if t.kind = kinds[i]; len(args) == 1 {
		return nil
	}
	t.name, t.filter.Name = args[1], args[1]
	if namespace, name, qualified := strings.Cut(t.name, "/"); qualified {
		t.filter.Namespace, t.filter.Name, t.clusterScoped = namespace, name, namespace == ""
	}
	if t.filter.Name == "" {
		return fmt.Errorf("%q is not a name", t.name)
	}
	return nil
}

func (t *target) matches(projection events.Projection, key events.Key) bool {
	return t.filter.Matches(projection, key) && (!t.clusterScoped || key.Namespace == "")
}
