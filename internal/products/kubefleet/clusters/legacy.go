package clusters

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// legacyAPI is that of the fleet.azure.com group, which knows names and labels alone.
var legacyAPI = api{
	item:          events.ItemLegacy,
	clusterKind:   events.KindLegacyMemberCluster,
	placementKind: func(string) events.Kind { return events.KindLegacyPlacement },
	rule: "A placement of the legacy API picks the clusters that have joined: those that it names, " +
		"or else those that match one of its terms, or all if it has no affinity.",
	cluster: legacyCluster, policy: legacyPolicy,
}

func legacyCluster(_ *fold.Ledger, object *fold.Object) *cluster {
	member := fold.View[kube.MemberCluster](object)
	c := &cluster{Labels: member.Metadata.Labels}
	if agent := member.MemberAgent(); agent == nil {
		c.Ineligible = noAgent
	} else if joined := agent.Conditions.Find("Joined"); joined == nil || joined.Status == events.False {
		c.Ineligible = notJoined
	}
	return c
}

func legacyPolicy(_ string, spec *kube.SchedulingPolicy) *policy {
	if len(spec.ClusterNames) > 0 {
		return &policy{named: countNames(spec.ClusterNames)}
	}
	affinity := spec.Affinity.ClusterAffinity
	if affinity == nil {
		return &policy{}
	}
	p := &policy{hasAffinity: true}
	for i, legacy := range affinity.LegacyTerms {
		t := newTerm(i, legacy.LabelSelector, nil)
		if t.invalid != nil {
			return &policy{refused: t.invalid}
		}
		p.terms = append(p.terms, t)
	}
	return p
}
