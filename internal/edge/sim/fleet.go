package sim

import (
	"fmt"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// A Fleet is a small hub that never comes to rest. Its past follows from its name and its start alone.
type Fleet struct {
	hub      *Hub
	random   *rand.Rand
	clusters []string
	// silent is the cluster that is out of reach, if any.
	silent string
	// agenda is in the order in which its entries are due.
	agenda    []timer
	evictions []string
	requests  int
}

type timer struct {
	at time.Time
	do func()
}

// NewFleet returns a fleet in its first state.
func NewFleet(name string, start time.Time) *Fleet {
	seed := fnv.New64a()
	_, _ = seed.Write([]byte(name)) // A hash takes any write.
	f := &Fleet{
		hub:      NewHub(start),
		random:   rand.New(rand.NewPCG(seed.Sum64(), 0)), //nolint:gosec // It must be repeatable.
		clusters: []string{"east-1", "east-2", "edge-1", "edge-2", "west-1", "west-2"},
	}
	f.hub.unwatched = true
	for _, cluster := range f.clusters {
		region, _, _ := strings.Cut(cluster, "-")
		f.hub.Join(cluster, map[string]string{"region": region})
	}
	f.beat()
	f.after(600, 1500, f.fallSilent)

	storefront := f.hub.Place("", "storefront", PickN(4), f.clusters[:4]...)
	storefront.Guard("minAvailable", 3)
	f.keepReleasing(storefront, 5, 20)
	f.keepReleasing(f.hub.Place("", "monitoring", PickAll(), f.clusters...), 120, 600)
	f.keepReleasing(f.hub.Place("payments", "ledger", PickFixed("east-1", "west-2"), "east-1", "west-2"), 30, 300)

	f.keepViolating(f.hub.Govern("security", "audit-logging", "NIST SP 800-53", "AU Audit and Accountability", "AU-2 Event Logging", f.clusters...),
		"the audit policy is in force", "the API server runs without an audit policy")
	f.keepViolating(f.hub.Govern("security", "signed-images", "NIST SP 800-53", "CM Configuration Management", "CM-14 Signed Components", f.clusters...),
		"all images are signed", "a pod runs an unsigned image")

	checkout := f.hub.Place("", "checkout", PickFixed("east-1", "west-2"), "east-1", "west-2")
	checkout.Stage()
	checkout.Override("west-password", "west-2")
	checkout.RollOut(checkout.clusters...)
	f.keepStaging(checkout)

	agent := f.hub.Deploy("ops", "log-agent", "east-1", "edge-2")
	agent.RollOut(agent.clusters...)
	f.keepDeploying(agent)
	return f
}

// Watch moves the fleet on to a time. The first call lists its objects, and each later one gives the
// changes since the one before, as watch events, one a line.
func (f *Fleet) Watch(now time.Time) []byte {
	for !f.agenda[0].at.After(now) {
		due := f.agenda[0]
		f.agenda, f.hub.Now = f.agenda[1:], due.at
		due.do()
	}
	if f.hub.unwatched {
		f.hub.unwatched = false
		for _, ref := range slices.SortedFunc(maps.Keys(f.hub.objects), events.Ref.Compare) {
			f.hub.record("ADDED", f.hub.objects[ref])
		}
	}
	return f.hub.Recording()
}

// after does something when between least and most seconds have passed.
func (f *Fleet) after(least, most int, do func()) {
	f.agenda = append(f.agenda, timer{f.hub.Now.Add(time.Duration(least+f.random.IntN(most-least+1)) * time.Second), do})
	slices.SortStableFunc(f.agenda, func(a, b timer) int { return a.at.Compare(b.at) })
}

func (f *Fleet) pick(clusters []string) string { return clusters[f.random.IntN(len(clusters))] }

func without(clusters []string, others ...string) []string {
	return slices.DeleteFunc(slices.Clone(clusters), func(cluster string) bool { return slices.Contains(others, cluster) })
}

func (f *Fleet) beat() {
	for _, cluster := range without(f.clusters, f.silent) {
		f.hub.Heartbeat(cluster)
	}
	f.after(60, 60, f.beat)
}

// fallSilent puts a cluster out of reach for long enough that both products notice.
func (f *Fleet) fallSilent() {
	f.silent = f.pick(f.clusters)
	f.after(300, 300, func() {
		f.hub.ExpireLease(f.silent)
		f.after(120, 240, func() {
			f.hub.Heartbeat(f.silent)
			f.hub.RenewLease(f.silent)
			f.silent = ""
			f.after(1200, 2400, f.fallSilent)
		})
	})
}

// onCluster is [Fleet.after] for what a cluster does, which waits for as long as that is silent.
func (f *Fleet) onCluster(cluster string, least, most int, do func()) {
	f.after(least, most, func() {
		if cluster == f.silent {
			f.onCluster(cluster, 5, 15, do)
		} else {
			do()
		}
	})
}

// serve has a cluster apply what it was handed, and start its pods.
func (f *Fleet) serve(p *Placement, cluster string, then func()) {
	f.onCluster(cluster, 1, 3, func() {
		p.Apply(cluster)
		f.onCluster(cluster, 3, 9, func() {
			p.Succeed(cluster)
			then()
		})
	})
}

// keepReleasing rests between least and most seconds before each release.
func (f *Fleet) keepReleasing(p *Placement, least, most int) {
	p.RollOut(p.clusters...)
	var release func()
	release = func() {
		previous := p.resourceSnapshot()
		p.Release()
		f.roll(p, p.clusters, func() {
			f.hub.Delete(previous)
			f.drain(p, func() { f.after(least, most, release) })
		})
	}
	f.after(least, most, release)
}

// keepStaging releases through runs, each of which waits a while for its approval.
func (f *Fleet) keepStaging(p *Placement) {
	f.after(60, 600, func() {
		previous := p.resourceSnapshot()
		run := p.StartRun(fmt.Sprintf("%s-%d", p.Name, p.index+1), Stage{"canary", p.clusters[:1]}, Stage{"rest", p.clusters[1:]})
		update := func(cluster string, then func()) {
			run.Begin(cluster)
			f.onCluster(cluster, 5, 20, func() {
				run.Finish(cluster)
				f.after(120, 900, then)
			})
		}
		update(p.clusters[0], func() {
			run.Approve("The canary is healthy.")
			update(p.clusters[1], func() {
				run.Delete()
				f.hub.Delete(previous)
				f.keepStaging(p)
			})
		})
	})
}

// roll hands a release to one cluster after another. Now and then one stalls.
func (f *Fleet) roll(p *Placement, clusters []string, then func()) {
	if len(clusters) == 0 {
		then()
		return
	}
	next := func() { f.roll(p, clusters[1:], then) }
	p.Begin(clusters[0])
	if f.random.IntN(6) > 0 {
		f.serve(p, clusters[0], next)
		return
	}
	f.onCluster(clusters[0], 4, 12, func() {
		p.Fail(clusters[0], "the namespace's CPU quota is used up")
		if f.hasBudget(p) {
			// With one cluster down, the budget has no room for another.
			f.after(5, 30, func() { f.hub.Settle(f.request(p, f.pick(without(p.clusters, clusters[0]))), events.False) })
		}
		f.onCluster(clusters[0], 60, 180, func() {
			p.Succeed(clusters[0])
			next()
		})
	})
}

func (f *Fleet) hasBudget(p *Placement) bool {
	return f.hub.Get(events.Ref{Kind: events.KindBudget, Name: p.Name}) != nil
}

// drain moves a healthy placement that has a budget from one of its clusters to a spare one.
func (f *Fleet) drain(p *Placement, then func()) {
	if !f.hasBudget(p) {
		then()
		return
	}
	leaving, spare := f.pick(p.clusters), f.pick(without(without(f.clusters, f.silent), p.clusters...))
	f.after(5, 20, func() {
		request := f.request(p, leaving)
		p.StartRemoving(leaving)
		f.hub.Settle(request, events.True)
		f.onCluster(leaving, 3, 8, func() {
			f.hub.Delete(p.Binding(leaving))
			p.Schedule(append(without(p.clusters, leaving), spare)...)
			p.Begin(spare)
			f.serve(p, spare, then)
		})
	})
}

// request asks for an eviction, and clears old ones away so that the hub does not grow.
func (f *Fleet) request(p *Placement, cluster string) string {
	const kept = 5
	if len(f.evictions) == kept {
		f.hub.Delete(events.Ref{Kind: events.KindEviction, Name: f.evictions[0]})
		f.evictions = f.evictions[1:]
	}
	f.requests++
	name := fmt.Sprintf("drain-%s-%d", cluster, f.requests)
	f.evictions = append(f.evictions, name)
	p.Evict(name, cluster)
	return name
}

func (f *Fleet) keepViolating(p *Policy, compliant, violated string) {
	for _, cluster := range f.clusters {
		p.Report(cluster, events.Compliant, compliant)
	}
	var violate func()
	violate = func() {
		cluster := f.pick(without(f.clusters, f.silent))
		p.Report(cluster, events.NonCompliant, violated)
		f.onCluster(cluster, 20, 120, func() {
			p.Report(cluster, events.Compliant, compliant)
			f.after(30, 240, violate)
		})
	}
	f.after(10, 60, violate)
}
