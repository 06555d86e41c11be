//go:build e2e

package browser

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
)

// views has each one, with all its parts, on the hub of [page.tellStory].
var views = []string{
	"versus=100",
	storefront + "&why=eviction,,drain-west-1,,," + at(20*time.Minute),
	"of=policy&namespace=security&name=audit-logging&range=15m&why=policy-cluster,security,audit-logging,edge-2,,",
	"of=work&namespace=ops&name=log-agent&why=warning,ops,log-agent,,WorkStuck," + at(20*time.Minute),
	"of=run&name=checkout-v2&why=approval,,checkout-v2-after-canary,,,",
	"of=cluster&name=west-1&drain=yes&why=cluster,,west-1,,,",
	"view=compliance&from=" + start.Add(26*time.Minute).Format(time.RFC3339),
	"view=status",
	"view=hubs",
}

func TestTheViews(t *testing.T) {
	p := newPage(t, web.Options{}).on("prod")
	p.tellStory(start)

	p.run("a cluster", func(p page) {
		p.open("of=cluster&name=edge-1" + at(17*time.Minute))
		p.expect(".title .chip", "Lapsed")
		p.expect(".concerns .chip", "HeartbeatLapsed", "ClusterUnavailable")
		p.open("of=cluster&name=edge-1")
		p.expect(".row.overall .times", "Lapsed 3mHealthy 42m")
		p.See("#history li", "Gained The placement storefront")
		p.Click(".row.overall .segment.bad")
		p.See("#why .summary", "Cluster edge-1 has been Lapsed since")
		p.open("of=cluster&name=edge-1&range=15m" + at(24*time.Minute+30*time.Second))
		p.expect(".row.overall .times", "Lapsed 2mHealthy 5m30s")
		p.open("of=cluster&name=west-1")
		p.expect(".registrations .tag.doubt", "taint maintenance:NoSchedule")
		p.expect("#evictions .chip", "Allowed", "Blocked")
		p.expect(".chart h3", "placements", "policies", "works")
	})
	p.run("a change, its author and what followed", func(p page) {
		p.open(storefront)
		p.expect(".lane .words", "image storefront:1.0 -> storefront:1.1 by release-bot (probable)then 1 cluster failed, 1m10s later")
		p.See("#changes li", "Then 1 cluster failed")
		p.open("of=policy&namespace=security&name=audit-logging")
		p.See("#changes li", "Then 1 cluster failed, 25m5s later")
		p.open(storefront + at(7*time.Minute))
		p.Click("#changes li .aside")
		p.See("#comparison tbody tr:first-child", "storefront on east-2✓Available✕Failing")
		p.lack("#comparison", "monitoring")
		p.enter(`#comparison [name="versus"]`, "12:06:30")
		p.See("#comparison", "Nothing differs")
		p.open("versus=" + start.Add(4*time.Minute).Format(time.RFC3339) + at(7*time.Minute))
		p.See("#comparison .edits", "by release-bot (probable)")
	})
	p.run("a command that gives more than the page says so", func(p page) {
		for view, commands := range map[string][]string{
			storefront + "&versus=100":   {"diff 100", "report evictions"},
			"of=placement&name=checkout": {"get runs"},
			"of=cluster&name=west-1":     {"history --edits"},
			"of=run&name=checkout-v2":    {"history approvals"},
			"versus=100":                 nil,
		} {
			p.open(view)
			p.expect(".command:has(.wider)", commands...)
		}
	})
	p.run("a staged run", func(p page) {
		p.open("of=placement&name=checkout")
		p.Click("#runs .name")
		p.expect(".stage", "canary ✓Succeeded 1 of 1 cluster done", "early …Waiting", "rest …Pending 0 of 1")
		p.expect(".gate", "Approved by release-manager (exact) via kubectl-patch at 12:27:00", "Pending, asked at 12:28:00")
		p.open("of=run&name=checkout-v2" + at(20*time.Minute))
		p.lack("#view", "release-manager")
	})
	p.run("a link to what has no view", func(p page) {
		p.open("of=eviction&name=drain-west-1" + at(9*time.Minute+30*time.Second))
		p.expect("#why .summary", "Eviction drain-west-1")
		p.Click("#why .close")
		p.Await(`document.querySelector("#why").hidden && document.querySelector("#placements")`)
	})
	p.run("a work", func(p page) {
		p.open(at(20 * time.Minute))
		p.expect("#works tbody tr", "ops/log-agent✕Failing1 Failing2 Available")
		p.Click("#works .name")
		p.expect(".concerns li", "Stuckwork ops/log-agent on edge-2")
		p.expect(".row .times .bad", "Failing 12m", "Failing 12m")
	})
	p.run("compliance", func(p page) {
		p.open("view=compliance")
		p.expect("#episodes tbody tr", "signed-images on east-212:38:20✕NonCompliant still open6m40s", "audit-logging on edge-212:25:05✓Compliant 12:33:458m40s")
		p.See("#proof", "Last signed through fact")
		p.enter(`[name="from"]`, "12:35")
		p.See(".summary-notes", "Episodes: 1.")
		p.open("of=policy&namespace=security&name=audit-logging")
		p.Click(".title > a:not(.chip)")
		p.expect("#episodes tbody tr", "audit-logging")
		p.on("unsigned", calm).open("view=compliance")
		p.expect("#proof p", "no signed checkpoint")
	})
	p.run("all hubs", func(p page) {
		p.on("fresh", newScene(time.Now(), "a").recording()).record()
		p.open("view=hubs")
		p.expect(".hubs > li > .heading", "prod!Stale", "unsigned!Stale", "fresh✓Fresh1 cluster")
		p.expect(".hubs .calm", "when last known", "Nothing needs attention")
		p.on("fresh").open("view=hubs")
		p.Click(".hubs .name")
		p.See("h1", "security/signed-images")
		p.Await(`document.querySelector("#hub").value === "prod"`)
	})
	p.run("receivers", func(p page) {
		p.open("view=status")
		p.expect("#receivers .empty", "Nobody is notified")
		last := logtest.Must(logtest.Must(p.hub.Decisions(p.T.Context(), events.ProjectionPlacement))(p.T).Tail(p.T.Context()))(p.T).Sequence
		for name, deliveries := range map[string]eventlog.Deliveries{
			"chat":  {Delivered: 7, LastDelivery: start},
			"pager": {Firing: 2, Waiting: 1, FailingSince: start, LastError: "it answered 503", LastErrorAt: start},
		} {
			journal := logtest.Must(p.hub.Journal(p.T.Context(), name, events.ProjectionPlacement))(p.T)
			logtest.Must(journal.Append(p.T.Context(), eventlog.JournalEntry{Cursor: eventlog.Cursor{Sequence: last - 3}, Deliveries: deliveries}))(p.T)
		}
		defer logtest.Must(p.hub.Lease(p.T.Context(), eventlog.NotifierRole("chat"), "notify"))(p.T).Release()
		p.See("#receivers tr", "Delivering3 decisions0 firing, 0 waiting7, the last at 2024-03-01 12:00:00")
		p.See("#receivers tr", "Failingsince 2024-03-01 12:00:003 decisions2 firing, 1 waiting0it answered 503")
		p.open("")
		p.See("#notices", "Notifications are not reaching pager.")
		p.on("fresh").open("view=hubs")
		p.expect(`.hubs [data-id="prod"] .reason.doubt`, "Notifications are not reaching pager.")
		p.Click(".hubs .reason a")
		p.See("h1", "Status of hub prod")
	})
	p.run("each fits a phone", func(p page) {
		p.Do(chromedp.EmulateViewport(360, 740))
		defer p.Do(chromedp.ResetViewport())
		for _, view := range views {
			p.open(view)
			const tooWide = `[...document.querySelectorAll("body *")].filter((e) => !e.closest("thead, pre, .layer, .track") && e.getBoundingClientRect().right > 361)`
			if found := p.Eval(tooWide + `.map((e) => e.tagName + " " + e.className)`); found != "" || p.Eval("document.documentElement.scrollWidth") != "360" {
				p.T.Errorf("%s is wider than the screen: %s", view, found)
			}
		}
	})
}
