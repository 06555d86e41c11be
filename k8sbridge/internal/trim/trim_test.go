package trim_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func readText(text string) (*k8sbridge.Input, error) {
	return k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: strings.NewReader(text)})
}

func TestNoSecretReachesTheLog(t *testing.T) {
	const fleet, policy = "apiVersion: placement.kubernetes-fleet.io/v1beta1\n", "apiVersion: policy.open-cluster-management.io/v1\n"
	for name, c := range map[string]struct{ manifest, kept string }{
		"resource snapshot": {fleet + `kind: ClusterResourceSnapshot
metadata: {name: s, annotations: {kubernetes-fleet.io/resource-hash: CANARY}, managedFields: [{manager: m, time: "2030-01-01T00:00:00Z", fieldsV1: {"f:CANARY": {}}}]}
spec: {selectedResources: [{apiVersion: v1, kind: Secret, data: {k: CANARY}, metadata: {name: db, annotations: {a: CANARY}}}]}`, `"name":"db"`},
		"snapshot of an odd shape": {fleet + `kind: ResourceSnapshot
metadata: {name: odd}
spec: {selectedResources: [CANARY, {kind: {k: CANARY}}], more: CANARY}`, `"name":"odd"`},
		"policy templates": {policy + `kind: Policy
metadata: {name: p, annotations: {kubectl.kubernetes.io/last-applied-configuration: CANARY, kapp.k14s.io/original: CANARY}}
spec:
  policy-templates:
  - objectDefinition: {kind: Secret, metadata: {name: direct}, data: {k: CANARY}}
  - objectDefinition:
      kind: ConfigurationPolicy
      spec:
        object-templates-raw: CANARY
        object-templates: [{objectDefinition: {kind: Secret, metadata: {name: inner}, stringData: {k: CANARY}}}]
status: {details: [{templateMeta: {annotations: {kubectl.kubernetes.io/last-applied-configuration: CANARY}}}]}`, `"name":"inner"`},
		"policy of an odd shape": {policy + "kind: Policy\nmetadata: {name: odd}\nspec: {policy-templates: {k: CANARY}}", `"name":"odd"`},
		"malformed policy":       {policy + "kind: Policy\nmetadata: {name: p}\nspec: {disabled: CANARY}", "spec.disabled must be"},
		"drift and diff": {fleet + `kind: ClusterResourceBinding
metadata: {name: b}
status:
  driftedPlacements:
  - {kind: Secret, name: db, observedDrifts: [{path: /data/k, valueInHub: CANARY, valueInMember: CANARY}]}
  - kind: Deployment
    observedDrifts:
    - {path: /metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration, valueInHub: CANARY}
    - {path: /metadata/annotations, valueInHub: CANARY}
    - {path: /spec/replicas, valueInHub: seven}
  diffedPlacements: [{kind: Secret, observedDiffs: [{path: /data/k, valueInMember: CANARY}]}]`, "seven"},
		"wrappers": {fleet + `kind: ClusterResourceBinding
metadata: {name: b}
status:
  driftedPlacements:
  - {kind: ManifestWorkReplicaSet, observedDrifts: [{path: /spec/manifestWorkTemplate/workload/manifests/0/data/k, valueInHub: CANARY}]}
  - {kind: Work, observedDrifts: [{path: /spec/workload/manifests/0/spec/replicas, valueInHub: CANARY}]}
  - {kind: Object, observedDrifts: [{path: /spec/forProvider/manifest/data/k, valueInMember: CANARY}]}
  - {kind: ConfigMap, observedDrifts: [{path: /data/secret.yaml, valueInHub: CANARY}]}`, `{"path":"/data/secret.yaml"}`},
		"misspelt and misindented templates": {policy + `kind: Policy
metadata: {name: p, annotations: {kapp.k14s.io/original-diff: CANARY}}
spec: {policyTemplates: [{objectDefinition: {data: {k: CANARY}}}], remediationAction: {data: CANARY}}
policy-templates: [{objectDefinition: {data: {k: CANARY}}}]`, `"name":"p"`},
		"per-cluster lists": {fleet + `kind: ClusterResourcePlacement
metadata: {name: web}
status: {observedResourceIndex: seven, placementStatuses: [{driftedPlacements: [{observedDrifts: [{valueInHub: CANARY}]}]}]}`, "seven"},
		"override": {fleet + `kind: ResourceOverride
metadata: {name: o, annotations: {kubectl.kubernetes.io/last-applied-configuration: CANARY}}
spec: {policy: {overrideRules: [{jsonPatchOverrides: [{op: add, path: /data/k, value: CANARY}, {op: add, path: /data, value: {k: CANARY}}]}]}}`, `"path":"/data/k"`},
		"override snapshot": {fleet + `kind: ClusterResourceOverrideSnapshot
metadata: {name: o-0}
spec: {overrideHash: CANARY, overrideSpec: {policy: {overrideRules: [{jsonPatchOverrides: [{path: /data/k, value: CANARY}]}]}}}`, `"path":"/data/k"`},
		"manifest work": {`apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: w, namespace: east, annotations: {open-cluster-management.io/config-spec-hash: CANARY}}
spec:
  workload: {manifests: [{kind: Secret, metadata: {name: db, annotations: {a: CANARY}}, data: {k: CANARY}}, {kind: List, items: [{data: {k: CANARY}}]}]}
  manifestConfigs: [{conditionRules: [{celExpressions: [CANARY], message: CANARY, messageExpression: CANARY}], feedbackRules: [{jsonPaths: [{path: CANARY}]}]}]
status:
  conditions: [{type: Degraded, reason: ConditionRulesAggregated, message: CANARY}]
  resourceStatus:
    manifests:
    - {resourceMeta: {kind: Secret}, conditions: [{type: Applied, message: CANARY}], statusFeedback: {values: [{fieldValue: {string: CANARY, jsonRaw: CANARY}}]}}
    - {resourceMeta: {ordinal: 1}, conditions: [{type: Applied, message: CANARY}]}
    - resourceMeta: {kind: Deployment}
      conditions:
      - {type: Applied, message: over quota}
      - {type: Applied, message: 'invalid: {"env":"CANARY"}'}
      - {type: Applied, message: 'invalid: map[env:CANARY]'}
      - {type: Complete, reason: ConditionRuleEvaluated, message: CANARY}
      - {type: StatusFeedbackSynced, message: CANARY}`, "over quota"},
		"manifest work replica set": {`apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: s, namespace: shop}
spec: {manifestWorkTemplate: {workload: {manifests: [{kind: Secret, metadata: {name: db}, stringData: {k: CANARY}}]}}}`, `"name":"db"`},
		"recorded resources": {`apiVersion: v1
kind: Secret
type: Opaque
metadata: {name: db, namespace: shop, annotations: {note: CANARY}}
data: {k: CANARY}`, "Opaque"},
	} {
		t.Run(name, func(t *testing.T) {
			settings, log := events.DefaultSettings(), []byte{}
			settings.RecordResources = true
			logtest.Must(logtest.Must(readText(c.manifest))(t).Evaluate(settings, start, func(fact events.Fact) error {
				log = append(log, fact.Data...)
				return nil
			}))(t)
			if bytes.Contains(log, []byte("CANARY")) || !bytes.Contains(log, []byte(c.kept)) {
				t.Errorf("want %s and no canary, got %s", c.kept, log[bytes.Index(log, []byte(`{"change"`)):])
			}
		})
	}
}

