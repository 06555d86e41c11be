package web

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/report"
)

func TestTheIndexsShortCutsChangeNoAnswer(t *testing.T) {
	t.Parallel()
	// So many of one policy's clusters change that they are read together.
	crowd, clusters := sim.NewHub(minute(120)), strings.Split("abcdefghijklmnopqrstuvwxyz", "")
	for _, cluster := range clusters {
		crowd.Join(cluster, nil)
	}
	crowd.Govern("security", "wide", "", "", "", clusters...)
	f := serve(t, calm, troubled, sim.FullStory(minute(61)), crowd.Recording())
	log := f.log()
	past := logtest.Must(f.pasts.Past(t.Context(), log, query.End))(t)
	ctx := query.With(t.Context(), past)

	for _, minutes := range [][2]time.Duration{{-1, 5}, {5, 15}, {15, 44}, {44, 22}, {50, 80}, {70, 106}, {110, 130}} {
		from, to := replay.AtTime(minute(minutes[0])), replay.AtTime(minute(minutes[1]))
		fromIndex := logtest.Must(replay.DiffPoints(ctx, log, from, to, replay.Options{}))(t)
		equal(t, fromIndex, logtest.Must(replay.DiffPoints(ctx, log, from, to, replay.Options{FromStart: true}))(t))
		folded := func(at replay.Point) replay.States {
			return replay.StatesOf(logtest.Must(replay.FoldAt(t.Context(), log, at, replay.Options{}))(t))
		}
		equal(t, fromIndex.Changes, logtest.Must(folded(from).Diff(folded(to)))(t))
	}

	span := "/diff?limit=1000&from=" + point(5) + "&to=" + point(60)
	own := slices.DeleteFunc(ask[diff](f, span).Changes, func(d difference) bool {
		return d.Namespace != "" || d.Name != "storefront" || d.Entity != events.EntityWarning && query.FamilyOf(d.Entity).Part == ""
	})
	equal(t, len(own), 8)
	equal(t, ask[diff](f, span+"&of=placement&name=storefront").Changes, own)

	equal(t, ask[diff](f, strings.Replace(span, "1000", "7", 1)).Changes, ask[diff](f, span).Changes[:7])

	options := report.ComplianceOptions{Options: report.Options{From: replay.AtTime(minute(15)), To: replay.AtTime(minute(110))}, Episodes: true}
	want := logtest.Must(report.Compliance(ctx, log, options))(t).Rows
	options.Policy, options.Clusters = events.NamespacedName{Namespace: "security", Name: "audit-logging"}, []string{"edge-2", "edge-1", "edge-2"}
	want = slices.DeleteFunc(want, func(row report.ComplianceRow) bool {
		return row.Policy != options.Policy.Name || !slices.Contains(options.Clusters, row.Cluster)
	})
	equal(t, len(want), 2)
	equal(t, logtest.Must(report.Compliance(ctx, log, options))(t).Rows, want)
}

func TestTheLatestEpisodesAreThoseOfTheWholeReport(t *testing.T) {
	t.Parallel()
	hub, clusters, dice := sim.NewHub(start), strings.Split("abcdefghijklmnopqrstuvwxyz", ""), rand.New(rand.NewPCG(1, 2)) //nolint:gosec // It must repeat.
	policies := []*sim.Policy{hub.Govern("sec", "tls", "", "", "", clusters...), hub.Govern("sec", "audit", "", "", "", clusters...)}
	var recordings [][]byte
	for step := 1; step <= 120; step++ {
		hub.Wait(30 * time.Second)
		policy, state := policies[dice.IntN(2)], []events.Compliance{events.Compliant, events.NonCompliant, events.NonCompliant}[dice.IntN(3)]
		cluster := clusters[dice.IntN(len(clusters))]
		policy.Report(cluster, state, fmt.Sprint(step))
		if dice.IntN(4) > 0 {
			hub.Wait(time.Millisecond)
			policy.Report(cluster, events.Compliant, "")
		}
		if step%50 == 0 {
			policy.Select(clusters[:20]...)
			policy.Select(clusters...)
		}
		if step%60 == 0 {
			recordings = append(recordings, hub.Recording())
		}
	}
	f, cutShort := serve(t, recordings...), 0
	for range 30 {
		from, limit := time.Duration(dice.IntN(50)), 1+dice.IntN(20)
		span := "/episodes?from=" + point(from) + "&to=" + point(from+time.Duration(dice.IntN(int(60-from))))
		// A search takes every pair, and this one finds them all.
		latest, all := ask[episodeList](f, fmt.Sprint(span, "&limit=", limit)), ask[episodeList](f, span+"&search=sec")
		equal(t, latest.Items, all.Items[:min(len(all.Items), limit)])
		equal(t, latest.More, len(all.Items) > limit)
		if latest.More {
			cutShort++
		}
	}
	if cutShort < 10 {
		t.Errorf("only %d lists were cut short", cutShort)
	}
}

