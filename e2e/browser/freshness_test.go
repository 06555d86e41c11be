//go:build e2e

package browser

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/web"
	"github.com/fleetfold/fleetfold/internal/segment"
	"github.com/fleetfold/fleetfold/replay"
	"github.com/fleetfold/fleetfold/replay/archive"
)

func TestThePageNeverLooksFresherThanItIs(t *testing.T) {
	p := newPage(t, web.Options{})
	past := p.on("past", calm, troubled)

	now := newScene(time.Now().Add(-time.Minute), "a")
	policy := now.policy("audit", "a")
	now.pass(50 * time.Second)
	live := p.on("live", now.recording())

	live.run("another hub's rows go at once", func(p page) {
		p.record()
		p.open("")
		p.expect("#policies .name", "security/audit")
		p.frozen.Lock()
		defer p.frozen.Unlock()
		p.Eval(`((hub) => (hub.value = "past", hub.dispatchEvent(new Event("change"))))(document.querySelector("#hub"))`)
		p.See("#view", "Loading")
		p.lack("body", "audit")
		p.lack("#connection", "Following")
	})
	live.run("a bridge's end is noticed although the view is slow", func(p page) {
		lease := logtest.Must(p.hub.Lease(p.T.Context(), eventlog.RoleBridge, "a test"))(p.T)
		p.open("")
		p.See("#connection.good", "Following")
		p.slow.Lock()
		defer p.slow.Unlock()
		lease.Release()
		p.See("#connection", "Not being observed")
	})
	live.run("a server that is away is noticed", func(p page) {
		p.record()
		p.open("")
		p.See(".calm.good", "Nothing needs attention")
		p.away.Store(true)
		p.See("#silence", "502")
		p.away.Store(false)
		p.See("#connection.good", "Following")
	})
	live.run("an open explanation follows the state, and one of a decision says its moment", func(p page) {
		p.open("why=policy-cluster,security,audit,a,,")
		p.expect("#why .lead .chip", "✓Compliant")
		p.Click("#why summary")
		p.See("#why pre", "audit")
		now.pass(time.Second)
		policy.Report("a", events.NonCompliant, "the policy is off")
		simtest.Play(p.T, p.hub, now.Recording())
		p.See("#why .lead .chip", "NonCompliant")
		p.expect("#why .as-of", "This follows the page")
		p.open("")
		p.Click("#feed .chip.good")
		p.See("#why .as-of", "Move the page there")
	})
	past.run("a hub without a bridge is only last known", func(p page) {
		p.open(storefront)
		p.See("#connection", "Not being observed")
		p.expect("#notices p", "No bridge is recording this hub")
		p.expect(".title > b", "as last known")
	})
	past.run("so is one whose bridge is silent", func(p page) {
		p = p.on("silent", calm)
		p.record()
		p.open("")
		p.expect("#notices p", "Nothing has confirmed the hub's state since 2024-03-01 12:10:00 UTC")
		p.expect(".calm.doubt", "when last known")
	})
	past.run("a moment inside an outage is marked", func(p page) {
		p.open(at(15 * time.Minute))
		p.expect("#notices .doubt", "not observed from 2024-03-01 12:10:00 UTC to 2024-03-01 12:20:00 UTC")
		p.expect(".calm.doubt", "when last known")
		p.open(storefront + at(10*time.Minute+time.Second))
		p.expect(".title > b", "as last known")
		p.open(at(61 * time.Minute))
		p.expect("#notices .doubt", "not observed after 2024-03-01 13:00:00 UTC")
		p.open("at=2200-01-01")
		p.expect("#notices .past", "This moment has not come yet")
		for _, observed := range []time.Duration{10 * time.Minute, 20 * time.Minute} {
			p.open(at(observed))
			p.expect("#notices .doubt")
		}
	})
	past.run("a worker that is behind or gone is named", func(p page) {
		p = p.on("behind", calm)
		simtest.Record(p.T, p.hub, troubled)
		p.open(storefront)
		p.See("#notices", "No worker is running")
		p.See("#timeline .note", "This leaves out the last")
		defer logtest.Must(p.hub.Lease(p.T.Context(), eventlog.RoleWorker, "a slow worker"))(p.T).Release()
		p.open("")
		p.See("#notices", "The worker is behind: this is as of 2024-03-01 12:10:00 UTC")
		p.expect(".calm.good")
	})
	past.run("the present needs no sealed segment", func(p page) {
		p = p.on("sealed", calm, troubled)
		segments := p.T.TempDir()
		logtest.Must(archive.Seal(p.T.Context(), p.log(), archive.SealOptions{Keep: archive.Keep{Age: 20 * time.Minute}, Archive: segment.Folder(segments)}))(p.T)
		p.decide()
		logtest.Check(p.T, os.RemoveAll(segments))
		p.open("")
		p.expect(".failure")
		p.See(".concerns .since", "30m since 12:30:00")
		p.expect("#feed .note", "Earlier ones are sealed")
		p.open("of=cluster&name=west-2")
		p.Click("#timeline .unsealed")
		p.expect(".row.overall .times", "Healthy 15m")
	})
	past.run("pruned time is explained", func(p page) {
		p = p.on("pruned", calm, troubled)
		options := archive.PruneOptions{Before: replay.AtTime(start.Add(36 * time.Minute)), Archive: filepath.Join(p.T.TempDir(), "old.jsonl")}
		logtest.Must(archive.Prune(p.T.Context(), p.log(), options))(p.T)
		p.decide()
		p.open("of=policy&namespace=security&name=signed-images")
		p.expect("#timeline .pruned", "old.jsonl")
		p.expect("#changes .pruned", "old.jsonl")
		p.expect("#feed .pruned", "was pruned")
		p.expect(".concerns .since", "30m since 12:30:00")
		p.Click(".row:not(.overall) .segment.bad")
		p.See("#why .summary", "NonCompliant")
		p.open("view=compliance")
		p.expect("#view .pruned", "old.jsonl")
		p.open("view=compliance&from=5")
		p.expect(".failure", "old.jsonl")
		p.expect("#report a")
		p.open(at(5 * time.Minute))
		p.expect(".failure", "old.jsonl")
	})
}
