package clusters

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/projector/internal/fold"
)

// legacyAPI is that of the fleet.azure.com group, which knows names and labels alone.
type legacyAPI struct{}

func (legacyAPI) item() string                     { return events.ItemLegacy }
func (legacyAPI) clusterKind() events.Kind         { return events.KindLegacyMemberCluster }
func (legacyAPI) placementKind(string) events.Kind { return events.KindLegacyPlacement }

func (legacyAPI) cluster(_ *fold.Ledger, object *fold.Object) *cluster {
	member := fold.View[kube.MemberCluster](object)
	c := &cluster{Labels: member.Metadata.Labels}
	if agent := member.MemberAgent(); agent == nil {
		c.Ineligible = noAgent
	} else if joined := agent.Conditions.Find("Joined"); joined == nil || joined.Status == events.False {
		c.Ineligible = notJoined
	}
	return c
}

func (legacyAPI) policy(_ string, spec *kube.SchedulingPolicy) *policy {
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
