//go:build e2e

package e2e

import (
	"bytes"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/testhub"
)

// auditPolicy logs no more than a managed hub does, but for the bodies of policies and Secrets.
const auditPolicy = `
apiVersion: audit.k8s.io/v1
kind: Policy
rules:
- {level: None, verbs: [get, list, watch]}
- {level: RequestResponse, resources: [{group: policy.open-cluster-management.io}, {group: "", resources: [secrets]}]}
- {level: Metadata}`

const (
	users = `
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: users}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: release-bot}, {kind: User, name: node-admin}, {kind: User, name: on-call}]`

	workload = `{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: default}, spec: {selector: {matchLabels: {app: api}},
  template: {metadata: {labels: {app: api}}, spec: {containers: [{name: api, image: "api:%d", env: [{name: KEY, value: CANARY}]}]}}}}`
	approval = "{" + placementAPI + ", kind: ClusterApprovalRequest, metadata: {name: gate}, spec: {parentStageRollout: run, targetStage: canary}}"
	approved = `{"status":{"conditions":[{"type":"Approved","status":"True","reason":"Fine","message":"","observedGeneration":1,"lastTransitionTime":"2030-01-01T00:00:00Z"}]}}`
	database = "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: default}, stringData: {key: CANARY%d}}"
)

// auditedRig has a hub of its own, which sends its audit events to the flags that it returns, and writes them to a file.
func auditedRig(t *testing.T) (_ *rig, webhookFlags []string, auditLog string) {
	dir := t.TempDir()
	file := func(name string, content []byte) string {
		logtest.Check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
		return filepath.Join(dir, name)
	}
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	key := logtest.Must(x509.MarshalPKCS8PrivateKey(certified.TLS.Certificates[0].PrivateKey))(t)
	address, token, certificate := fmt.Sprint("127.0.0.1:", testhub.FreePorts(t, 1)[0]), rand.Text(), file("tls.crt", authorityOf(certified))
	webhook := fmt.Appendf(nil, `{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}],
  clusters: [{name: a, cluster: {server: "https://%s", certificate-authority: %q}}], users: [{name: a, user: {token: %q}}]}`, address, certificate, token)
	auditLog = filepath.Join(dir, "audit.log")
	hub := testhub.Start(t, t.TempDir(), append(sharedIssuer(t).flags(),
		"--audit-policy-file", file("policy.yaml", []byte(auditPolicy)), "--audit-log-path", auditLog,
		"--audit-webhook-config-file", file("webhook.yaml", webhook), "--audit-webhook-batch-max-wait", "300ms", "--audit-webhook-initial-backoff", "1s")...)
	t.Cleanup(hub.Stop)
	return newRigOn(t, hub), []string{
		"--audit-listen", address, "--audit-token", token, "--audit-cert", certificate,
		"--audit-key", file("tls.key", pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})),
	}, auditLog
}

func expectLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("nothing matches %s in:\n%s", pattern, output)
		}
	}
}

