package works

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/findings"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/ocm"
)

const (
	rollUpRule = "A work is Failing if any cluster is, and else Progressing while a cluster is under way or the hub has yet to give one " +
		"the latest manifests. It is Available when all are."
	entryRule = "A cluster's entry follows its ManifestWork through Applied, Degraded, Progressing and Available, at the work's generation, " +
		"and stops at the first that it has not passed. It is Failing if it is not applied or is degraded."
)

func explain(a *fold.Account) {
	switch warning, isWarning := a.Last.(*events.Warning); {
	case isWarning:
		a.Rule = rules[warning.Type]
		if warning.Type == events.WarningHubDisagrees {
			a.ExplainDisagreement(warning)
		}
		citeClusters(a, warning.Clusters)
	case a.Entity == events.EntityWorkCluster:
		a.Rule = entryRule
		explainEntry(a)
	default:
		a.Rule = rollUpRule
		explainRollUp(a)
	}
	if a.Namespace != "" {
		fold.Cite(a, setRef(a.Key), func(set *ocm.ReplicaSet, _ events.Heartbeat) string {
			wanted, behind := backlog(set)
			return fmt.Sprintf("is at generation %d, which by the hub's count %d of %s have", set.Metadata.Generation, wanted-behind, fold.Count(wanted, "cluster"))
		})
	}
}

func explainRollUp(a *fold.Account) {
	if a.Value == nil {
		a.Say("Neither a set nor a ManifestWork of that name is left.")
		return
	}
	if a.Namespace == "" {
		a.Say("It stands for the ManifestWorks named %s that no set has made.", a.Name)
	}
	a.Say("%s", a.Value.Detail())
	byPhase := a.Tally(events.EntityWorkCluster, "")
	behind := fold.First(slices.Concat(byPhase[string(events.PhaseFailing)], byPhase[string(events.PhaseProgressing)]))
	for _, cluster := range behind {
		a.Say("On %s: %s", cluster, a.Sibling(events.EntityWorkCluster, cluster).Detail())
	}
	if len(behind) == 0 {
		behind = byPhase[a.Value.State()]
	}
	citeClusters(a, behind)
}

func explainEntry(a *fold.Account) {
	entry, known := a.Last.(*events.PlacementCluster)
	if a.Value == nil {
		a.Say("At that fact the work had no ManifestWork on %s.", a.Cluster)
	} else {
		a.Say("%s", entry.Detail())
		// The detail quotes the first.
		all := findings.Of(entry)
		for _, finding := range all[min(len(all), 1):] {
			a.Say("%s", finding)
		}
	}
	if known {
		citeEntry(a, a.Cluster, entry)
	}
}

func citeClusters(a *fold.Account, clusters []string) {
	for _, cluster := range fold.First(clusters) {
		if entry, ok := a.Sibling(events.EntityWorkCluster, cluster).(*events.PlacementCluster); ok {
			citeEntry(a, cluster, entry)
		}
	}
}

func citeEntry(a *fold.Account, cluster string, entry *events.PlacementCluster) {
	fold.Cite(a, events.Ref{Kind: ocm.KindWork, Namespace: cluster, Name: entry.Binding}, func(work *ocm.Work, _ events.Heartbeat) string {
		var current []string
		for _, s := range stages {
			if report := work.Status.Conditions.Find(s.name); report != nil && report.ObservedGeneration == work.Metadata.Generation {
				current = append(current, s.name+"="+string(report.Status))
			}
		}
		return fmt.Sprintf("is at generation %d, and reports %s", work.Metadata.Generation, cmp.Or(fold.ListNames(current), "nothing current"))
	})
	if entry.Unreachable {
		fold.Cite(a, events.Ref{Kind: events.KindManagedCluster, Name: cluster}, func(view *kube.ManagedCluster, _ events.Heartbeat) string {
			if view.Unavailable() != nil {
				return "is not available"
			}
			return "is available"
		})
	}
}
