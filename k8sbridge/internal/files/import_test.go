package files_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

// cluster writes a ManagedCluster that was created some minutes after the start.
func cluster(name, uid string, resourceVersion, minute int) string {
	return fmt.Sprintf(`{"apiVersion":%q,"kind":"ManagedCluster","spec":{"leaseDurationSeconds":%d},"metadata":{"name":%q,"uid":%q,"resourceVersion":"%d","creationTimestamp":%q}}`,
		clusterVersion, resourceVersion, name, uid, resourceVersion, start.Add(time.Duration(minute)*time.Minute).Format(time.RFC3339))
}

func importText(t *testing.T, s *logtest.Server, text string, options k8sbridge.ImportOptions) (k8sbridge.ImportResult, error) {
	t.Helper()
	return logtest.Must(readText(text, nil))(t).Import(t.Context(), s.Hub, options)
}

func summarise(t *testing.T, facts []events.Fact) string {
	t.Helper()
	var summary []string
	changes, _ := simtest.ObjectChanges(t, facts)
	for _, change := range changes {
		text := string(change.Change) + " " + change.Name
		if change.Inferred {
			text += "?"
		}
		summary = append(summary, text)
	}
	return strings.Join(summary, ", ")
}

func TestALaterDumpAppendsTheDifferencesAsInferred(t *testing.T) {
	s := logtest.Start(t)
	for _, step := range []struct {
		dump    string
		options k8sbridge.ImportOptions
		want    string
	}{
		{
			list(cluster("same", "1", 1, 0), cluster("edited", "2", 2, 0), cluster("reused", "3", 3, 0), cluster("gone", "4", 4, 0)),
			k8sbridge.ImportOptions{},
			"added same, added edited, added reused, added gone",
		},
		{
			list(cluster("same", "1", 1, 0), cluster("edited", "2", 5, 0), cluster("reused", "6", 6, 10)),
			k8sbridge.ImportOptions{},
			"changed edited?, deleted reused?, added reused?",
		},
		// The dump's newest time is now before the log's head.
		{list(cluster("edited", "2", 7, 0)), k8sbridge.ImportOptions{Complete: true}, "changed edited?, deleted gone?, deleted reused?, deleted same?"},
		{list(), k8sbridge.ImportOptions{Complete: true, Emptied: []string{"all"}}, "deleted edited?"},
	} {
		result := logtest.Must(importText(t, s, step.dump, step.options))(t)
		if got := summarise(t, s.Facts(t)[result.Head.Sequence-result.Facts:]); got != step.want {
			t.Errorf("got %q, want %q", got, step.want)
		}
	}
}