func TestAnExplanationNamesWhoDidWhat(t *testing.T) {
	t.Parallel()
	r, webhookFlags, auditLog := auditedRig(t)
	tokenOf := func(user string) string { return logtest.Must(sharedIssuer(t).idToken(user, time.Hour))(t) }
	as := func(user, stdin string, args ...string) {
		r.hub.Kubectl(t, "---\n"+stdin, append(args, "--token", tokenOf(user))...)
	}
	resources := func(release int) string { return fmt.Sprintf(workload+", "+database, release, release) }
	const template = "{objectDefinition: {apiVersion: v1, kind: C, metadata: {name: tls}, spec: {severity: high, raw: CANARY}}}"
	r.hub.Put(t, users, fmt.Sprintf(workload, 1), fmt.Sprintf(database, 1), budget("web", 3), policy("tls", template), policySet("spare"), approval)
	r.hub.Put(t, append(rollout("web", 3), resourceSnapshot("web", resources(1)))...)
	// A second bridge has no webhook, and is given the audit log afterwards.
	plain := newRigOn(t, r.hub)
	bridge, plainBridge := r.up(webhookFlags...), plain.up()
	nextSecond := func() { time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second))) }
	nextSecond()

	as("release-bot", "", "set", "image", "deployment/api", "api=api:2")
	as("release-bot", fmt.Sprintf(database, 2), "replace", "-f", "-")
	// The test plays the hub agent.
	r.hub.Put(t, strings.NewReplacer("web-0-", "web-1-", `index: "0"`, `index: "1"`).Replace(resourceSnapshot("web", resources(2))),
		strings.Replace(resourceSnapshot("web", resources(1)), `"true"`, `"false"`, 1))
	for i := range 3 {
		r.hub.Put(t, strings.NewReplacer("web-0-", "web-1-", "observedGeneration: 1", "observedGeneration: 2").Replace(binding("web", i)))
	}
	// Two users change the budget with one tool within a second. A dry run comes between, and a refusal.
	nextSecond()
	setBudget := func(user, query string, to any) {
		r.hub.PatchAs(t, tokenOf(user), events.KindBudget, "web", query, fmt.Sprintf(`{"spec":{"minAvailable":%v}}`, to))
	}
	setBudget("on-call", "", 4)
	setBudget("node-admin", "dryRun=All", 0)
	setBudget("stranger", "", 0)
	setBudget("release-bot", "", 1)
	for _, each := range []*rig{r, plain} {
		each.await("the budget's edits are recorded", func() bool { return len(each.changes(events.KindBudget, 0)) == 3 })
	}
	as("node-admin", namedEviction("drain", "web", 0), "create", "-f", "-")
	want(t, "the verdict", r.awaitVerdict("drain").Verdict, events.Allowed)
	as("node-admin", "", "patch", "policy", "tls", "--type=merge", "-p", `{"spec":{"disabled":true}}`, "--as", "on-call")
	as("on-call", "", "patch", "clusterapprovalrequest", "gate", "--subresource=status", "--type=merge", "-p", approved)
	as("node-admin", "", "delete", "policyset", "spare")
	r.await("the last request is recorded", func() bool {
		bridge.MustRun(t)
		return bytes.Contains(logtest.Must(events.Marshal(bodies[events.Request](r, 0)))(t), []byte(`"name":"spare","verb":"delete"`))
	})
	plain.await("the deletion is recorded", func() bool { return len(plain.changes(events.KindPolicySet, 0)) == 2 })

	story := r.output("explain", "eviction", "drain")
	expectStory := func(story string) {
		t.Helper()
		expectLines(t, story,
			`Deployment default/api changed by release-bot \(probable\): /spec/template/spec/containers/0/image api:1 -> api:2\n`,
			`Secret default/db changed by release-bot \(probable\), in content that is not kept\n`,
			`DisruptionBudget web was changed by release-bot \(probable\) via patcher .*\n +spec.minAvailable: 4 -> 1\n`,
			`Eviction drain was added by node-admin \(exact\) via kubectl-create`)
	}
	expectStory(story)
	expectLines(t, r.output("history", "budgets"), `by on-call \(probable\) via patcher; spec.minAvailable: 3 -> 4\n`)
	expectLines(t, r.output("explain", "approval", "gate"), `gate was approved by on-call \(probable\) via kubectl-patch`)
	byAdmin := r.output("history", "--by", "node-admin")
	expectLines(t, byAdmin, `^TIME.*\n.*eviction drain +added .*\n`+
		`.*policy default/tls +changed +by node-admin as on-call \(exact\) via kubectl-patch; weakened: disabled; spec.disabled: false -> true\n`+
		`.*PolicySet default/spare +deleted +by node-admin \(exact\)\n$`)

	export := filepath.Join(t.TempDir(), "export.jsonl")
	r.output("export", export)
	if leak := regexp.MustCompile(`.{40}(CANARY|Q0FOQVJZ)`).Find(logtest.Must(os.ReadFile(export))(t)); leak != nil {
		t.Errorf("the log holds %s", leak)
	}
	fromExport := exec.CommandContext(t.Context(), binary(t), "explain", "eviction", "drain", "--archive", export)
	fromExport.Env = []string{"HOME=" + t.TempDir()}
	expectStory(testhub.Output(t, fromExport))

	expectLines(t, plain.output("explain", "eviction", "drain"), `DisruptionBudget web was changed via patcher `, `Deployment default/api changed: `)
	plainBridge.Interrupt(t)
	// The server is still writing.
	written := logtest.Must(os.ReadFile(auditLog))(t)
	auditLog = filepath.Join(t.TempDir(), "audit.log")
	logtest.Check(t, os.WriteFile(auditLog, written[:bytes.LastIndexByte(written, '\n')], 0o600))
	plain.output("import", "--audit", auditLog)
	expectLines(t, plain.output("import", "--audit", auditLog), `Requests appended: 0\.`)
	expectStory(plain.output("explain", "eviction", "drain"))
	plain.output("verify")
}
