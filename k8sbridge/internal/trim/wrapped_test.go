package trim_test

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
)

func snapshotEvent(t *testing.T, index int, suffix, resources string) string {
	t.Helper()
	return watchEvent(t, time.Duration(index)*time.Second, events.KindClusterResourceSnapshot, fmt.Sprintf(
		`metadata: {name: web-%d-%s, labels: {kubernetes-fleet.io/parent-CRP: web, kubernetes-fleet.io/resource-index: "%[1]d"}}`+
			"\nspec: {selectedResources: [%[3]s]}", index, suffix, resources))
}

func recorded(t *testing.T, recording ...string) []events.ObjectChange {
	t.Helper()
	changes, _ := simtest.ObjectChanges(t, simtest.Facts(t, logtest.Must(readText(strings.Join(recording, "")))(t)))
	return changes
}

func TestWrappedObjectsAreComparedAndLeaveNoTrace(t *testing.T) {
	resources := func(secret, image string, replicas int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {image: %[1]s}, spec: {replicas: {k: %[1]s}}},
  {apiVersion: v1, kind: ConfigMap, metadata: {name: same}, data: {k: CANARY}},
  {apiVersion: apps/v1, kind: Deployment, metadata: {name: api, annotations: {a: CANARY}}, spec: {replicas: %[3]d,
    template: {spec: {containers: [{image: %[2]q, args: [CANARY], env: [{name: image, value: CANARY}]}]}}}}`, secret, image, replicas)
	}
	policy := func(generation int, severity, secret string) string {
		return watchEvent(t, time.Minute, events.KindPolicy, fmt.Sprintf(`metadata: {name: p, namespace: ns, generation: %d}
spec: {policy-templates: [{objectDefinition: {kind: C, metadata: {name: t}, spec: {severity: %s, replicas: %s}}}]}`, generation, severity, secret))
	}
	const deployment = `{"kind":"Deployment.apps","name":"api",`
	changes := recorded(t,
		snapshotEvent(t, 0, "snapshot", resources("CANARY1", "api:1", 2)),
		snapshotEvent(t, 1, "snapshot", resources("CANARY2", "api:2", 3)),
		snapshotEvent(t, 2, "snapshot", "{apiVersion: v1, kind: Service, metadata: {name: new}}"),
		snapshotEvent(t, 2, "0", resources("CANARY2", "two CANARY words", 3)),
		policy(1, "high", "CANARY1"), policy(2, "low", "CANARY1"), policy(3, "low", "CANARY2"),
	)
	for i, want := range []string{
		`null`,
		`{"since":0,"changed":[` + deployment + `"values":[{"path":"/spec/replicas","before":"2","after":"3"},` +
			`{"path":"/spec/template/spec/containers/0/image","before":"api:1","after":"api:2"}]},{"kind":"Secret","name":"db","other":true}]}`,
		`{"since":1,"new":[{"kind":"Service","name":"new"}]}`,
		`{"since":1,"changed":[` + deployment + `"other":true}]}`,
		`null`, `{"since":1}`, `{"since":2,"changed":[{"kind":"C","name":"t","other":true}]}`,
	} {
		if got := logtest.Must(events.Marshal(changes[i].Contents))(t); string(got) != want {
			t.Errorf("fact %d:\n got %s\nwant %s", i, got, want)
		}
	}
	if log := logtest.Must(events.Marshal(changes))(t); regexp.MustCompile(`CANARY|[0-9a-f]{12}`).Match(log) {
		t.Errorf("a marker or a digest is in %s", log)
	}
}

// Whatever its form, a digest of a secret would differ with the secret.
func TestTheLogIsTheSameWhateverASecretHolds(t *testing.T) {
	log := func(before, after string) []byte {
		db := "{apiVersion: v1, kind: Secret, metadata: {name: db}, data: {k: %s}}"
		input := logtest.Must(readText(snapshotEvent(t, 0, "snapshot", fmt.Sprintf(db, before)) + snapshotEvent(t, 1, "snapshot", fmt.Sprintf(db, after))))(t)
		return logtest.Must(events.Marshal(simtest.Facts(t, input)))(t)
	}
	if !bytes.Equal(log("a", "b"), log("c", "d")) || bytes.Equal(log("a", "b"), log("a", "a")) {
		t.Error("the log should show that the secret changed, and nothing else of it")
	}
}

func TestAComparisonIsBounded(t *testing.T) {
	many := func(value string) (resources string) {
		for i := range 600 {
			resources += fmt.Sprintf("{kind: ConfigMap, metadata: {name: c%d}, data: {k: %s}},", i, value)
		}
		return resources
	}
	contents := recorded(t, snapshotEvent(t, 0, "snapshot", many("a")), snapshotEvent(t, 1, "snapshot", many("b")))[1].Contents
	if size := len(logtest.Must(events.Marshal(contents))(t)); !contents.Partial || size > 32<<10 {
		t.Errorf("got %d bytes, and partial is %t", size, contents.Partial)
	}
}

func TestAFactNamesTheNewestFieldManagersUnlessTheStatusWasWrittenSince(t *testing.T) {
	event := func(state, entries string) string {
		entries = regexp.MustCompile(`@(\d)`).ReplaceAllString(entries, `, time: "2030-01-01T00:00:0${1}Z"`)
		return watchEvent(t, time.Minute, events.KindPolicySet, "metadata: {name: a, managedFields: ["+entries+"]}\nspec: {description: "+state+"}")
	}
	var got []string
	for _, change := range recorded(t,
		event("a", "{manager: helm@1}, {manager: hub, subresource: status@2}"),
		event("b", "{manager: helm@1}, {manager: hub, subresource: status@3}"),
		event("c", "{manager: helm@1}, {manager: kubectl-edit@4}, {manager: hub, subresource: status@4}"),
		event("c", "{manager: argo@5}"),
		event("d", "{manager: kubectl-edit@6}, {manager: argo@6}, {manager: undated}"),
	) {
		if change.Via == nil {
			got = append(got, "none")
		} else {
			got = append(got, fmt.Sprint(change.Via.Managers, change.Via.Time.Second()))
		}
	}
	if want := "[helm] 1, none, [kubectl-edit] 4, [argo kubectl-edit] 6"; strings.Join(got, ", ") != want {
		t.Errorf("got %q, want %s", got, want)
	}
}
