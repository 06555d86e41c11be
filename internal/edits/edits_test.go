package edits_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/replay"
)

var start = time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC)

func at(seconds float64) time.Time { return start.Add(time.Duration(seconds * float64(time.Second))) }

func stamp(seconds float64) string { return at(seconds).Format(time.RFC3339) }

// A scene is a recording of one kind's objects, and some requests on them.
type scene struct {
	t        *testing.T
	kind     events.Kind
	lines    string
	requests []events.Body
	revision int
}

// watch adds an event. metadata and rest are YAML, in which @N is a time.
func (s *scene) watch(seconds float64, event, metadata, rest string) {
	s.revision++
	text := fmt.Sprintf("{apiVersion: %s/v1, kind: %s, metadata: {resourceVersion: '%d', %s}, %s}", s.kind.Group(), s.kind.Name(), s.revision, metadata, rest)
	for n := 99; n >= 0; n-- {
		text = strings.ReplaceAll(text, fmt.Sprint("@", n), `"`+stamp(float64(n))+`"`)
	}
	s.lines += fmt.Sprintf(`{"time":%q,"type":%q,"object":%s}`+"\n", at(seconds).Format(time.RFC3339Nano), event, logtest.Must(yaml.YAMLToJSON([]byte(text)))(s.t))
}

// ask adds a request on the object a, unless it names a kind of its own.
func (s *scene) ask(seconds float64, user, verb string, q events.Request) {
	if q.Kind == "" {
		q.Ref = events.Ref{Kind: s.kind, Name: "a"}
	}
	q.User, q.Verb, q.Created, q.Received, q.Completed, q.AuditID = user, verb, verb == "create", at(seconds), at(seconds+0.01), "same"
	s.requests = append(s.requests, q)
}

