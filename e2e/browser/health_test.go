//go:build e2e

package browser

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
	"github.com/fleetfold/fleetfold/internal/edge/web"
	"github.com/fleetfold/fleetfold/replay"
)

func TestThePageNeverLooksHealthierThanItIs(t *testing.T) {
	p := newPage(t, web.Options{})
	p.run("the worst comes first, and alike ones together", worstComesFirst)
	p.run("a cluster has its own concerns and times", aClusterHasItsOwn)
	p.run("messages hide no change of state", messagesHideNothing)
	p.run("durations are the report's", durationsAreTheReports)
	p.run("what a listing found has no known age", aListingFoundIt)
	p.run("a link keeps its instant", aLinkKeepsItsInstant)

	p = p.on("troubled", calm, troubled)
	p.run("the past has only what existed then", func(p page) {
		p.open(storefront + at(35*time.Minute))
		p.lack("body", "drain-west-1")
		p.expect(".chart .mark:not(.change)")
		p.expect(".row:not(.overall) .times .bad", "Failing 10m")
		p.open("of=placement&namespace=staging&name=storefront" + at(50*time.Minute))
		p.expect(".chart .segment.bad")
		p.open(storefront + at(40*time.Minute))
		p.expect("#evictions tbody tr", "drain-west-1")
	})
	p.run("a namesake in another namespace stays out", func(p page) {
		p.open(storefront)
		p.lack("#view, #feed", "staging")
	})
	p.run("a refused drain says why", func(p page) {
		p.open("of=cluster&name=east-1")
		p.Click("#drain a")
		p.See("#drain td", "BudgetExhausted")
		p.See("#drain td", "Counted against the budget: west-2 (not available)")
	})
	p.run("a stalled bar names its step", func(p page) {
		s := newScene(start, "a")
		shop := s.Place("", "shop", sim.PickAll(), "a")
		shop.RollOut("a")
		s.pass(time.Minute)
		shop.Release()
		s.pass(3 * time.Minute)
		shop.Begin("a")
		s.pass(8 * time.Minute)
		shop.Apply("a")
		s.pass(time.Minute)
		shop.Succeed("a")
		s.pass(time.Minute)
		p.on("stalled", s.recording()).open("of=placement&name=shop")
		p.expect(".row:not(.overall) .segment:not(:empty)", "at RolloutStarted", "at Applied")
		p.Click(`.segment[title^="Progressing at Applied from 2024-03-01 12:04:00 for 8m"]`)
		p.See("#why .part", "Applied")
		p.expect("#why .as-of", "12:04:00")
	})
}

func worstComesFirst(p page) {
	s := newScene(start, numbered("c", 8)...)
	s.Place("", "homeless", sim.PickN(4)).Schedule()
	var drifts []*sim.Policy
	for i, name := range numbered("drift-", 50) {
		drifts = append(drifts, s.policy(name, s.clusters[i%8]))
	}
	everywhere := s.policy("signed-images", s.clusters...)
	s.pass(time.Minute)
	for i, drift := range drifts {
		drift.Report(s.clusters[i%8], events.NonCompliant, "a setting has drifted")
	}
	for _, cluster := range s.clusters {
		everywhere.Report(cluster, events.NonCompliant, "an image is not signed")
	}
	p.on("crowd", s.recording()).open("")
	p.expect(".concerns .alike", "security/signed-images on 8 clusters", "TooFewClustersplacement homeless", "NonCompliant: 50 policies, each on 1 cluster")
	p.expect(".concerns .more", "47 more like these")
	p.expect("#policies tbody tr:first-child", "signed-images")
	p.Click(".concerns .more a")
	p.Await(`document.querySelectorAll(".concerns li").length === 52`)

	// This hub has fewer concerns, and a worse one.
	s = newScene(start, "a")
	s.ExpireLease("a")
	p.on("lost", s.recording()).open("view=hubs")
	p.expect(".hubs h2", "lost", "crowd")
}

func aClusterHasItsOwn(p page) {
	// More clusters hold the name than a concern names.
	s := newScene(start, slices.Concat(numbered("a-edge-1", 6), []string{"edge-1", "edge-10", "idle-1"})...)
	wide, other, mended := s.policy("wide", s.clusters[:8]...), s.policy("edge-1-logs", "edge-10"), s.policy("mended", "edge-1", "edge-10")
	s.pass(time.Minute)
	for _, cluster := range s.clusters[:6] {
		wide.Report(cluster, events.NonCompliant, "theirs")
	}
	other.Report("edge-10", events.NonCompliant, "theirs")
	mended.Report("edge-10", events.NonCompliant, "theirs")
	s.pass(9 * time.Minute)
	wide.Report("edge-1", events.NonCompliant, "its own")
	mended.Report("edge-1", events.NonCompliant, "its own")
	s.pass(time.Minute)
	mended.Report("edge-10", events.Compliant, "")
	s.pass(time.Minute)
	p = p.on("edges", s.recording())
	p.open("of=cluster&name=edge-1")
	p.expect(".concerns li", "security/mended on edge-1its own2m since 12:10:00", "security/wide on edge-1its own2m since 12:10:00")
	p.open("")
	p.expect(".concerns .onset", "11m since 12:01:00on some cluster", "11m since 12:01:00", "2m since 12:10:00")
	p.open("search=idle")
	p.expect("#clusters li", "idle-1idle")
	p.Click("#clusters a")
	p.See(".row.overall", "Healthy 12m")
}

