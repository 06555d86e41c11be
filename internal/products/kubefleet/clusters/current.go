package clusters

import (
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/products/kubefleet"
)

// healthGrace is how long the scheduler goes on picking a cluster that is not healthy.
const healthGrace = 5 * time.Minute

var (
	leaving   = &events.Candidate{Reason: events.ExcludedLeaving, Message: "The cluster is being deleted."}
	noAgent   = &events.Candidate{Reason: events.ExcludedNotJoined, Message: "The member agent has not reported yet."}
	notJoined = &events.Candidate{Reason: events.ExcludedNotJoined, Message: "The member agent does not report that it has joined."}
	lapsed    = &events.Candidate{Reason: events.ExcludedHeartbeatLapsed, Message: "The hub has had no heartbeat in the last 5 minutes."}
	noHealth  = &events.Candidate{Reason: events.ExcludedUnhealthy, Message: "The member agent has not reported the cluster's health."}
	unhealthy = &events.Candidate{Reason: events.ExcludedUnhealthy, Message: "The cluster has not been healthy for over 5 minutes."}
)

// currentAPI is that of the kubernetes-fleet.io groups.
var currentAPI = api{
	clusterKind:   events.KindMemberCluster,
	placementKind: func(namespace string) events.Kind { return kubefleet.ScopeOf(namespace).Placements },
	rule: "A placement can newly pick a cluster that has joined, sends heartbeats, is healthy and is not leaving. " +
		"Unless the policy names it, its taints must be tolerated and it must match a required affinity term, if there are any.",
	cluster: currentCluster, policy: currentPolicy,
}

func currentCluster(ledger *fold.Ledger, object *fold.Object) *cluster {
	member := fold.View[kube.MemberCluster](object)
	c := traitsOf(member)
	c.Ineligible = ineligibility(ledger, object, member)
	return c
}

// traitsOf returns a cluster without the part that depends on time.
func traitsOf(member *kube.MemberCluster) *cluster {
	return &cluster{
		Labels:            member.Metadata.Labels,
		Taints:            member.Spec.Taints,
		Properties:        properties(member),
		ReportsNamespaces: member.Status.Conditions.Find("NamespaceCollectionSucceeded") != nil,
		Namespaces:        member.Status.Namespaces,
		HidesNamespaces:   member.Status.Namespaces == nil && member.APIVersion == events.KindMemberCluster.Group()+"/v1",
	}
}

func ineligibility(ledger *fold.Ledger, object *fold.Object, member *kube.MemberCluster) *events.Candidate {
	if member.Deleting() {
		return leaving
	}
	agent := member.MemberAgent()
	if agent == nil {
		return noAgent
	}
	joined, healthy := agent.Conditions.Find("Joined"), agent.Conditions.Find("Healthy")
	switch {
	case joined == nil || joined.Status != events.True:
		return notJoined
	case object.Heartbeat != events.HeartbeatAlive:
		return lapsed
	case healthy == nil:
		return noHealth
	case healthy.Status != events.True &&
		ledger.Reached(graceAlarm(object.Name), healthy.LastTransitionTime.Add(healthGrace+time.Nanosecond)):
		return unhealthy
	}
	return nil
}

// graceAlarm names the end of a cluster's grace. The key is no placement's, and never has a value.
func graceAlarm(cluster string) events.Key {
	return events.Key{Entity: events.EntityCandidate, Cluster: cluster}
}

func currentPolicy(namespace string, spec *kube.SchedulingPolicy) *policy {
	if spec.Type() == kube.PickFixed {
		return &policy{policyType: kube.PickFixed, named: countNames(spec.ClusterNames)}
	}
	p := &policy{policyType: spec.Type(), tolerations: spec.Tolerations, namespace: namespace}
	affinity := spec.Affinity.ClusterAffinity
	if affinity == nil {
		return p
	}
	for i, required := range affinity.Required.Terms {
		p.terms = append(p.terms, newTerm(i, required.LabelSelector, required.PropertySelector.MatchExpressions))
	}
	p.hasAffinity = len(p.terms) > 0
	if spec.Type() == kube.PickN {
		p.ranking = invalidPreference(affinity)
	}
	return p
}

func invalidPreference(affinity *kube.ClusterAffinity) *fault {
	for i, preferred := range affinity.Preferred {
		if _, err := fold.CompileSelector(preferred.Preference.LabelSelector); err != nil {
			return newFault(events.InvalidLabelSelector, "In preferred affinity term %d, %v.", i+1, err)
		}
	}
	return nil
}