func TestOnlyAFineTimelineCutsAStateUp(t *testing.T) {
	t.Parallel()
	f := serve(t, sim.Story(start))
	path := "/timeline?of=placement&name=monitoring&search=edge-1&from=" + point(10) + "&at=" + point(17)
	plain, fine := ask[timeline](f, path).Rows[0], ask[timeline](f, path+"&fine=true").Rows[0]
	equal(t, append(sketch(plain), plain.State), []string{"edge-1", "Available@10m0s", "Progressing@12m30s", "Available@19m20s", "Progressing"})
	equal(t, append(slices.Compact(sketch(fine)), fine.State),
		[]string{"edge-1", "Available@10m0s", "Progressing@12m30s", "Unreachable@16m30s", "Progressing@19m0s", "Available@19m20s", "Unreachable"})
}

func TestTroubleWithoutAWarningNeedsAttentionToo(t *testing.T) {
	t.Parallel()
	hub := sim.NewHub(start)
	hub.Join("a", nil)
	hub.Join("b", nil)
	shop := hub.Place("", "shop", sim.PickAll(), "a", "b")
	shop.Begin("a")
	shop.Fail("a", "no quota")
	for range 3 {
		hub.Wait(4 * time.Minute)
		hub.Heartbeat("a")
		hub.Heartbeat("b")
	}
	// The Stuck warning is raised by now, and does not name this one.
	shop.Begin("b")
	shop.Fail("b", "no image")
	member := events.Ref{Kind: events.KindMemberCluster, Name: "b"}
	hub.Get(member)["status"].(sim.Object)["agentStatus"].([]sim.Object)[0]["conditions"].([]sim.Object)[0]["status"] = events.False
	hub.Heartbeat("b")

	f := serve(t, hub.Recording())
	concerns := func(of string) (lines []string) {
		for _, c := range ask[attention](f, "/attention?"+of).Items {
			lines = append(lines, fmt.Sprint(c.Type, " ", c.Name, " ", c.Clusters))
		}
		return lines
	}
	equal(t, concerns("of=placement&name=shop"), []string{"Failing shop [a b]", "Stuck shop [a]"})
	equal(t, concerns("of=cluster&name=b"), []string{"Unhealthy b [b]", "Failing shop [b]"})
}

func TestAFileThatWouldBeIncompleteIsRefused(t *testing.T) {
	t.Parallel()
	f := serve(t, calm)
	simtest.Sign(t, f.log())
	simtest.Record(t, f.Hub, troubled)
	f.expect(http.StatusConflict, "the stored decisions are behind", hubPath+"/report?format=csv")
	f.expect(http.StatusConflict, "wait for the next", hubPath+"/evidence?to="+point(30))
	f.expect(http.StatusBadRequest, "after its end", hubPath+"/evidence?from="+point(30))
	logtest.Check(t, f.site.bundling.Acquire(t.Context(), 1))
	f.expect(http.StatusServiceUnavailable, "another bundle", hubPath+"/evidence")
}
