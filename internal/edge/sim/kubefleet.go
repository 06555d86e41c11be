package sim

import (
	"fmt"
	"maps"
	"strconv"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

// SecretValue is the payload of the Secrets in simulated snapshots and policies. No log may hold it.
const SecretValue = "simulated-password-5c1e"

func memberRef(cluster string) events.Ref {
	return events.Ref{Kind: events.KindMemberCluster, Name: cluster}
}

// Join adds a healthy cluster to both KubeFleet and OCM.
func (h *Hub) Join(cluster string, labels map[string]string) {
	h.Put(managedRef(cluster), Object{"labels": labels, "spec": Object{"hubAcceptsClient": true}, "status": h.leaseStatus(true)})
	h.Put(memberRef(cluster), Object{"labels": labels, "spec": memberSpec(cluster), "status": h.memberStatus([]Object{
		h.condition("Healthy", events.True, "InternalMemberClusterHealthy", "", 1),
		h.condition("Joined", events.True, "InternalMemberClusterJoined", "", 1),
	})})
}

func memberSpec(cluster string) Object {
	return Object{"identity": Object{"kind": "ServiceAccount", "name": cluster, "namespace": "fleet-system"}}
}

func (h *Hub) memberStatus(agentConditions any) Object {
	return Object{
		"agentStatus": []Object{{"type": kube.MemberAgentType, "conditions": agentConditions, "lastReceivedHeartbeat": h.timestamp()}},
		"properties":  Object{"kubernetes-fleet.io/node-count": Object{"value": "3", "observationTime": h.timestamp()}},
		"resourceUsage": Object{
			"capacity":        Object{"cpu": "12", "memory": "48Gi"},
			"available":       Object{"cpu": fmt.Sprintf("%dm", 6000+h.revision%1000), "memory": "30Gi"},
			"observationTime": h.timestamp(),
		},
	}
}

// Heartbeat rewrites a member cluster with new times and a slightly different usage.
func (h *Hub) Heartbeat(cluster string) {
	agent := h.Get(memberRef(cluster))["status"].(Object)["agentStatus"].([]Object)[0]
	h.Put(memberRef(cluster), Object{"status": h.memberStatus(agent["conditions"])})
}

// Taint keeps new picks off a cluster.
func (h *Hub) Taint(cluster, key string) {
	spec := memberSpec(cluster)
	spec["taints"] = []Object{{"key": key, "effect": "NoSchedule"}}
	h.Put(memberRef(cluster), Object{"spec": spec})
}

// A Placement is a placement of either scope, with its snapshots and bindings.
type Placement struct {
	hub *Hub
	events.NamespacedName
	// index is that of the latest resource snapshot.
	index    int
	clusters []string
	// override names the snapshot that the overridden clusters get.
	override   string
	overridden []string
}

// PickAll is the policy of a placement on every cluster.
func PickAll() Object { return Object{"placementType": kube.PickAll} }

// PickN is the policy of a placement on a number of clusters.
func PickN(n int) Object { return Object{"placementType": kube.PickN, "numberOfClusters": n} }

// PickFixed is the policy of a placement on named clusters.
func PickFixed(clusters ...string) Object {
	return Object{"placementType": kube.PickFixed, "clusterNames": clusters}
}

// Place creates a placement, scheduled on some clusters and rolled out on none.
func (h *Hub) Place(namespace, name string, policy Object, clusters ...string) *Placement {
	p := &Placement{hub: h, NamespacedName: events.NamespacedName{Namespace: namespace, Name: name}}
	selector := Object{"group": "", "version": "v1", "kind": "Namespace", "name": name}
	if namespace != "" {
		selector = Object{"group": "apps", "version": "v1", "kind": "Deployment", "name": name}
	}
	h.Put(p.Ref(), Object{"spec": Object{"policy": policy, "resourceSelectors": []Object{selector}}})
	h.Put(p.policySnapshot(), Object{"labels": p.snapshotLabels(kube.LabelPolicyIndex, 0, true), "spec": Object{"policyHash": "c2lt"}})
	p.putResourceSnapshot()
	p.Schedule(clusters...)
	return p
}

func (p *Placement) ref(clusterScoped, namespaced events.Kind, name string) events.Ref {
	if p.Namespace == "" {
		return events.Ref{Kind: clusterScoped, Name: name}
	}
	return events.Ref{Kind: namespaced, Namespace: p.Namespace, Name: name}
}

// Ref returns the reference of the placement itself.
func (p *Placement) Ref() events.Ref {
	return p.ref(events.KindClusterResourcePlacement, events.KindResourcePlacement, p.Name)
}

// Edit gives the placement another policy, which the scheduler has yet to answer.
func (p *Placement) Edit(policy Object) {
	spec := maps.Clone(p.hub.Get(p.Ref())["spec"].(Object))
	spec["policy"] = policy
	p.hub.Put(p.Ref(), Object{"spec": spec})
}

// Unschedule has the scheduler give up a cluster's binding.
func (p *Placement) Unschedule(cluster string) {
	p.hub.Put(p.Binding(cluster), Object{"spec": p.bindingSpec(cluster, "Unscheduled", p.resourceSnapshot().Name)})
}

// Binding returns the reference of the placement's binding on a cluster.
func (p *Placement) Binding(cluster string) events.Ref {
	return p.ref(events.KindClusterResourceBinding, events.KindResourceBinding, p.Name+"-"+cluster)
}

func (p *Placement) policySnapshot() events.Ref {
	return p.ref(events.KindClusterPolicySnapshot, events.KindPolicySnapshot, p.Name+"-0")
}

func (p *Placement) resourceSnapshot() events.Ref {
	return p.ref(events.KindClusterResourceSnapshot, events.KindResourceSnapshot, fmt.Sprintf("%s-%d-snapshot", p.Name, p.index))
}

func (p *Placement) snapshotLabels(indexLabel string, index int, latest bool) Object {
	return Object{kube.LabelParent: p.Name, indexLabel: strconv.Itoa(index), kube.LabelLatestSnapshot: strconv.FormatBool(latest)}
}

func (p *Placement) putResourceSnapshot() {
	metadata := Object{"name": p.Name, "namespace": p.Name}
	pods := Object{"spec": Object{"containers": []Object{{"name": p.Name, "image": fmt.Sprintf("%s:1.%d", p.Name, p.index)}}}}
	p.hub.noteRelease(p.Name)
	p.hub.Put(p.resourceSnapshot(), Object{
		"labels": p.snapshotLabels(kube.LabelResourceIndex, p.index, true),
		"spec": Object{"selectedResources": []Object{
			{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": Object{"password": []byte(SecretValue)}},
			{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": Object{"replicas": 2, "template": pods}},
		}},
	})
}

// Schedule gives a binding to each cluster that lacks one, and then the scheduler's answer.
func (p *Placement) Schedule(clusters ...string) {
	p.clusters = clusters
	decisions := make([]Object, len(clusters))
	for i, cluster := range clusters {
		decisions[i] = decision(cluster)
		if p.hub.Get(p.Binding(cluster)) == nil {
			p.hub.Put(p.Binding(cluster), Object{"labels": Object{kube.LabelParent: p.Name}, "spec": p.bindingSpec(cluster, "Scheduled", "")})
		}
	}
	scheduled := p.hub.condition("Scheduled", events.True, "SchedulingPolicyFulfilled", "simulated", 1)
	if len(clusters) < p.wanted() {
		scheduled = p.hub.condition("Scheduled", events.False, "SchedulingPolicyUnfulfilled", "simulated", 1)
	}
	p.hub.Put(p.policySnapshot(), Object{"status": Object{
		"observedCRPGeneration": p.hub.Generation(p.Ref()), "conditions": []Object{scheduled}, "targetClusters": decisions,
	}})
}

// wanted returns how many clusters the policy asks for, or 0.
func (p *Placement) wanted() int {
	policy, _ := p.hub.Get(p.Ref())["spec"].(Object)["policy"].(Object)
	number, _ := policy["numberOfClusters"].(int)
	names, _ := policy["clusterNames"].([]string)
	return max(number, len(names))
}

func decision(cluster string) Object {
	return Object{"clusterName": cluster, "selected": true, "reason": "simulated"}
}

func (p *Placement) bindingSpec(cluster, state, resourceSnapshot string) Object {
	return Object{
		"state": state, "targetCluster": cluster, "clusterDecision": decision(cluster),
		"schedulingPolicySnapshotName": p.Name + "-0", "resourceSnapshotName": resourceSnapshot,
	}
}

// Guard gives the placement a disruption budget, whose field is "minAvailable" or "maxUnavailable".
func (p *Placement) Guard(field string, limit any) {
	p.hub.Put(events.Ref{Kind: events.KindBudget, Name: p.Name}, Object{"spec": Object{field: limit}})
}

// Evict requests an eviction.
func (p *Placement) Evict(request, cluster string) {
	p.hub.Put(events.Ref{Kind: events.KindEviction, Name: request}, Object{"spec": Object{"placementName": p.Name, "clusterName": cluster}})
}

// StartRemoving marks a cluster's binding as deleting.
func (p *Placement) StartRemoving(cluster string) {
	p.hub.Put(p.Binding(cluster), Object{"deletionTimestamp": p.hub.timestamp()})
}

// Settle writes the hub's own answer to a valid eviction.
func (h *Hub) Settle(request string, executed events.ConditionStatus) {
	reason := "ClusterResourcePlacementEvictionNotExecuted"
	if executed == events.True {
		reason = "ClusterResourcePlacementEvictionExecuted"
	}
	h.Put(events.Ref{Kind: events.KindEviction, Name: request}, Object{"status": Object{"conditions": []Object{
		h.condition(kube.ConditionValid, events.True, "ClusterResourcePlacementEvictionValid", "simulated", 1),
		h.condition(kube.ConditionExecuted, executed, reason, "simulated", 1),
	}}})
}