func messagesHideNothing(p page) {
	s := newScene(start, "a")
	policy := s.policy("audit", "a")
	s.pass(time.Minute)
	for i := range 120 {
		policy.Report("a", events.NonCompliant, fmt.Sprint("pod ", i, " is unsigned"))
		s.pass(time.Second)
	}
	policy.Report("a", events.Compliant, "")
	s.pass(time.Minute)
	p = p.on("chatty", s.recording())
	p.open("of=policy&namespace=security&name=audit" + at(3*time.Minute-time.Second))
	p.See("#feed li:first-child", "12:01:00✕NonCompliant")

	// The last fact before this moment is a change of state.
	p.open("of=policy&namespace=security&name=audit" + at(3*time.Minute+time.Second))
	for _, step := range []struct{ keys, time string }{{"[", "12:03:00"}, {"[", "12:01:00"}, {"]", "12:03:00"}, {"[[", "12:00:00"}} {
		p.Press(step.keys)
		p.Await(`document.querySelector("#moment").value === "2024-03-01 %s UTC"`, step.time)
	}
}

func durationsAreTheReports(p page) {
	s := newScene(start, "a", "b")
	policy := s.policy("audit", "a", "b")
	s.pass(time.Minute)
	policy.Report("a", events.NonCompliant, "")
	s.pass(8*time.Minute + 40*time.Second)
	policy.Report("a", events.Compliant, "")
	s.ExpireLease("a")
	policy.Report("b", events.NonCompliant, "")
	s.pass(time.Hour)
	before := s.recording()
	s.Wait(24 * time.Hour)
	s.Heartbeat("a")
	s.Heartbeat("b")
	s.RenewLease("b")
	s.pass(time.Hour)
	p.on("gap", before, s.Recording()).open("of=policy&namespace=security&name=audit")
	p.expect(".row:not(.overall, .lane)", "NonCompliant 2hUnobserved 24hCompliant 9m40s", "NonCompliant 8m40sUnobserved 24hUnreachable 2hCompliant 1m")
	p.expect(".row:not(.overall) > .chip", "NonCompliant", "Unreachable")
	p.expect(`.row:not(.overall) .segment.bad[title$="for 2h, and 24h unobserved"]`, "NonCompliant")
}

func aListingFoundIt(p page) {
	s := newScene(start, "a")
	audit := s.policy("audit", "a")
	audit.Report("a", events.NonCompliant, "the policy is off")
	shop := s.Place("", "shop", sim.PickAll(), "a")
	shop.Begin("a")
	shop.Fail("a", "no quota")
	s.Wait(72 * time.Hour)
	s.Heartbeat("a")
	p = p.on("dump")
	simtest.Relist(p.T, p.hub, s.Hub)
	p.open("")
	p.expect(".concerns .since", "or earlier", "since 12:00:00 or earlier")
	p.lack(".since", "0s")
	p.open(at(72 * time.Hour))
	p.expect("#notices .doubt")

	s.Wait(time.Hour)
	audit.Report("a", events.Compliant, "")
	s.Wait(time.Hour)
	simtest.Relist(p.T, p.hub, s.Hub)
	p.open("of=policy&namespace=security&name=audit")
	p.expect("#feed li:has(.listed)", "14:00:00✓Compliant security/audit", "14:00:00✓Compliant security/audit on a")
}

func aLinkKeepsItsInstant(p page) {
	s := newScene(start, "a")
	policy := s.policy("audit", "a")
	s.pass(time.Minute + 400_000_300)
	policy.Report("a", events.NonCompliant, "")
	s.pass(200)
	policy.Report("a", events.Compliant, "")
	s.pass(time.Minute)
	p = p.on("brief", s.recording())
	const exact = "2024-03-01T12:01:00.4000003Z"
	violated := func() {
		p.T.Helper()
		p.expect(".title .chip", "✕NonCompliant")
		p.Await(`document.querySelector("#moment").value === "2024-03-01 12:01:00.4000003 UTC"`)
	}

	// This is the form of a notification's link.
	p.Visit(p.url + "?hub=brief&of=policy&namespace=security&name=audit&at=" + exact)
	p.Click("#zone")
	violated()
	p.enter("#moment", "")
	violated()
	p.expect(".title .command code", "--at "+exact)
	p.enter("#moment", "12:01:00.4")
	p.See(".title .chip", "✓Compliant")
	p.enter("#moment", "2024-03-01 12:01:00.4000003 UTC")
	p.Await(`location.search.includes(%q)`, exact)

	p.Click("#live")
	p.Click("#feed li:has(.chip.bad) .when")
	p.reload()
	violated()
	fact := logtest.Must(replay.AtTime(start.Add(time.Minute+400_000_300)).Resolve(p.T.Context(), p.log()))(p.T)
	if link := p.Eval("location.search"); !strings.Contains(link, fmt.Sprint("at=", fact, "&")) {
		p.T.Errorf("%s does not name fact %d", link, fact)
	}
}
