package whatif_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay/whatif"
)

const (
	fleetAPI  = "apiVersion: placement.kubernetes-fleet.io/v1beta1\n"
	budget    = fleetAPI + "kind: ClusterResourcePlacementDisruptionBudget\nmetadata: {name: a}\nspec: "
	eviction  = fleetAPI + "kind: ClusterResourcePlacementEviction\nmetadata: {name: e}\nspec: {placementName: a, clusterName: c1}\n"
	placement = fleetAPI + "kind: ClusterResourcePlacement\nmetadata: {name: a}\nspec:\n" +
		"  resourceSelectors: [{group: '', version: v1, kind: Namespace, name: a}]\n  policy: "
	member = "apiVersion: cluster.kubernetes-fleet.io/v1\nkind: MemberCluster\n" +
		"spec: {identity: {kind: ServiceAccount, name: c1, namespace: fleet-system}}\nmetadata: "
	replica = "apiVersion: policy.open-cluster-management.io/v1\nkind: Policy\nmetadata: {namespace: c1, name: ns.p}\n"
)

func TestApply(t *testing.T) {
	hub := sim.NewHub(start)
	hub.Join("c1", map[string]string{"tier": "gold"})
	a := hub.Place("", "a", sim.PickN(3), three...)
	stored := hub.Get(a.Ref())["spec"].(sim.Object)
	hub.Put(a.Ref(), sim.Object{"spec": sim.Object{
		"policy": stored["policy"], "resourceSelectors": stored["resourceSelectors"], "revisionHistoryLimit": 10,
		"strategy": sim.Object{"type": "RollingUpdate", "rollingUpdate": sim.Object{"maxSurge": "25%", "unavailablePeriodSeconds": 60}},
	}})
	a.Schedule(three...)
	a.RollOut(three...)
	a.Guard("minAvailable", 2)
	gold := sim.Object{"clusterSelectorTerms": []sim.Object{{"labelSelector": sim.Object{"matchLabels": sim.Object{"tier": "gold"}}}}}
	hub.Place("", "gold", sim.Object{"affinity": sim.Object{"clusterAffinity": sim.Object{"requiredDuringSchedulingIgnoredDuringExecution": gold}}})
	hub.Govern("ns", "p", "", "", "", "c1").Report("c1", events.Compliant, "")
	log := simtest.Log(t, hub.Recording())

	for name, c := range map[string]struct {
		manifests string
		want      []string
	}{
		"leaving out the defaults changes nothing": {placement + "{placementType: PickN, numberOfClusters: 3}", []string{"unchanged"}},
		"a changed spec waits for the scheduler": {placement + "{placementType: PickN, numberOfClusters: 4}", []string{
			"configured", "placement-cluster a on c1: Available", "placement-cluster a on c2: Available", "placement-cluster a on c3: Available",
			"placement a: Scheduling",
		}},
		"a request is judged": {eviction, []string{"created", "reservation a on c1 (a-c1): Reserved", "eviction e: Allowed"}},
		"a field that is left out goes, and manifests apply in order": {
			budget + "{maxUnavailable: 0}\n---\n" + eviction, []string{"configured", "created", "eviction e: Blocked"},
		},
		"a budget's 25% is no default":                {budget + "{maxUnavailable: 25%, minAvailable: 2}", []string{"configured"}},
		"status, heartbeat and other labels are kept": {member + "{name: c1, labels: {zone: a}}", []string{"configured"}},
		"null takes a label away":                     {member + "{name: c1, labels: {tier: null}}", []string{"configured", "candidate gold on c1: Excluded"}},
		"a given status counts": {replica + "status: {compliant: Pending}", []string{
			"configured", "policy-cluster ns/p on c1: Pending", "policy ns/p: Pending",
		}},
		"other kinds are named": {"apiVersion: v1\nkind: ConfigMap\nmetadata: {name: x}", []string{"ignored"}},
	} {
		t.Run(name, func(t *testing.T) {
			preview := logtest.Must(whatif.Apply(t.Context(), log, simtest.Read(t, []byte(c.manifests)), whatif.Options{}))(t)
			var got []string
			for _, object := range preview.Objects {
				got = append(got, string(object.Action))
			}
			for _, change := range preview.Changes {
				got = append(got, fmt.Sprint(change.Key, ": ", change.State))
				if value, ok := change.Value.(*events.Placement); ok && value.UID != hub.Get(a.Ref())["metadata"].(sim.Object)["uid"] {
					t.Errorf("the UID became %q", value.UID)
				}
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}

	hub.Heartbeat("c1")
	for want, manifests := range map[string]string{"minAvailable must be": budget + "{minAvailable: [1]}", "watch event": string(hub.Recording())} {
		if _, err := whatif.Apply(t.Context(), log, simtest.Read(t, []byte(manifests)), whatif.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}
