//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/products"
	"github.com/fleetfold/fleetfold/subscribe"
)

const plantedValue = "planted-4f9a"

func hubCondition(conditionType, status, reason string) string {
	return fmt.Sprintf(`{type: %s, status: "%s", reason: %s, message: "", observedGeneration: 1, lastTransitionTime: "2030-01-01T00:00:00Z"}`,
		conditionType, status, reason)
}

func approvalRequest(status string) string {
	return `{apiVersion: placement.kubernetes-fleet.io/v1beta1, kind: ClusterApprovalRequest,
metadata: {name: r1-after-canary, labels: {kubernetes-fleet.io/taskType: afterStage}}, spec: {parentStageRollout: r1, targetStage: canary}` + status + "}"
}

func optionalObjects() []string {
	const fleet = "apiVersion: placement.kubernetes-fleet.io/v1beta1\n"
	const stages = `{stages: [{name: canary, labelSelector: {}, afterStageTasks: [{type: Approval}]}]}`
	const workload = `{workload: {manifests: [{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: default}, stringData: {password: ` + plantedValue + `}}]}}`
	return []string{
		fleet + "kind: StagedUpdateStrategy\nmetadata: {name: careful, namespace: default}\nspec: " + stages,
		fleet + `kind: ClusterStagedUpdateRun
metadata: {name: r1}
spec: {placementName: shop, stagedRolloutStrategyName: careful, state: Run}
status:
  conditions: [` + hubCondition("Progressing", "False", "UpdateRunWaiting") + `]
  stagedUpdateStrategySnapshot: ` + stages + `
  stagesStatus:
  - stageName: canary
    conditions: [` + hubCondition("Progressing", "False", "StageUpdatingWaiting") + `]
    clusters: [{clusterName: member-0, conditions: [` + hubCondition("Succeeded", "True", "ClusterUpdatingSucceeded") + `]}]
    afterStageTaskStatus: [{type: Approval, approvalRequestName: r1-after-canary}]`,
		approvalRequest(""),
		fleet + `kind: ResourceOverride
metadata: {name: password, namespace: default}
spec:
  resourceSelectors: [{group: "", version: v1, kind: Secret, name: db}]
  policy: {overrideRules: [{clusterSelector: {clusterSelectorTerms: []}, jsonPatchOverrides: [{op: add, path: /stringData/password, value: ` + plantedValue + `}]}]}`,
		`apiVersion: work.open-cluster-management.io/v1alpha1
kind: ManifestWorkReplicaSet
metadata: {name: agent, namespace: default}
spec: {placementRefs: [{name: all}], manifestWorkTemplate: ` + workload + `}
status: {summary: {total: 1, desiredTotal: 1, updated: 1}}`,
		`apiVersion: work.open-cluster-management.io/v1
kind: ManifestWork
metadata: {name: agent-x7, namespace: default, labels: {work.open-cluster-management.io/manifestworkreplicaset: default.agent}}
spec: ` + workload + `
status: {conditions: [` + hubCondition("Applied", "False", "AppliedManifestWorkFailed") + `]}`,
	}
}

func TestOptionalKindsWaitForTheirRoleAndHoldNothingUp(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	role := roleManifest(t, "read-only")
	released := regexp.MustCompile(`(?s)  - apiGroups: \[work\..*?\]\n.*?verbs: .*?\n`).ReplaceAllString(role, "")
	for _, known := range products.Kinds {
		if known.Optional {
			released = strings.Replace(released, "      - "+known.Plural+"\n", "", 1)
		}
	}
	r.hub.Put(t, slices.Concat([]string{released}, rollout("shop", 2), optionalObjects())...)
	r.up()
	r.awaitState(placementKey("shop"), "Available")
	r.await("status names what the bridge may not read", func() bool {
		return regexp.MustCompile(`may not read .*ClusterStagedUpdateRun.* ManifestWork,`).MatchString(r.output("status"))
	})
	if result := r.output("get", "-o", "json"); strings.Contains(result, `"stale"`) || strings.Contains(result, `"runs"`) {
		t.Errorf("under the released role the result is %s", result)
	}
	if said := string(logtest.Must(r.command("get", "runs").CombinedOutput())(t)); !strings.Contains(said, "may not read") {
		t.Errorf("under the released role, get runs says %s", said)
	}

	r.hub.Put(t, role)
	awaitRow := func(pattern string, args ...string) {
		r.await(fmt.Sprintf("%q shows %q", args, pattern), func() bool { return regexp.MustCompile(pattern).MatchString(r.output(args...)) })
	}
	awaitRow(`r1 +shop .* Waiting +canary \(1 of 1\) +1/1 +2030-01-01T00:00:00Z +After stage canary, it waits for approval r1-after-canary`, "get", "runs")
	awaitRow(`default/agent +Failing +0/1`, "get", "works")
	r.hub.Put(t, approvalRequest(", status: {conditions: ["+hubCondition("Approved", "True", "LooksGood")+"]}"))
	awaitRow(`r1-after-canary +Pending -> Approved`, "history", "approvals")
	awaitRow(`ResourceOverride\.\S+ +v1beta1 +watching`, "status")

	log, paths := logtest.Must(r.log.Log(t.Context()))(t), 0
	for _, fact := range logtest.Collect(t, log.Facts(t.Context(), events.Position{}, logtest.Must(log.Head(t.Context()))(t).Sequence)) {
		if bytes.Contains(fact.Data, []byte(plantedValue)) {
			t.Errorf("fact %d holds a payload: %s", fact.Sequence, fact.Data)
		}
		paths += bytes.Count(fact.Data, []byte(`"path":"/stringData/password"`))
	}
	want(t, "the facts about the override", paths, 1)
	if slices.ContainsFunc(r.deliveries(), func(d subscribe.Delivery) bool { return d.Decision.Projection.Optional() }) {
		t.Error("a subscriber that did not ask got an optional projection's decisions")
	}
}
