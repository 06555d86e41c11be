package trim_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
)

// watchEvent returns a line that gives the object ns/a of a kind, with fields that are written as YAML.
func watchEvent(t *testing.T, after time.Duration, kind events.Kind, fields string) string {
	t.Helper()
	return fmt.Sprintf(`{"time":%q,"type":"MODIFIED","object":%s}`+"\n", start.Add(after).Format(time.RFC3339), objectOf(t, kind, fields))
}

func objectOf(t *testing.T, kind events.Kind, fields string) jsontext.Value {
	t.Helper()
	if !strings.HasPrefix(fields, "metadata:") {
		fields = "metadata: {name: a, namespace: ns}\n" + fields
	}
	return logtest.Must(yaml.YAMLToJSON(fmt.Appendf(nil, "apiVersion: %s/v1\nkind: %s\n%s", kind.Group(), kind.Name(), fields)))(t)
}

func TestATimeAloneIsAChangeOnlyWhereARuleReadsIt(t *testing.T) {
	condition := func(conditionType, status string) string {
		return fmt.Sprintf(`{type: %s, status: "%s", lastTransitionTime: TIME}`, conditionType, status)
	}
	agent := func(condition string) string {
		return "agentStatus: [{type: MemberAgent, conditions: [" + condition + "]}]"
	}
	for _, c := range []struct {
		kind   events.Kind
		status string
		facts  int
	}{
		{events.KindClusterResourceBinding, "conditions: [" + condition("Applied", "False") + "]", 1},
		{events.KindResourceBinding, "failedPlacements: [{condition: " + condition("Applied", "False") + "}]", 1},
		{events.KindResourceBinding, "driftedPlacements: [{observationTime: TIME}]", 1},
		{events.KindResourceBinding, "diffedPlacements: [{observedDiffs: [{path: /data/renewed, valueInMember: TIME}]}]", 1},
		{events.KindResourceBinding, "driftedPlacements: [{firstDriftedObservedTime: TIME}]", 3},
		{events.KindClusterResourcePlacement, "conditions: [" + condition("ClusterResourcePlacementApplied", "False") + "]", 1},
		{events.KindClusterPolicySnapshot, "conditions: [" + condition("Scheduled", "False") + "]", 1},
		{events.KindOCMPlacement, "lastScoreUpdateTime: TIME", 1},
		{events.KindPolicy, "details: [{history: [{message: same, lastTimestamp: TIME, eventName: TIME}]}]", 1},
		{events.KindMemberCluster, agent(condition("Joined", "False")), 1},
		{events.KindMemberCluster, agent(condition("Healthy", "True")), 1},
		{events.KindMemberCluster, agent(condition("Healthy", "False")), 3},
		{events.KindMemberCluster, agent(condition("Healthy", "Unknown")), 3},
		{events.KindManagedCluster, "conditions: [" + condition("ManagedClusterConditionAvailable", "True") + "]", 1},
		{events.KindManagedCluster, "conditions: [" + condition("ManagedClusterConditionAvailable", "Unknown") + "]", 3},
	} {
		var recording string
		for _, after := range []time.Duration{0, 20 * time.Second, 40 * time.Second} {
			status := strings.ReplaceAll(c.status, "TIME", start.Add(after).Format(`"`+time.RFC3339+`"`))
			recording += watchEvent(t, after, c.kind, "status: {"+status+"}")
		}
		changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(readText(recording))(t)))
		if len(changes) != c.facts || changes[0].Error != "" {
			t.Errorf("%s with %s: want %d facts, got %+v", c.kind.Name(), c.status, c.facts, changes)
		}
	}
}

func TestAnotherOrderOfDriftedResourcesIsNoChange(t *testing.T) {
	var recording string
	for _, resources := range []string{"{name: a}, {name: b}", "{name: b}, {name: a}", "{name: b}"} {
		recording += watchEvent(t, 0, events.KindResourceBinding, "status: {driftedPlacements: ["+resources+"]}")
	}
	if changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(readText(recording))(t))); len(changes) != 2 {
		t.Errorf("got %+v", changes)
	}
}

func TestWhatAnEarlierReleaseKeptIsNoChange(t *testing.T) {
	const (
		annotated = "metadata: {name: a, namespace: ns, annotations: {argocd.argoproj.io/compare-options: IgnoreExtraneous}}\n"
		drifted   = "status: {driftedPlacements: [{kind: ConfigMap, observedDrifts: [{path: /data/k, valueInHub: v}]}]}"
		history   = "\nstatus: {details: [{templateMeta: {name: t, creationTimestamp: null}}]}"
	)
	s, recording := logtest.StartUnsynced(t), ""
	bodies := []events.Body{events.Coverage{Kinds: []events.KindCoverage{{Kind: events.KindPolicy, State: events.Watching}}}}
	for kind, c := range map[events.Kind]struct{ onHub, inLog string }{
		events.KindPolicySet:        {annotated + "spec: {unknown: 1}", annotated + "spec: {unknown: 1}"},
		events.KindResourceBinding:  {drifted, drifted},
		events.KindResourceSnapshot: {"", "spec: {selectedResources: []}"},
		events.KindPolicy: {
			"spec: {policy-templates: [{objectDefinition: {kind: K, metadata: {labels: {a: b}}, spec: {match: 1}}}, {}]}" + history,
			"spec: {policy-templates: [{objectDefinition: {kind: K}}, {objectDefinition: {}}]}" + history,
		},
	} {
		ref := events.Ref{Kind: kind, Namespace: "ns", Name: "a"}
		bodies = append(bodies, events.ObjectChange{Change: events.ObjectAdded, Ref: ref, Object: objectOf(t, kind, c.inLog)})
		recording += watchEvent(t, time.Minute, kind, c.onHub)
	}
	head := s.Append(t, start, bodies...)
	importRecording(t, s, []byte(recording+watchEvent(t, time.Minute, events.KindPolicySet, "spec: {policies: [new]}")))
	if changes, _ := simtest.ObjectChanges(t, s.Facts(t)[head.Sequence:]); len(changes) != 1 || !strings.Contains(string(changes[0].Object), "new") {
		t.Errorf("want the one real change, got %+v", changes)
	}
}
