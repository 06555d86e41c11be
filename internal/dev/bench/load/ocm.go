package load

import (
	"fmt"
	"strings"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/events/kube"
)

const (
	// PolicyNamespace holds the root policies.
	PolicyNamespace = "policies"
	// decisionSize is how many clusters OCM puts in one PlacementDecision.
	decisionSize = 100
	// keptReports is the length of a replica's history.
	keptReports = 3
	everywhere  = "all-clusters"
)

func managedName(i int) string { return fmt.Sprintf("site-%05d", i) }

// PolicyName returns the name of a fleet's ith root policy.
func PolicyName(i int) string { return fmt.Sprintf("baseline-%02d", i) }

func (f *Fleet) managedCluster(i int) Object {
	ref := events.Ref{Kind: events.KindManagedCluster, Name: managedName(i)}
	return f.finish(draft{
		Ref: ref, version: "v1", labels: fmt.Sprintf(`"name":"%s","zone":"z%d"`, ref.Name, i%7),
		body: fmt.Sprintf(`"spec":{"hubAcceptsClient":true,"leaseDurationSeconds":60},"status":{"conditions":[%s]}`,
			condition("ManagedClusterConditionAvailable", events.True, "ManagedClusterAvailable", "Its agent renews its lease", f.created(ref))),
	})
}

const controls = `"` + kube.AnnotationCategories + `":"CM Configuration Management","` +
	kube.AnnotationControls + `":"CM-2 Baseline Configuration","` + kube.AnnotationStandards + `":"NIST SP 800-53"`

func (f *Fleet) policySpec(name string) string {
	payload := `,"spec":{"limits":[{"default":{"cpu":"500m","memory":"512Mi"},"type":"Container"}]}`
	if f.Trimmed {
		payload = ""
	}
	return fmt.Sprintf(`"spec":{"disabled":false,"policy-templates":[{"objectDefinition":{"apiVersion":"policy.open-cluster-management.io/v1",`+
		`"kind":"ConfigurationPolicy","metadata":{"name":"%[1]s"},"spec":{"object-templates":[{"complianceType":"musthave","objectDefinition":`+
		`{"apiVersion":"v1","kind":"LimitRange","metadata":{"name":"%[1]s","namespace":"default"}%[2]s}}],"severity":"medium"}}}],"remediationAction":"inform"}`,
		name, payload)
}

func inPolicies(kind events.Kind, name string) events.Ref {
	return events.Ref{Kind: kind, Namespace: PolicyNamespace, Name: name}
}

func (f *Fleet) rootPolicy(i int) Object {
	return f.finish(draft{Ref: inPolicies(events.KindPolicy, PolicyName(i)), version: "v1", annotations: controls, body: f.policySpec(PolicyName(i))})
}

func (f *Fleet) policyPlacement(int) Object {
	return f.finish(draft{Ref: inPolicies(events.KindOCMPlacement, everywhere), version: "v1beta1", body: `"spec":{}`})
}

func (f *Fleet) placementDecision(i int) Object {
	var decisions []string
	for n := i * decisionSize; n < min((i+1)*decisionSize, f.Managed); n++ {
		decisions = append(decisions, fmt.Sprintf(`{"clusterName":"%s","reason":""}`, managedName(n)))
	}
	return f.finish(draft{
		Ref: inPolicies(events.KindPlacementDecision, fmt.Sprintf("%s-decision-%d", everywhere, i+1)), version: "v1beta1",
		labels: fmt.Sprintf(`"%s":"%s"`, kube.LabelPlacement, everywhere),
		body:   `"status":{"decisions":[` + strings.Join(decisions, ",") + `]}`,
	})
}

func (f *Fleet) placementBinding(i int) Object {
	typed := func(kind events.Kind, name string) string {
		return fmt.Sprintf(`{"apiGroup":"%s","kind":"%s","name":"%s"}`, kind.Group(), kind.Name(), name)
	}
	return f.finish(draft{
		Ref: inPolicies(events.KindPlacementBinding, PolicyName(i)), version: "v1",
		body: fmt.Sprintf(`"placementRef":%s,"subjects":[%s]`, typed(events.KindOCMPlacement, everywhere), typed(events.KindPolicy, PolicyName(i))),
	})
}

const (
	labelClusterName      = "policy.open-cluster-management.io/cluster-name"
	labelClusterNamespace = "policy.open-cluster-management.io/cluster-namespace"
)

var replicaFields = `"f:metadata":{` +
	managed("annotations", "argocd.argoproj.io/compare-options "+kube.AnnotationCategories+" "+kube.AnnotationControls+" "+kube.AnnotationStandards) + "," +
	managed("labels", labelClusterName+" "+labelClusterNamespace+" "+kube.LabelRootPolicy) + "}," +
	managed("spec", "disabled policy-templates remediationAction") + "," + managed("status", "compliant details")

func complianceOf(healthy bool) events.Compliance {
	if healthy {
		return events.Compliant
	}
	return events.NonCompliant
}

func (f *Fleet) replica(i int) Object {
	owner, cluster, s := PolicyName(i/f.Managed), managedName(i%f.Managed), f.replicas.states[i]
	ref := events.Ref{Kind: events.KindPolicy, Namespace: cluster, Name: PolicyNamespace + "." + owner}
	var history []string
	for age := range min(s.flips+1, keptReports) {
		at, finding := s.flipped[age], "Compliant; the limit range %s in namespace default is as required"
		if age == s.flips {
			at = f.created(ref)
		}
		if (s.flips-age)%2 == 1 {
			finding = "NonCompliant; the limit range %s is missing from namespace default"
		}
		history = append(history, fmt.Sprintf(`{"eventName":"%s.%x","lastTimestamp":"%s","message":"`+finding+`"}`,
			ref.Name, at.UnixNano()+int64(noise(cluster+stamp(at))%1e6), stamp(at), owner))
	}
	annotations := controls
	if !f.Trimmed {
		annotations = `"argocd.argoproj.io/compare-options":"IgnoreExtraneous",` + controls
	}
	object := f.finish(draft{
		Ref: ref, version: "v1", fields: replicaFields,
		annotations: annotations,
		labels:      fmt.Sprintf(`"%s":"%s","%s":"%[2]s","%[4]s":"%[5]s"`, labelClusterName, cluster, labelClusterNamespace, kube.LabelRootPolicy, ref.Name),
		body: fmt.Sprintf(`%s,"status":{"compliant":"%s","details":[{"compliant":"%[2]s","history":[%[3]s],"templateMeta":{"name":"%[4]s"}}]}`,
			f.policySpec(owner), complianceOf(s.healthy()), strings.Join(history, ","), owner),
	})
	object.Cluster, object.Owner, object.Healthy = cluster, owner, s.healthy()
	return object
}
