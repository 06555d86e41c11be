package files_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

func TestNoSingleClockDatesADump(t *testing.T) {
	const day, year, century = 24 * time.Hour, 365 * 24 * time.Hour, 36500 * 24 * time.Hour
	taken := time.Date(2020, time.January, 1, 0, 0, 0, 0, time.UTC)
	stamp := func(d time.Duration) string { return taken.Add(d).Format(time.RFC3339) }
	created := func(name string, d time.Duration) string {
		return fmt.Sprintf(`{"apiVersion":%q,"kind":"ManagedCluster","metadata":{"name":%q,"creationTimestamp":%q}}`, clusterVersion, name, stamp(d))
	}
	beat := func(name string, d time.Duration) string {
		return fmt.Sprintf(`{"apiVersion":"cluster.kubernetes-fleet.io/v1","kind":"MemberCluster","metadata":{"name":%q,"creationTimestamp":%q},`+
			`"status":{"agentStatus":[{"type":"MemberAgent","lastReceivedHeartbeat":%q}]}}`, name, stamp(-day), stamp(d))
	}
	drift := func(cluster string, d time.Duration) string {
		return fmt.Sprintf(`{"apiVersion":"placement.kubernetes-fleet.io/v1","kind":"ClusterResourceBinding","metadata":{"name":"web"},`+
			`"spec":{"targetCluster":%q},"status":{"driftedPlacements":[{"observationTime":%q}]}}`, cluster, stamp(d))
	}
	history := func(cluster string, d time.Duration) string {
		return fmt.Sprintf(`{"apiVersion":"policy.open-cluster-management.io/v1","kind":"Policy","metadata":{"name":"ops.tls","namespace":%q},`+
			`"status":{"details":[{"history":[{"lastTimestamp":%q}]}]}}`, cluster, stamp(d))
	}
	for name, c := range map[string]struct{ dump, lapsed, warning string }{
		"clocks that agree":          {beat("a", -20*time.Second) + beat("b", 0) + beat("c", -50*time.Second), "", ""},
		"a silent cluster":           {beat("a", 0) + beat("b", 0) + beat("c", -time.Hour), "c", ""},
		"silent, by the hub's clock": {beat("a", 0) + beat("b", -time.Hour) + beat("c", -time.Hour) + created("x", 0), "b c", ""},
		"one of two clocks ahead":    {beat("a", 0) + beat("b", 10*time.Minute), "", "the heartbeat of b is 10m0s ahead of that of a"},
		"two of five clocks ahead":   {beat("a", 0) + beat("b", 0) + beat("c", 0) + beat("d", time.Hour) + beat("e", day), "", "heartbeat of e"},
		"one ahead, one silent":      {beat("a", 0) + beat("b", century) + beat("c", -time.Hour), "c", "heartbeat of b"},
		"a drift ahead":              {beat("a", 0) + beat("b", 0) + drift("b", 3*time.Hour), "", "ClusterResourceBinding web mentions 2020-01-01T03"},
		"a history ahead":            {created("x", 0) + history("a", -day) + history("b", year), "", "Policy b/ops.tls mentions 2020-12-31"},
		"a history borne out":        {created("x", -day) + history("a", -time.Second) + history("b", 0), "", ""},
		"created a year late":        {beat("a", 0) + beat("b", 0) + created("x", year), "", "ManagedCluster x mentions"},
		"created in the future":      {created("x", 0) + created("y", century), "", "ManagedCluster y mentions"},
		"two created in the future":  {beat("a", 0) + beat("b", 0) + created("x", century) + created("y", century), "", "mentions 2119"},
	} {
		t.Run(name, func(t *testing.T) {
			input, warnings := readFolder(t, c.dump)
			facts := simtest.Facts(t, input)
			var lapsed []string
			changes, _ := simtest.ObjectChanges(t, facts)
			for _, change := range changes {
				if change.Heartbeat == events.HeartbeatLapsed {
					lapsed = append(lapsed, change.Name)
				}
			}
			if got := facts[len(facts)-1].Time; !got.Equal(taken) || strings.Join(lapsed, " ") != c.lapsed {
				t.Errorf("the dump is dated %s, with the heartbeats of %q lapsed", got, lapsed)
			}
			if !strings.Contains(warnings.String(), c.warning) || c.warning == "" && warnings.Len() > 0 {
				t.Errorf("got the warnings %q, want %q", warnings, c.warning)
			}
		})
	}

	s := logtest.Start(t)
	for _, dump := range []string{created("x", century), history("a", century) + history("b", century)} {
		if head := logtest.Must(importText(t, s, dump, k8sbridge.ImportOptions{}))(t).Head; head.Time.After(time.Now()) {
			t.Errorf("%s dates the log %s", dump, head.Time)
		}
	}
}

func TestALastEventInTheFutureNeedsItsObjectsSupport(t *testing.T) {
	now := time.Now().UTC().Truncate(time.Second)
	earlier, ahead := now.Add(-time.Minute), now.Add(3*time.Hour)
	createdAhead := strings.Replace(jsonB, `"name"`, `"creationTimestamp":"`+ahead.Format(time.RFC3339)+`","name"`, 1)
	for object, want := range map[string]time.Time{jsonB: earlier, createdAhead: ahead} {
		input, _ := readFolder(t, event(earlier.Format(time.RFC3339), "ADDED", jsonA), event(ahead.Format(time.RFC3339), "ADDED", object))
		if facts := simtest.Facts(t, input); !facts[len(facts)-1].Time.Equal(want) {
			t.Errorf("with %s the log ends at %s, want %s", object, facts[len(facts)-1].Time, want)
		}
	}
}