func TestADifferenceKeepsItsValuesOnlyWhereTheyAreHarmless(t *testing.T) {
	const container = "/spec/template/spec/containers/0"
	for _, c := range []struct {
		path, value string
		kept        bool
	}{
		{"/spec/replicas", "3", true},
		{"/metadata/labels/app.kubernetes.io~1version", "1.2", true},
		{"/spec/strategy/rollingUpdate/maxSurge", "25%", true},
		{container + "/image", "example.com:5000/web@sha256:0a1b", true},
		{"/spec/jobTemplate" + container + "/resources/limits/cpu", "500m", true},
		{container, "word", false},
		{container + "/env/0/value", "word", false},
		{container + "/args/0", "word", false},
		{container + "/image/pullSecret", "word", false},
		{container + "/image", "map[password:word]", false},
		{"/spec/replicas\n", "word", false},
		{"/metadata/annotations/note", "word", false},
		{"", "word", false},
	} {
		status := fmt.Sprintf("status: {diffedPlacements: [{kind: Any, observedDiffs: [{path: %q, valueInHub: other, valueInMember: %q}]}]}", c.path, c.value)
		for _, whole := range []bool{false, true} {
			options := k8sbridge.ReadOptions{Stdin: bytes.NewReader(objectOf(t, events.KindResourceBinding, status)), KeepPayloads: whole}
			changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(k8sbridge.ReadFiles([]string{"-"}, options))(t)))
			want := fmt.Sprintf(`[{"path":%q}]`, c.path)
			if c.kept || whole {
				want = fmt.Sprintf(`[{"path":%q,"valueInHub":"other","valueInMember":%q}]`, c.path, c.value)
			}
			if !strings.Contains(string(changes[0].Object), want) {
				t.Errorf("want %s in %s", want, changes[0].Object)
			}
		}
	}
}

