package sim

import (
	"fmt"
	"slices"

	"github.com/fleetfold/fleetfold/events"
)

const workGroup = "work.open-cluster-management.io"

// A WorkSet is a ManifestWorkReplicaSet, with its ManifestWorks.
type WorkSet struct {
	hub *Hub
	events.NamespacedName
	clusters []string
	// version is that of the template, and updated are the clusters that have it.
	version int
	updated []string
}

// Deploy creates a set for some clusters, and gives none its ManifestWork yet.
func (h *Hub) Deploy(namespace, name string, clusters ...string) *WorkSet {
	s := &WorkSet{hub: h, NamespacedName: events.NamespacedName{Namespace: namespace, Name: name}, clusters: clusters}
	s.Release()
	return s
}

// Ref returns the reference of the set itself.
func (s *WorkSet) Ref() events.Ref {
	return events.Ref{Kind: events.KindOf(workGroup, "ManifestWorkReplicaSet"), Namespace: s.Namespace, Name: s.Name}
}

// Work returns the reference of the set's ManifestWork on a cluster.
func (s *WorkSet) Work(cluster string) events.Ref {
	return events.Ref{Kind: events.KindOf(workGroup, "ManifestWork"), Namespace: cluster, Name: s.Name}
}

func (s *WorkSet) template() Object {
	metadata := Object{"name": s.Name, "namespace": s.Namespace}
	return Object{"workload": Object{"manifests": []Object{
		{"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": Object{"password": SecretValue}},
		{"apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": metadata, "spec": Object{"minReadySeconds": s.version}},
	}}}
}

// Release edits the template. The clusters keep the old one until it is their turn.
func (s *WorkSet) Release() {
	s.version, s.updated = s.version+1, nil
	s.hub.Put(s.Ref(), Object{"spec": Object{
		"manifestWorkTemplate": s.template(), "placementRefs": []Object{{"name": s.Name, "rolloutStrategy": Object{"type": "Progressive"}}},
	}})
	s.count()
}

// Begin hands the latest template to a cluster.
func (s *WorkSet) Begin(cluster string) {
	s.hub.Put(s.Work(cluster), Object{"labels": Object{workGroup + "/manifestworkreplicaset": s.Namespace + "." + s.Name}, "spec": s.template()})
	if !slices.Contains(s.updated, cluster) {
		s.updated = append(s.updated, cluster)
	}
	s.count()
}

func (s *WorkSet) count() {
	progress := fmt.Sprintf("1 (%d / %d clusters applied)", len(s.updated), len(s.clusters))
	s.hub.Put(s.Ref(), Object{"status": Object{
		"summary": Object{"total": len(s.updated)}, "placementSummary": []Object{{"name": s.Name, "availableDecisionGroups": progress}},
	}})
}

// Succeed has a cluster report its manifests as applied and available.
func (s *WorkSet) Succeed(cluster string) {
	s.report(cluster, events.True, "AppliedManifestWorkComplete", "")
}

// Fail has a cluster report that it could not apply the DaemonSet.
func (s *WorkSet) Fail(cluster, message string) {
	s.report(cluster, events.False, "AppliedManifestWorkFailed", message)
}

// RollOut brings clusters to the latest template at once.
func (s *WorkSet) RollOut(clusters ...string) {
	for _, cluster := range clusters {
		s.Begin(cluster)
		s.Succeed(cluster)
	}
}

func (s *WorkSet) report(cluster string, applied events.ConditionStatus, reason, message string) {
	generation := s.hub.Generation(s.Work(cluster))
	s.hub.Put(s.Work(cluster), Object{"status": Object{
		"conditions": []Object{
			s.hub.condition("Applied", applied, reason, "", generation), s.hub.condition("Available", events.True, "ResourcesAvailable", "", generation),
		},
		"resourceStatus": Object{"manifests": []Object{{
			"resourceMeta":   Object{"ordinal": 1, "group": "apps", "version": "v1", "kind": "DaemonSet", "namespace": s.Namespace, "name": s.Name},
			"conditions":     []Object{s.hub.condition("Applied", applied, reason, message, generation)},
			"statusFeedback": Object{"values": []Object{{"name": "token", "fieldValue": Object{"type": "String", "string": SecretValue}}}},
		}}},
	}})
}

// agentRelease fails on its second cluster for long enough to be stuck.
func agentRelease(hub *Hub) []step {
	agent := hub.Deploy("ops", "log-agent", "east-1", "edge-2", "west-1")
	agent.RollOut(agent.clusters...)
	return []step{
		{7, agent.Release},
		{7, func() { agent.Begin("east-1") }},
		{8, func() { agent.Succeed("east-1") }},
		{8, func() { agent.Begin("edge-2") }},
		{8, func() { agent.Fail("edge-2", "host paths are forbidden by the namespace's pod security level") }},
		{23, func() { agent.Succeed("edge-2") }},
		{23, func() { agent.Begin("west-1") }},
		{24, func() { agent.Succeed("west-1") }},
	}
}

// keepDeploying releases to all clusters at once, each of which applies it in its own time.
func (f *Fleet) keepDeploying(s *WorkSet) {
	f.after(600, 1800, func() {
		s.Release()
		for _, cluster := range s.clusters {
			s.Begin(cluster)
			f.onCluster(cluster, 2, 20, func() { s.Succeed(cluster) })
		}
		f.keepDeploying(s)
	})
}
