package sim

import (
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

func managedRef(cluster string) events.Ref {
	return events.Ref{Kind: events.KindManagedCluster, Name: cluster}
}

// ExpireLease has OCM notice that a cluster has fallen silent. KubeFleet writes nothing then: the heartbeats just stop.
func (h *Hub) ExpireLease(cluster string) {
	h.Put(managedRef(cluster), Object{"status": h.leaseStatus(false)})
}

// RenewLease has OCM notice that a cluster is back.
func (h *Hub) RenewLease(cluster string) {
	h.Put(managedRef(cluster), Object{"status": h.leaseStatus(true)})
}

func (h *Hub) leaseStatus(renewed bool) Object {
	status, reason, message := events.True, "ManagedClusterAvailable", "the cluster renews its lease"
	if !renewed {
		status, reason, message = events.Unknown, "ManagedClusterLeaseUpdateStopped", "the cluster's lease has run out"
	}
	return Object{"conditions": []Object{h.condition("ManagedClusterConditionAvailable", status, reason, message, 0)}}
}

// A Policy is a root policy with a placement and a binding of its own.
type Policy struct {
	hub *Hub
	events.NamespacedName
}

// Govern creates a policy for a control of a standard, with replicas on some clusters that have not reported yet.
func (h *Hub) Govern(namespace, name, standard, category, control string, clusters ...string) *Policy {
	p := &Policy{hub: h, NamespacedName: events.NamespacedName{Namespace: namespace, Name: name}}
	typed := func(kind events.Kind) Object {
		return Object{"apiGroup": kind.Group(), "kind": kind.Name(), "name": name}
	}
	h.Put(p.ref(events.KindPolicy), Object{
		"annotations": Object{kube.AnnotationStandards: standard, kube.AnnotationCategories: category, kube.AnnotationControls: control},
		"spec":        p.spec(),
	})
	h.Put(p.ref(events.KindOCMPlacement), Object{"spec": Object{}})
	h.Put(p.ref(events.KindPlacementBinding), Object{"placementRef": typed(events.KindOCMPlacement), "subjects": []Object{typed(events.KindPolicy)}})
	p.Select(clusters...)
	return p
}

func (p *Policy) ref(kind events.Kind) events.Ref {
	return events.Ref{Kind: kind, Namespace: p.Namespace, Name: p.Name}
}

// Root returns the reference of the root policy.
func (p *Policy) Root() events.Ref { return p.ref(events.KindPolicy) }

// Replica returns the reference of the policy's replica on a cluster.
func (p *Policy) Replica(cluster string) events.Ref {
	return events.Ref{Kind: events.KindPolicy, Namespace: cluster, Name: p.Namespace + "." + p.Name}
}

func (p *Policy) spec() Object {
	secret := Object{"apiVersion": "v1", "kind": "Secret", "metadata": Object{"name": p.Name}, "stringData": Object{"token": SecretValue}}
	return Object{"disabled": false, "remediationAction": "inform", "policy-templates": []Object{{"objectDefinition": Object{
		"apiVersion": "policy.open-cluster-management.io/v1", "kind": "ConfigurationPolicy", "metadata": Object{"name": p.Name},
		"spec": Object{"severity": "high", "object-templates": []Object{{"complianceType": "musthave", "objectDefinition": secret}}},
	}}}}
}

// Select sets the policy's clusters, and gives a replica to each that lacks one.
func (p *Policy) Select(clusters ...string) {
	decisions := make([]Object, len(clusters))
	for i, cluster := range clusters {
		decisions[i] = Object{"clusterName": cluster, "reason": ""}
	}
	p.hub.Put(p.ref(events.KindPlacementDecision), Object{"labels": Object{kube.LabelPlacement: p.Name}, "status": Object{"decisions": decisions}})
	for _, cluster := range clusters {
		if replica := p.Replica(cluster); p.hub.Get(replica) == nil {
			p.hub.Put(replica, Object{"labels": Object{kube.LabelRootPolicy: replica.Name}, "spec": p.spec()})
		}
	}
}

// Report has a cluster report on the policy.
func (p *Policy) Report(cluster string, state events.Compliance, message string) {
	p.hub.Put(p.Replica(cluster), Object{"status": Object{"compliant": state, "details": []Object{{
		"compliant": state, "templateMeta": Object{"name": p.Name},
		"history": []Object{{"message": message, "lastTimestamp": p.hub.timestamp()}},
	}}}})
}