func (s *scene) expect(want ...string) {
	s.t.Helper()
	server := logtest.StartUnsynced(s.t)
	simtest.Record(s.t, server.Hub, []byte(s.lines))
	if s.requests != nil {
		server.Append(s.t, at(100), s.requests...)
	}
	var got []string
	for _, e := range logtest.Must(replay.Edits(s.t.Context(), logtest.Must(server.Hub.Log(s.t.Context()))(s.t), replay.EditQuery{}))(s.t) {
		_, did, _ := strings.Cut(e.Summary, " was ")
		got = append(got, strings.Join(append([]string{did}, e.Details...), "; "))
	}
	if got, want := strings.Join(got, "\n"), strings.Join(want, "\n"); got != want {
		s.t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func budget(generation int, managers string) string {
	return fmt.Sprintf("name: a, uid: u, creationTimestamp: @0, generation: %d, managedFields: [%s]", generation, managers)
}

func TestAToolIsNamedOnlyForWhatItWrote(t *testing.T) {
	t.Parallel()
	s := scene{t: t, kind: events.KindBudget}
	s.watch(0.5, "ADDED", budget(1, "{manager: helm, time: @0}"), "spec: {minAvailable: 3, maxUnavailable: 1}")
	s.watch(10.1, "MODIFIED", budget(2, "{manager: helm, time: @0}, {manager: kubectl-edit, time: @10}"), "spec: {minAvailable: 2, maxUnavailable: 1}")
	s.watch(10.2, "MODIFIED", budget(3, "{manager: helm, time: @0}, {manager: kubectl-edit, time: @10}"), "spec: {minAvailable: 1, maxUnavailable: 1}")
	s.watch(10.3, "MODIFIED", budget(4, "{manager: kubectl-edit, time: @10}"), "spec: {minAvailable: 1}")
	s.watch(10.4, "MODIFIED", budget(4, "{manager: kubectl-edit, time: @10}, {manager: kubectl-label, time: @10}")+", labels: {tier: one}", "spec: {minAvailable: 1}")
	s.watch(20, "MODIFIED", budget(5, "{manager: argo, time: @20}")+", labels: {tier: one}", "spec: {minAvailable: 1, newer: field}")
	s.watch(25.1, "MODIFIED", budget(5, "{manager: kubectl-annotate, time: @25}")+", labels: {tier: one}, annotations: {a: b}", "spec: {minAvailable: 1}")
	s.watch(25.2, "MODIFIED", budget(5, "{manager: kubectl-annotate, time: @25}")+", annotations: {a: b}", "spec: {minAvailable: 1}")
	s.watch(30, "DELETED", budget(5, "{manager: argo, time: @20}"), "spec: {minAvailable: 1}")
	s.expect(
		"added via helm",
		"changed via kubectl-edit; spec.minAvailable: 3 -> 2",
		"changed via kubectl-edit; spec.minAvailable: 2 -> 1",
		"changed; spec.maxUnavailable: 1 -> none",
		`changed via kubectl-label; metadata.labels.tier: none -> "one"`,
		"changed via argo; changed, details not observed",
		`changed; metadata.labels.tier: "one" -> none`,
		"deleted",
	)
}

func TestTwoUsersWithinASecond(t *testing.T) {
	t.Parallel()
	const first, second = "; spec.minAvailable: 3 -> 2", "; spec.minAvailable: 2 -> 1"
	for name, c := range map[string]struct {
		ask  func(*scene)
		want [2]string
	}{
		"one after the other, out of order and twice": {func(s *scene) {
			s.ask(10.3, "node-admin", "patch", events.Request{})
			s.ask(10.1, "release-bot", "patch", events.Request{Impersonated: "deployer"})
			s.ask(10.3, "node-admin", "patch", events.Request{})
		}, [2]string{"release-bot as deployer (probable)", "node-admin (probable)"}},
		"at once": {func(s *scene) {
			s.ask(10.1, "release-bot", "patch", events.Request{})
			s.ask(10.105, "node-admin", "patch", events.Request{})
		}, [2]string{"node-admin or release-bot (ambiguous)", "node-admin or release-bot (ambiguous)"}},
		"at once, with responses": {func(s *scene) {
			s.ask(10.1, "release-bot", "patch", events.Request{Result: "3"})
			s.ask(10.105, "node-admin", "patch", events.Request{Result: "2"})
			s.ask(10.5, "on-call", "patch", events.Request{Result: "3"})
		}, [2]string{"node-admin (exact)", "release-bot (exact)"}},
		"by updates": {func(s *scene) {
			s.ask(10.1, "release-bot", "update", events.Request{Previous: "1"})
			s.ask(10.3, "node-admin", "update", events.Request{Previous: "2"})
		}, [2]string{"release-bot (exact)", "node-admin (exact)"}},
		"while one batch is late": {func(s *scene) {
			s.ask(10.3, "node-admin", "patch", events.Request{})
		}, [2]string{"node-admin or an unknown user (ambiguous)", "node-admin or an unknown user (ambiguous)"}},
		"beside another tool, second and object": {func(s *scene) {
			s.ask(10.1, "node-admin", "patch", events.Request{Manager: "argo"})
			s.ask(11, "node-admin", "patch", events.Request{})
			s.ask(10.2, "node-admin", "patch", events.Request{UID: "other"})
		}, [2]string{"an unknown user (no audit event fits)", "an unknown user (no audit event fits)"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scene{t: t, kind: events.KindBudget}
			s.watch(0.5, "ADDED", budget(1, "{manager: helm, time: @0}"), "spec: {minAvailable: 3}")
			s.watch(10.2, "MODIFIED", budget(2, "{manager: helm, time: @10}"), "spec: {minAvailable: 2}")
			s.watch(10.4, "MODIFIED", budget(3, "{manager: helm, time: @10}"), "spec: {minAvailable: 1}")
			s.ask(0.4, "installer", "create", events.Request{Manager: "helm"})
			c.ask(&s)
			s.expect("added by installer (exact) via helm", "changed by "+c.want[0]+" via helm"+first, "changed by "+c.want[1]+" via helm"+second)
		})
	}
}

func TestADeletionHasAnAuthor(t *testing.T) {
	t.Parallel()
	s := scene{t: t, kind: events.KindBudget}
	life := func(from float64, metadata string) {
		s.watch(from, "ADDED", metadata, "spec: {}")
		s.watch(from+5, "DELETED", metadata, "spec: {}")
	}
	life(0, "name: a, uid: u1")
	s.ask(4.9, "release-bot", "delete", events.Request{UID: "u1"})
	life(20, "name: a, uid: u2")
	s.ask(23, "on-call", "delete", events.Request{UID: "u2", MaybeDryRun: true})
	s.ask(24.9, "node-admin", "delete", events.Request{UID: "u2", MaybeDryRun: true})
	life(40, "name: a-x7k2p, generateName: a-, uid: u3")
	s.ask(39.9, "release-bot", "create", events.Request{Ref: events.Ref{Kind: s.kind}})
	s.ask(44.9, "node-admin", "deletecollection", events.Request{Ref: events.Ref{Kind: s.kind}})
	s.watch(60, "ADDED", "name: a, uid: u4", "spec: {}")
	s.watch(65, "MODIFIED", "name: a, uid: u4, deletionTimestamp: @65", "spec: {}")
	s.watch(90, "DELETED", "name: a, uid: u4, deletionTimestamp: @65", "spec: {}")
	s.ask(65, "on-call", "delete", events.Request{})
	s.ask(89.9, "controller", "update", events.Request{})
	const unknown = "added by an unknown user (no audit event fits)"
	s.expect(
		unknown, "deleted by release-bot (exact)",
		unknown, "deleted by node-admin or on-call (ambiguous)",
		"added by release-bot (probable)", "deleted by node-admin (probable)",
		unknown, "marked for deletion by on-call (probable)", "deleted by on-call (probable)",
	)
}

func TestAPolicySaysWhichTemplateChangedAndWhetherItWasWeakened(t *testing.T) {
	t.Parallel()
	s, generation := scene{t: t, kind: events.KindPolicy}, 0
	template := func(name, spec string) string {
		return fmt.Sprintf("{objectDefinition: {kind: C, metadata: {name: %s}, spec: {%s}}}", name, spec)
	}
	put := func(spec string, templates ...string) {
		generation++
		s.watch(float64(generation), "MODIFIED", fmt.Sprint("name: a, namespace: ns, generation: ", generation),
			fmt.Sprintf("spec: {policy-templates: [%s], %s}", strings.Join(templates, ", "), spec))
	}
	const tls = "spec.policy-templates[tls].objectDefinition.spec."
	put("remediationAction: Enforce", template("old", ""), template("tls", "severity: high, raw: one"))
	put("remediationAction: Enforce", template("tls", "severity: low, raw: one"))
	put("remediationAction: inform", template("tls", "severity: low, raw: two"))
	put("", template("tls", "severity: critical, remediationAction: enforce, raw: two"))
	put("disabled: true", template("tls", "severity: critical, remediationAction: inform, raw: two"))
	s.expect(
		"added",
		"changed; weakened: template old removed, template tls from severity high to low; "+
			`spec.policy-templates[old]: {"objectDefinition":{"kind":"C","metadata":{"name":"old"}}} -> none; `+tls+`severity: "high" -> "low"; C old removed`,
		`changed; weakened: enforce to inform; spec.remediationAction: "Enforce" -> "inform"; C tls changed, in content that is not kept`,
		"changed; "+tls+`remediationAction: none -> "enforce"; `+tls+`severity: "low" -> "critical"; spec.remediationAction: "inform" -> none`,
		"changed; weakened: disabled, template tls from enforce to inform; spec.disabled: none -> true; "+tls+`remediationAction: "enforce" -> "inform"`,
	)
}

func TestAnOverrideSaysWhichPatchChangedAndNotToWhat(t *testing.T) {
	t.Parallel()
	s := scene{t: t, kind: "ClusterResourceOverride.placement.kubernetes-fleet.io"}
	for i, patch := range []string{"op: add, value: CANARY1", "op: add, value: {k: CANARY2}", "op: replace, value: {k: CANARY2}"} {
		s.watch(float64(i), "MODIFIED", fmt.Sprint("name: a, generation: ", i+1), "spec: {policy: {overrideRules: [{jsonPatchOverrides: [{path: /data/k, "+patch+"}]}]}}")
	}
	s.expect("added", "changed; Patch /data/k changed, in content that is not kept",
		`changed; spec.policy.overrideRules[0].jsonPatchOverrides[/data/k].op: "add" -> "replace"`)
}

func TestASnapshotSaysWhatBecameOfItsResources(t *testing.T) {
	t.Parallel()
	s := scene{t: t, kind: events.KindClusterResourceSnapshot}
	snapshot := func(index int, suffix, annotations, resources string) {
		s.watch(float64(10*index)+0.5, "ADDED", fmt.Sprintf("name: web-%d-%s, creationTimestamp: @%d, annotations: {%s}, "+
			"labels: {kubernetes-fleet.io/parent-CRP: web, kubernetes-fleet.io/resource-index: '%[1]d'}", index, suffix, 10*index, annotations),
			"spec: {selectedResources: ["+resources+"]}")
	}
	api := func(image string) string {
		return "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api}, spec: {template: {spec: {containers: [{image: '" + image + "'}]}}}}"
	}
	const db, pieces = "{apiVersion: v1, kind: Secret, metadata: {name: db}}", "kubernetes-fleet.io/number-of-resource-snapshots: '2'"
	snapshot(0, "snapshot", "", api("api:1")+", "+db)
	snapshot(1, "snapshot", pieces, "{apiVersion: v1, kind: Service, metadata: {name: api}}")
	snapshot(1, "0", "kubernetes-fleet.io/subindex-of-resource-snapshot: '0'", api("api:2"))
	snapshot(2, "snapshot", "", api("api:3")+", {apiVersion: v1, kind: Service, metadata: {name: api}}")
	snapshot(4, "snapshot", "", api("api:4"))
	snapshot(5, "snapshot", pieces, db)
	deployment := events.Request{Ref: events.Ref{Kind: "Deployment.apps", Name: "api"}}
	s.ask(10.2, "release-bot", "patch", deployment)
	s.ask(15, "on-call", "patch", deployment)
	s.ask(16, "node-admin", "patch", deployment)
	s.ask(9, "on-call", "delete", events.Request{Ref: events.Ref{Kind: "Secret", Name: "db"}})
	const added, image = "added by an unknown user (no audit event fits)", ": /spec/template/spec/containers/0/image "
	s.expect(
		added,
		added+"; Deployment api changed by release-bot (probable)"+image+"api:1 -> api:2; Secret db removed by on-call (probable); Service api added",
		added+"; Deployment api changed by node-admin or on-call (ambiguous)"+image+"api:2 -> api:3",
		added+"; changed, details not observed",
		added+"; changed, details not observed",
	)
}

func TestWhatHappenedInAGapIsNotGivenToOneUserOfSeveral(t *testing.T) {
	t.Parallel()
	server, ref := logtest.StartUnsynced(t), events.Ref{Kind: events.KindPolicy, Namespace: "ns", Name: "a"}
	version := func(change events.ObjectEvent, generation int, spec string) events.ObjectChange {
		return events.ObjectChange{Change: change, Ref: ref, Inferred: generation > 1, Object: fmt.Appendf(nil,
			`{"metadata":{"generation":%d},"spec":{%s,"policy-templates":[{"objectDefinition":{"kind":"C","metadata":{"name":"t"}}}]}}`, generation, spec)}
	}
	request := func(seconds float64, user string) events.Request {
		return events.Request{Ref: ref, Verb: "patch", User: user, Received: at(seconds), Completed: at(seconds)}
	}
	// The first release kept fields that this one does not.
	server.Append(t, at(0), version(events.ObjectAdded, 1, `"disabled":false,"misspelt":"CANARY"`))
	server.Append(t, at(9000), request(1000, "on-call"), request(2000, "node-admin"), version(events.ObjectChanged, 3, `"disabled":true`))
	listed := logtest.Must(replay.Edits(t.Context(), logtest.Must(server.Hub.Log(t.Context()))(t), replay.EditQuery{User: "on-call"}))(t)
	const want = "[by node-admin or on-call (ambiguous) [weakened: disabled spec.disabled: false -> true the templates' content may have changed, details not observed]]"
	if len(listed) != 1 || fmt.Sprint([]any{listed[0].By(), listed[0].Details}) != want {
		t.Errorf("got %+v", listed)
	}
}

func TestARequestLetsNoDeadlinePass(t *testing.T) {
	t.Parallel()
	engine, deadlines := products.Rules.New(fold.Scope{}), 0
	apply := func(fact events.Fact) []fold.Output { return engine.Apply(logtest.Must(engine.Parser()(fact))(t)) }
	for _, fact := range simtest.Facts(t, simtest.Read(t, sim.Story(start))) {
		if fact.Type != events.FactTick {
			apply(fact)
			continue
		}
		if decided := apply(logtest.Must(engine.World().Position.Next(fact.Time, events.Request{}))(t)); decided != nil {
			t.Errorf("a request at %s caused %+v", fact.Time, decided)
		}
		deadlines += len(apply(fact))
	}
	if deadlines == 0 {
		t.Error("the story has no deadline")
	}
}
