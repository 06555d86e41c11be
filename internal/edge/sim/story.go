package sim

import (
	"strings"
	"time"

	"github.com/fleetfold/fleetfold/events"
)

// StoryLength is the time from the story's first event to its last.
const StoryLength = 45 * time.Minute

// UnusedKinds are empty listings of the kinds that the story's hub has none of. Without them a reader could not tell.
const UnusedKinds = `{"apiVersion":"apps.open-cluster-management.io/v1","kind":"PlacementRuleList","items":[]}
{"apiVersion":"policy.open-cluster-management.io/v1beta1","kind":"PolicySetList","items":[]}
`

// Story returns the recording of a small fleet's eventful three quarters of an hour. The same start gives the same bytes.
func Story(start time.Time) []byte { return tell(NewHub(start), func(*Hub) []step { return nil }) }

// FullStory is the [Story] of a hub that also has the optional kinds.
func FullStory(start time.Time) []byte { return tell(NewHub(start), subplots) }

// A step is something that happens in a minute of the story, before its heartbeats.
type step struct {
	minute int
	do     func()
}

func subplots(hub *Hub) []step { return append(stagedRelease(hub), agentRelease(hub)...) }

// stagedRelease waits at its first gate for longer than a rollout may stall, and ends at its second.
func stagedRelease(hub *Hub) []step {
	checkout := hub.Place("", "checkout", PickFixed("east-1", "east-2", "west-2"), "east-1", "east-2", "west-2")
	checkout.Stage()
	checkout.RollOut(checkout.clusters...)
	var run *Run
	return []step{
		{2, func() { checkout.Override("west-password", "west-2") }},
		{3, func() {
			run = checkout.StartRun("checkout-v2", Stage{"canary", []string{"west-2"}}, Stage{"early", []string{"east-1"}}, Stage{"rest", []string{"east-2"}})
			run.Begin("west-2")
		}},
		{4, func() { run.Finish("west-2") }},
		{27, func() { run.Approve("The canary's error rate is normal.") }},
		{27, func() { run.Begin("east-1") }},
		{28, func() { run.Finish("east-1") }},
	}
}

// tell plays the story, with the steps of a subplot among its own.
func tell(hub *Hub, subplot func(*Hub) []step) []byte {
	clusters := []string{"east-1", "east-2", "edge-1", "edge-2", "west-1", "west-2"}
	start, beats := hub.Now, 1
	beating := clusters
	var steps []step
	// at moves to a moment of the story, with each cluster's heartbeat once a minute on the way.
	at := func(minutes, seconds int) {
		for ; beats <= minutes; beats++ {
			hub.Now = start.UTC().Add(time.Duration(beats) * time.Minute)
			for _, step := range steps {
				if step.minute == beats {
					step.do()
				}
			}
			for _, cluster := range beating {
				hub.Heartbeat(cluster)
			}
		}
		hub.Now = start.UTC().Add(time.Duration(minutes)*time.Minute + time.Duration(seconds)*time.Second)
	}

	for _, cluster := range clusters {
		region, _, _ := strings.Cut(cluster, "-")
		hub.Join(cluster, map[string]string{"region": region})
	}
	storefront := hub.Place("", "storefront", PickN(4), "east-1", "east-2", "west-1", "west-2")
	storefront.Guard("minAvailable", 3)
	monitoring := hub.Place("", "monitoring", PickAll(), clusters...)
	ledger := hub.Place("payments", "ledger", PickFixed("east-1", "west-2"), "east-1", "west-2")
	audit := hub.Govern("security", "audit-logging", "NIST SP 800-53", "AU Audit and Accountability", "AU-2 Event Logging", clusters...)
	images := hub.Govern("security", "signed-images", "NIST SP 800-53", "CM Configuration Management", "CM-14 Signed Components", clusters...)

	steps = subplot(hub)

	at(0, 20)
	storefront.RollOut("east-1", "east-2", "west-1", "west-2")
	monitoring.RollOut(clusters...)
	ledger.RollOut("east-1", "west-2")
	for _, cluster := range clusters {
		audit.Report(cluster, events.Compliant, "the audit policy is in force")
		images.Report(cluster, events.Compliant, "all images are signed")
	}

	// A release goes out one cluster at a time, and stalls on the second.
	at(5, 0)
	storefront.Release()
	storefront.Begin("east-1")
	at(5, 5)
	storefront.Apply("east-1")
	at(5, 40)
	storefront.Succeed("east-1")
	storefront.Begin("east-2")
	at(6, 10)
	storefront.Fail("east-2", "the namespace's CPU quota is used up")

	// With one cluster down, the budget has no room for maintenance on another.
	at(9, 30)
	hub.Taint("west-1", "maintenance")
	storefront.Evict("drain-west-1", "west-1")
	hub.Settle("drain-west-1", events.False)

	// A cluster falls silent. It fails nothing: what it was handed just stays on its way.
	at(11, 0)
	beating = without(clusters, "edge-1")
	at(12, 30)
	monitoring.Release()
	monitoring.RollOut(beating...)
	monitoring.Begin("edge-1")
	at(16, 0)
	hub.ExpireLease("edge-1")
	at(18, 59)
	beating = clusters
	at(19, 0)
	hub.RenewLease("edge-1")
	monitoring.Apply("edge-1")
	at(19, 20)
	monitoring.Succeed("edge-1")

	at(21, 15)
	storefront.Succeed("east-2")
	storefront.Begin("west-1")
	at(21, 20)
	storefront.Apply("west-1")
	at(21, 55)
	storefront.Succeed("west-1")
	storefront.Begin("west-2")
	at(22, 0)
	storefront.Apply("west-2")
	at(22, 30)
	storefront.Succeed("west-2")

	at(25, 5)
	audit.Report("edge-2", events.NonCompliant, "the API server runs without an audit policy")

	// Now there is room, and the scheduler finds a replacement.
	at(30, 10)
	storefront.Evict("drain-west-1-again", "west-1")
	storefront.StartRemoving("west-1")
	hub.Settle("drain-west-1-again", events.True)
	at(30, 25)
	hub.Delete(storefront.Binding("west-1"))
	storefront.Schedule("east-1", "east-2", "west-2", "edge-1")
	storefront.Begin("edge-1")
	at(30, 30)
	storefront.Apply("edge-1")
	at(31, 5)
	storefront.Succeed("edge-1")

	at(33, 45)
	audit.Report("edge-2", events.Compliant, "the audit policy is in force")
	at(38, 20)
	images.Report("east-2", events.NonCompliant, "a pod in storefront runs an unsigned image")
	at(int(StoryLength.Minutes()), 0)
	return hub.Recording()
}
