package simtest

import (
	"fmt"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

// Hostile is a cluster's message that would be markup, or an event of its own, if it were not kept as text.
const Hostile = "<script>document.title='run'</script><img src=x onerror=\"document.title='run'\">\n\nevent: forged"

// Troubles returns two recordings of an hour in all. After the first all is well, and the next 10
// minutes are unobserved. The second leaves one of each thing that needs attention.
func Troubles(start time.Time) (calm, troubled []byte) {
	clusters := []string{"east-1", "east-2", "edge-1", "edge-2", "west-1", "west-2"}
	hub := sim.NewHub(start)
	// at moves to a moment, at which every cluster sends a heartbeat.
	at := func(minutes time.Duration) {
		hub.Now = start.Add(minutes * time.Minute)
		for _, cluster := range clusters {
			hub.Heartbeat(cluster)
		}
	}
	for _, cluster := range clusters {
		hub.Join(cluster, nil)
	}
	shop := hub.Place("", "storefront", sim.PickN(4), "east-1", "east-2", "west-1", "west-2")
	shop.RollOut("east-1", "east-2", "west-1", "west-2")
	shop.Guard("minAvailable", 3)
	// This shares its name with the cluster-scoped one.
	namesake := hub.Place("staging", "storefront", sim.PickFixed("edge-1", "west-2"), "edge-1", "west-2")
	namesake.RollOut("edge-1", "west-2")
	hub.Place("", "monitoring", sim.PickAll(), clusters...).RollOut(clusters...)
	images := hub.Govern("security", "signed-images", "", "", "", clusters...)
	for _, cluster := range clusters {
		images.Report(cluster, events.Compliant, "")
	}
	at(5)
	at(10)
	calm = hub.Recording()

	at(20)
	shop.Release()
	shop.Begin("east-1")
	at(23)
	shop.Succeed("east-1")
	shop.Begin("west-2")
	at(25)
	shop.Fail("west-2", "the namespace's CPU quota is used up")
	at(30)
	images.Report("edge-2", events.NonCompliant, Hostile)
	at(35)
	at(40)
	shop.Evict("drain-west-1", "west-1")
	at(41)
	shop.StartRemoving("west-1")
	hub.Settle("drain-west-1", events.True)
	at(42)
	hub.Delete(shop.Binding("west-1"))
	shop.Schedule("east-1", "east-2", "west-2")
	at(45)
	images.Report("west-2", events.NonCompliant, "a pod runs an unsigned image")
	at(50)
	at(55)
	namesake.Begin("edge-1")
	namesake.Fail("edge-1", "the image cannot be pulled")
	at(60)
	return calm, hub.Recording()
}

// Week returns seven days of a placement "web" that is released to every cluster each day, with some
// failures, and of a policy "security/audit" that 20 clusters an hour violate for an hour.
func Week(start time.Time, size int) []byte {
	hub, clusters := sim.NewHub(start), make([]string, size)
	for i := range clusters {
		clusters[i] = fmt.Sprintf("cluster-%04d", i)
		hub.Join(clusters[i], nil)
	}
	web := hub.Place("", "web", sim.PickAll(), clusters...)
	web.RollOut(clusters...)
	audit := hub.Govern("security", "audit", "", "", "", clusters...)
	for _, cluster := range clusters {
		audit.Report(cluster, events.Compliant, "")
	}
	const violators, waves = 20, 4
	var failed []string
	for hour := 1; hour <= 7*24; hour++ {
		hub.Wait(time.Hour)
		for i := range violators {
			audit.Report(clusters[((hour-1)*violators+i)*7%size], events.Compliant, "")
			audit.Report(clusters[(hour*violators+i)*7%size], events.NonCompliant, "the API server runs without an audit policy")
		}
		switch wave := hour%24 - 9; {
		case wave == -1:
			web.RollOut(failed...)
			failed = nil
			web.Release()
		case wave >= 0 && wave < waves:
			for i := wave * size / waves; i < (wave+1)*size/waves; i++ {
				web.Begin(clusters[i])
				if (i+hour)%211 != 0 {
					web.Succeed(clusters[i])
				} else {
					web.Fail(clusters[i], "the namespace's CPU quota is used up")
					failed = append(failed, clusters[i])
				}
			}
		}
	}
	return hub.Recording()
}