func importRecording(t *testing.T, s *logtest.Server, recording []byte) k8sbridge.ImportResult {
	t.Helper()
	return logtest.Must(logtest.Must(readText(string(recording)))(t).Import(t.Context(), s.Hub, k8sbridge.ImportOptions{}))(t)
}

func TestTenThousandHeartbeatsAddFewerThanAHundredFacts(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	var clusters []string
	for i := range 100 {
		clusters = append(clusters, "c"+strings.Repeat("x", i))
		hub.Join(clusters[i], nil)
	}
	before := importRecording(t, s, hub.Recording())
	for range 100 {
		hub.Wait(15 * time.Second)
		for _, cluster := range clusters {
			hub.Heartbeat(cluster)
		}
	}
	result := importRecording(t, s, hub.Recording())
	changes, _ := simtest.ObjectChanges(t, s.Facts(t)[before.Head.Sequence:])
	if result.Objects != 10_000 || result.Facts >= 100 || len(changes) > 0 {
		t.Errorf("%d updates added %d facts, %d of them about objects", result.Objects, result.Facts, len(changes))
	}
}

func TestHeartbeatsLapseAndUsageIsSampled(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	hub.Join("quiet", nil)
	hub.Join("busy", nil)
	for minute := 1; minute <= 130; minute++ {
		hub.Wait(time.Minute)
		hub.Heartbeat("busy")
		if minute >= 128 {
			hub.Heartbeat("quiet")
		}
	}
	importRecording(t, s, hub.Recording())
	var got []string
	changes, times := simtest.ObjectChanges(t, s.Facts(t))
	for i, change := range changes {
		if change.Kind == events.KindMemberCluster {
			got = append(got, change.Name+" "+string(change.Heartbeat)+" "+times[i].Sub(start).String())
		}
	}
	const want = "quiet alive 0s, busy alive 0s, quiet lapsed 5m30s, busy alive 1h0m0s, busy alive 2h0m0s, quiet alive 2h8m0s"
	if strings.Join(got, ", ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, ", "), want)
	}
}

func TestAnObjectThatNoServerCouldStoreIsMalformed(t *testing.T) {
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	hub := sim.NewHub(start)
	hub.Put(events.Ref{Kind: events.KindPolicySet, Name: "wordy"}, sim.Object{"spec": sim.Object{"description": strings.Repeat("word ", 280_000)}})
	hub.Put(events.Ref{Kind: events.KindPolicySet, Name: "noisy"}, sim.Object{"spec": sim.Object{"description": base64.StdEncoding.EncodeToString(noise)}})
	changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(readText(string(hub.Recording())))(t)))
	if len(changes[0].Object) < 1_400_000 || !strings.Contains(changes[1].Error, "even when compressed") {
		t.Errorf("got an object of %d bytes, and the error %q", len(changes[0].Object), changes[1].Error)
	}
}

func TestARunsStepIsRecordedInTheSameSpaceInAnyFleet(t *testing.T) {
	lastStep := func(size int) string {
		hub, clusters := sim.NewHub(start), make([]string, size)
		for i := range clusters {
			clusters[i] = fmt.Sprintf("c%03d", i)
		}
		run := hub.Place("", "web", sim.PickAll(), clusters...).StartRun("r", sim.Stage{Name: "all", Clusters: clusters})
		for _, cluster := range clusters[:12] {
			run.Begin(cluster)
		}
		run.Finish(clusters[0])
		changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, simtest.Read(t, hub.Recording())))
		return string(changes[len(changes)-1].Object)
	}
	const summary = `"clusterSummary":{"failed":0,"succeeded":1,"total":300,"updating":11,"updatingNames":["c001","c002",`
	if few, many := lastStep(20), lastStep(300); len(many) > len(few)+10 || !strings.Contains(many, summary) {
		t.Errorf("among 20 clusters the fact has %d bytes, and among 300 it is %s", len(few), many)
	}
}
