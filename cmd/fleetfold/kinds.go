package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/query"
)

// A kind is a word for one sort of answer, as in "get placements".
type kind struct {
	plural, singular string
	// list is its field in the result document, and rows says what its table has a row for.
	list, rows string
	keys       query.Selection
}

func kindOf(plural, singular, list string, projection events.Projection, entities ...events.Entity) kind {
	k := kind{plural, singular, list, plural, query.Selection{Filter: events.Filter{Entities: entities}}}
	if projection == events.ProjectionClusters || projection == events.ProjectionResources {
		k.rows = "placements"
	}
	if projection != "" {
		k.keys.Projections = []events.Projection{projection}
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
	kindOf("runs", "run", "runs", events.ProjectionRuns, events.EntityRun),
	kindOf("approvals", "approval", "approvals", events.ProjectionRuns, events.EntityApproval),
	kindOf("works", "work", "works", events.ProjectionWorks, events.EntityWork, events.EntityWorkCluster, events.EntityWarning),
	kindOf("warnings", "warning", "warnings", "", events.EntityWarning),
}

func kindNames() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.plural
	}
	return names
}

const targetHelp = `KIND is placements, runs, approvals, works, policies, evictions, warnings, clusters or resources. The last two
list placements, with the clusters that each can pick or the resources that each selects, so their NAME is a placement's.
NAME is NAMESPACE/NAME, a bare NAME in any namespace, or /NAME for the cluster-scoped one alone.`

// A target is the [KIND [NAME]] of a command line. The zero value is everything.
type target struct {
	kind
	// name is as it was typed.
	name string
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
	t.kind = kinds[i]
	if len(args) == 1 {
		return nil
	}
	t.name, t.keys.Name = args[1], args[1]
	if namespace, name, qualified := strings.Cut(t.name, "/"); qualified {
		t.keys.Namespace, t.keys.Name, t.keys.ClusterScoped = namespace, name, namespace == ""
	}
	if t.keys.Name == "" {
		return fmt.Errorf("%q is not a name", t.name)
	}
	return nil
}

// names reports whether the target's name, if it has one, is the key's.
func (t *target) names(key events.Key) bool {
	return events.Filter{Namespace: t.keys.Namespace, Name: t.keys.Name}.Matches("", key) && (!t.keys.ClusterScoped || key.Namespace == "")
}
