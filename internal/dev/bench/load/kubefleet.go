package load

import (
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

func memberName(i int) string { return fmt.Sprintf("member-%05d", i) }

// PlacementName returns the name of a fleet's ith placement.
func PlacementName(i int) string { return fmt.Sprintf("service-%04d", i) }

// rings is the number of values of the label by which placements select members.
func (f *Fleet) rings() int { return f.Members / f.Spread }

// target returns the nth cluster of a placement.
func (f *Fleet) target(placement, n int) string { return memberName(placement%f.rings() + n*f.rings()) }

// Member returns the ith member cluster, with a heartbeat and a usage sample of this moment.
func (f *Fleet) Member(i int) Object {
	ref := events.Ref{Kind: events.KindMemberCluster, Name: memberName(i)}
	joined, sample := f.created(ref), noise(ref.Name+stamp(f.Now))
	return f.finish(draft{
		Ref: ref, version: "v1beta1", finalizers: `"kubernetes-fleet.io/membercluster-finalizer"`,
		labels: fmt.Sprintf(`"kubernetes-fleet.io/member-name":"%s","ring":"r%d","zone":"z%d"`, ref.Name, i%f.rings(), i%7),
		fields: memberFields,
		body: fmt.Sprintf(`"spec":{"heartbeatPeriodSeconds":60,"identity":{"kind":"ServiceAccount","name":"%[1]s","namespace":"fleet-system"}},`+
			`"status":{"agentStatus":[{"conditions":[%[2]s,%[3]s],"lastReceivedHeartbeat":"%[4]s","type":"MemberAgent"}],"conditions":[%[5]s,%[6]s],`+
			`"properties":{"kubernetes-fleet.io/node-count":{"observationTime":"%[4]s","value":"12"}},`+
			`"resourceUsage":{"allocatable":{"cpu":"46320m","memory":"160Gi"},"available":{"cpu":"%[7]dm","memory":"%[8]dKi"},`+
			`"capacity":{"cpu":"48","memory":"192Gi"},"observationTime":"%[4]s"}}`,
			ref.Name,
			condition("Healthy", events.True, "InternalMemberClusterHealthy", "", joined),
			condition("Joined", events.True, "InternalMemberClusterJoined", "", joined), stamp(f.Now),
			condition("ReadyToJoin", events.True, "MemberClusterReadyToJoin", "Its namespace and its role are in place", joined),
			condition("Joined", events.True, "MemberClusterJoined", "Every agent on the cluster has checked in now", joined),
			sample%40_000, sample>>20%150_000_000),
	})
}

var memberFields = managed("spec", "heartbeatPeriodSeconds identity") + "," + managedConditions("Joined ReadyToJoin")

func (f *Fleet) schedulingPolicy(placement int) string {
	return fmt.Sprintf(`{"affinity":{"clusterAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"clusterSelectorTerms":`+
		`[{"labelSelector":{"matchLabels":{"ring":"r%d"}}}]}}},"placementType":"PickAll"}`, placement%f.rings())
}

func (f *Fleet) placement(i int) Object {
	name := PlacementName(i)
	return f.finish(draft{
		Ref: events.Ref{Kind: events.KindClusterResourcePlacement, Name: name}, version: "v1beta1",
		finalizers: `"kubernetes-fleet.io/crp-cleanup","kubernetes-fleet.io/scheduler-cleanup"`,
		body: fmt.Sprintf(`"spec":{"policy":%s,"resourceSelectors":[{"group":"","kind":"Namespace","name":"%s","version":"v1"}],`+
			`"revisionHistoryLimit":10,"strategy":{"type":"RollingUpdate"}}`, f.schedulingPolicy(i), name),
	})
}

func clusterDecision(cluster string) string {
	return fmt.Sprintf(`{"clusterName":"%[1]s","clusterScore":{"affinityScore":0,"priorityScore":0},"reason":`+
		`"The cluster \"%[1]s\" meets every requirement of the policy, and no preference or spread constraint ranks it above or below another","selected":true}`, cluster)
}

// maxDecisions is how many clusters KubeFleet's CRD lets a snapshot list.
const maxDecisions = 1000

func (f *Fleet) policySnapshot(i int) Object {
	ref := events.Ref{Kind: events.KindClusterPolicySnapshot, Name: PlacementName(i) + "-0"}
	decisions := make([]string, f.Spread)
	for n := range decisions {
		decisions[n] = clusterDecision(f.target(i, n))
		if f.Spread > maxDecisions {
			decisions[n] = fmt.Sprintf(`{"clusterName":"%s","selected":true}`, f.target(i, n))
		}
	}
	return f.finish(draft{
		Ref: ref, version: "v1beta1",
		labels: fmt.Sprintf(`"%s":"true","%s":"%s","%s":"0"`, kube.LabelLatestSnapshot, kube.LabelParent, PlacementName(i), kube.LabelPolicyIndex),
		body: fmt.Sprintf(`"spec":{"policy":%s,"policyHash":"%016x"},"status":{"conditions":[%s],"observedCRPGeneration":1,"targetClusters":[%s]}`,
			f.schedulingPolicy(i), noise(ref.Name),
			condition("Scheduled", events.True, "SchedulingPolicyFulfilled", "The policy has all the clusters that it asks for", f.created(ref)),
			strings.Join(decisions, ",")),
	})
}

func (f *Fleet) resourceSnapshot(i int) Object {
	name := PlacementName(i)
	payload := `,"spec":{"replicas":3,"template":{"spec":{"containers":[{"image":"registry.example/service:1.4.2","name":"service"}]}}}`
	if f.Trimmed {
		payload = ""
	}
	return f.finish(draft{
		Ref: events.Ref{Kind: events.KindClusterResourceSnapshot, Name: name + "-0-snapshot"}, version: "v1beta1",
		labels: fmt.Sprintf(`"%s":"true","%s":"%s","%s":"0"`, kube.LabelLatestSnapshot, kube.LabelParent, name, kube.LabelResourceIndex),
		body: fmt.Sprintf(`"spec":{"selectedResources":[{"apiVersion":"v1","kind":"Namespace","metadata":{"name":"%[1]s"}},`+
			`{"apiVersion":"apps/v1","kind":"Deployment","metadata":{"name":"%[1]s","namespace":"%[1]s"}%[2]s}]}`, name, payload),
	})
}
