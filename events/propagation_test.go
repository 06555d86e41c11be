package events_test

import (
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
)

func TestSkipsKind(t *testing.T) {
	const placement = " placement.kubernetes-fleet.io/v1beta1/"
	for name, test := range map[string]struct {
		settings events.Settings
		// Both are lists of GROUP/VERSION/KIND.
		skipped, kept string
	}{
		"KubeFleet 0.3": {
			events.Settings{Rules: events.KubeFleet03},
			"/v1/Pod /v1/Node coordination.k8s.io/v1/Lease networking.fleet.azure.com/v9/ServiceImport" +
				placement + "Work" + placement + "ClusterStagedUpdateRun" + placement + "ResourceOverrideSnapshot",
			"/v1/Event /v2/Pod example.com/v1/Pod networking.fleet.azure.com/v1alpha1/ServiceExport fleet.azure.com/v1alpha1/MemberCluster " +
				"multicluster.x-k8s.io/v1alpha1/Work" + placement + "ResourceEnvelope" + placement + "StagedUpdateRun",
		},
		"Fleet 0.14": {
			events.Settings{Rules: events.Fleet014},
			"/v1/Pod fleet.azure.com/v1alpha1/MemberCluster multicluster.x-k8s.io/v1alpha1/Work" + placement + "ResourceEnvelope",
			"/v1/Secret multicluster.x-k8s.io/v1/Work",
		},
		"skipped kinds add to the rule set's": {
			events.Settings{SkippedKinds: []string{"batch", "apps/v1", "example.com/v1/A,B", "v1/Secret", "policy/*/Budget"}},
			"/v1/Pod batch/v2/Job apps/v1/Deployment example.com/v1/A example.com/v1/B /v1/Secret policy/v7/Budget",
			"apps/v2/Deployment example.com/v1/C example.com/v2/A /v1/ConfigMap",
		},
		"allowed kinds replace the rule set's": {
			events.Settings{AllowedKinds: []string{"v1", "apps/v1/Deployment"}, SkippedKinds: []string{"v1/Secret"}},
			"/v1/Secret apps/v1/DaemonSet batch/v1/Job",
			"/v1/Pod /v1/Namespace apps/v1/Deployment",
		},
		"a malformed pattern matches nothing": {
			events.Settings{SkippedKinds: []string{"", "apps/v1/Deployment/scale"}}, "", "/v1/Secret apps/v1/Deployment",
		},
	} {
		for want, kinds := range map[bool]string{true: test.skipped, false: test.kept} {
			for kind := range strings.FieldsSeq(kinds) {
				if parts := strings.Split(kind, "/"); test.settings.SkipsKind(parts[0], parts[1], parts[2]) != want {
					t.Errorf("%s: %s is skipped: got %t", name, kind, !want)
				}
			}
		}
	}
}