func TestARefusedImportAppendsNothing(t *testing.T) {
	s := logtest.Start(t)
	head := logtest.Must(importText(t, s, list(cluster("a", "1", 9, 60), cluster("c", "2", 2, 0)), k8sbridge.ImportOptions{}))(t).Head
	refused := func(text string, options k8sbridge.ImportOptions, want string) {
		t.Helper()
		if _, err := importText(t, s, text, options); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		if facts := s.Facts(t); facts[len(facts)-1].Hash != head.Hash {
			t.Fatalf("the log grew from %d to %d facts", head.Sequence, len(facts))
		}
	}
	refused(event("2030-01-01T00:59:59Z", "ADDED", jsonB), k8sbridge.ImportOptions{}, "standard input:1: object: the time 2030-01-01T00:59:59Z is before the log's last fact")
	refused(jsonB, k8sbridge.ImportOptions{At: start}, "before the log's last fact")
	refused(cluster("a", "1", 8, 60), k8sbridge.ImportOptions{}, "has ManagedCluster a at resourceVersion 8, and the log at 9")
	refused(cluster("a", "0", 8, 60), k8sbridge.ImportOptions{}, "has ManagedCluster a at resourceVersion 8, and the log at 9")
	refused(`{"type":"ADDED","object":`+cluster("a", "1", 8, 60)+`}`, k8sbridge.ImportOptions{}, "older than the log")
	refused(event("2130-01-01T00:00:00Z", "ADDED", jsonB), k8sbridge.ImportOptions{}, "the input's only time, 2130-01-01T00:00:00Z, is in the future")
	refused(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"c"}}`, k8sbridge.ImportOptions{}, "no KubeFleet or Open Cluster Management objects. Passed over ConfigMap (v1) c")
	refused(event("2031-01-01T00:00:00Z", "ADDED", jsonB), k8sbridge.ImportOptions{Complete: true}, "only a dump can be complete")

	lease := logtest.Must(s.Hub.Lease(t.Context(), eventlog.RoleBridge, "bridge"))(t)
	defer lease.Release()
	refused(jsonB, k8sbridge.ImportOptions{}, `hub "default" already has a bridge`)
}

func TestSettingsStayUntilTheyAreChanged(t *testing.T) {
	s := logtest.Start(t)
	logtest.Must(importText(t, s, jsonA, k8sbridge.ImportOptions{Configure: func(settings *events.Settings) { settings.Rules = events.Fleet014 }}))(t)
	logtest.Must(importText(t, s, jsonB, k8sbridge.ImportOptions{}))(t)
	var stated []events.Settings
	for _, fact := range s.Facts(t) {
		if settings, ok := logtest.Must(fact.Body())(t).(events.Settings); ok {
			stated = append(stated, settings)
		}
	}
	if len(stated) != 1 || stated[0].Rules != events.Fleet014 {
		t.Errorf("the log states %+v", stated)
	}
}

// The log is cut where a kill could leave it: before, at and after the import's first fact, inside
// its listing, among its events, and just before its end.
func TestAnInterruptedImportResumesWithoutDuplicates(t *testing.T) {
	for name, text := range map[string]string{"recording": string(sim.Story(start.Add(time.Hour))), "undated dump": list(jsonA, jsonB)} {
		t.Run(name, func(t *testing.T) {
			whole := logtest.Start(t)
			earlier := logtest.Must(importText(t, whole, cluster("a", "1", 1, 0), k8sbridge.ImportOptions{}))(t).Head.Sequence
			want := logtest.Must(importText(t, whole, text, k8sbridge.ImportOptions{}))(t).Head
			facts := whole.Facts(t)
			for _, kept := range []uint64{earlier + 1, earlier + 2, earlier + 3, (earlier + want.Sequence) / 2, want.Sequence - 1, want.Sequence} {
				hub := logtest.Must(whole.Store.Hub(fmt.Sprint("cut-", kept, "-", time.Now().UnixNano())))(t)
				appender := logtest.Must(hub.Appender(t.Context()))(t)
				for _, fact := range facts[:kept] {
					logtest.Check(t, appender.Copy(fact))
				}
				logtest.Check(t, appender.Flush(t.Context()))
				got := logtest.Must(logtest.Must(readText(text, nil))(t).Import(t.Context(), hub, k8sbridge.ImportOptions{}))(t)
				if got.Head.Hash != want.Hash || got.Facts != want.Sequence-kept || got.Repeated != (kept == want.Sequence) || got.Resumed == got.Repeated {
					t.Errorf("after %d of %d facts: %+v", kept, want.Sequence, got)
				}
			}
		})
	}
}

func TestACancelledImportOfANewLogResumes(t *testing.T) {
	hub, s := sim.NewHub(start), logtest.Start(t)
	for i := range 2500 {
		hub.Put(events.Ref{Kind: events.KindManagedCluster, Name: fmt.Sprint("c", i)}, nil)
	}
	input := logtest.Must(readText(string(hub.Recording()), nil))(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	_, err := input.Import(ctx, s.Hub, k8sbridge.ImportOptions{Progress: func(done, _ uint64) {
		if done == 1500 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	result := logtest.Must(input.Import(t.Context(), s.Hub, k8sbridge.ImportOptions{}))(t)
	if changes, _ := simtest.ObjectChanges(t, s.Facts(t)); !result.Resumed || len(changes) != 2500 {
		t.Errorf("got %+v and %d objects", result, len(changes))
	}
}
