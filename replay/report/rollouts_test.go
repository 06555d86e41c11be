package report_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/replay/report"
)

func TestRollouts(t *testing.T) {
	hub := sim.NewHub(start)
	p := hub.Place("", "p", sim.PickN(2), "a", "b")
	after := func(minutes time.Duration, steps ...func(string)) func(string) {
		return func(cluster string) {
			hub.Wait(minutes * time.Minute)
			for _, step := range steps {
				step(cluster)
			}
		}
	}
	release := func(string) { p.Release() }
	after(1, p.Begin)("a")
	after(2, p.Succeed)("a")
	after(0, p.Begin)("b")
	after(1, p.Succeed)("b")
	// Minute 10: a release stalls, and another overtakes it.
	after(6, release, p.Begin)("a")
	after(15, release, p.Begin)("a")
	after(1, p.Succeed)("a")
	after(0, p.Begin, p.Succeed)("b")
	// Minute 30: a cluster fails, and the placement is deleted. Then another takes its name.
	after(4, func(cluster string) { p.Fail(cluster, "down") })("b")
	after(3, func(string) { hub.Delete(p.Ref()) })("")
	hub.Wait(time.Minute)
	hub.Put(p.Ref(), sim.Object{"spec": sim.Object{}})
	hub.Wait(2 * time.Minute)
	hub.Bookmark()
	log := simtest.Log(t, hub.Recording())

	all := []string{
		"0 FirstSeen Completed 0s+240 [] [{a 120} {b 60}]",
		"1 NewResources Superseded 10m0s+900 [900 Applied [a]] [{a 900}]",
		"2 NewResources Completed 25m0s+60 [] [{a 60} {b 0}]",
		"2 ClustersChanged Abandoned 30m0s+180 [] [{b 180}]",
		"2 FirstSeen Unfinished 34m0s+120 [] [{b 120}]",
	}
	for _, c := range []struct {
		options report.Options
		want    []string
	}{
		{report.Options{}, all},
		{between(24*time.Minute, 27*time.Minute), all[1:3]},
		{between(12*time.Minute, 22*time.Minute), []string{"1 NewResources Unfinished 10m0s+720 [720 Applied [a]] [{a 720}]"}},
		{report.Options{Clusters: []string{"elsewhere"}}, nil},
	} {
		var got []string
		for _, r := range logtest.Must(report.Rollouts(t.Context(), log, c.options))(t).Rows {
			var stalls []any
			for _, stall := range r.Stalls {
				stalls = append(stalls, stall.Seconds, stall.Stage, stall.Clusters)
			}
			got = append(got, fmt.Sprintf("%s %s %s %s+%s %v %v", r.ResourceIndex, r.Trigger, r.Outcome, r.From.Sub(start), r.Seconds, stalls, r.Slowest))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%+v gave\n%s", c.options, strings.Join(got, "\n"))
		}
	}
}

func TestEvictionsOutliveTheirRequestsAndShareNames(t *testing.T) {
	hub := sim.NewHub(start)
	p := hub.Place("", "p", sim.PickN(2), "a", "b")
	p.RollOut("a", "b")
	for _, step := range []struct {
		cluster  string
		executed events.ConditionStatus
	}{{"a", events.Unknown}, {"b", events.True}} {
		p.Evict("e", step.cluster)
		hub.Wait(time.Minute)
		hub.Settle("e", step.executed)
		hub.Delete(events.Ref{Kind: events.KindEviction, Name: "e"})
		hub.Wait(time.Minute)
	}
	log := simtest.Log(t, hub.Recording())
	for want, options := range map[string]report.Options{
		"[a Allowed false b Allowed true]":  {},
		"[a Allowed false b Allowed false]": between(0, 2*time.Minute),
		"[b Allowed true]":                  between(time.Second, time.Hour),
		"[a Allowed false]":                 {Clusters: []string{"a"}},
	} {
		var got []any
		for _, row := range logtest.Must(report.Evictions(t.Context(), log, options))(t).Rows {
			got = append(got, row.Cluster, row.Eviction.Verdict, row.Executed)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}
