// Sizing prints the recording behind the figures of docs/operations.md: a fleet on which every
// placement is rolled out and then released once more, and every policy is reported on.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/sim"
)

const placements, policies = 10, 10

func main() {
	count := flag.Int("clusters", 100, "the size of the fleet")
	flag.Parse()

	hub := sim.NewHub(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC))
	clusters := make([]string, *count)
	for i := range clusters {
		clusters[i] = fmt.Sprintf("cluster-%d", i)
		hub.Join(clusters[i], map[string]string{"region": fmt.Sprint("region-", i%10)})
	}
	for i := range placements {
		placement := hub.Place("", fmt.Sprint("app-", i), sim.PickAll(), clusters...)
		placement.RollOut(clusters...)
		placement.Release()
		placement.RollOut(clusters...)
	}
	for i := range policies {
		policy := hub.Govern("security", fmt.Sprint("policy-", i), "standard", "category", "control", clusters...)
		for _, cluster := range clusters {
			policy.Report(cluster, events.Compliant, "no violation")
		}
	}
	if _, err := os.Stdout.Write(hub.Recording()); err != nil {
		log.Fatal(err)
	}
}
