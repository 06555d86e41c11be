//go:build e2e

package browser

import (
	"bytes"
	"fmt"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
)

var (
	start          = time.Date(2024, 3, 1, 12, 0, 0, 0, time.UTC)
	calm, troubled = simtest.Troubles(start)
)

const storefront = "of=placement&name=storefront"

func at(after time.Duration) string { return "&at=" + start.Add(after).Format(time.RFC3339Nano) }

// A scene is a simulated hub whose clusters keep sending heartbeats.
type scene struct {
	*sim.Hub
	clusters []string
}

func newScene(began time.Time, clusters ...string) scene {
	s := scene{sim.NewHub(began), clusters}
	for _, cluster := range clusters {
		s.Join(cluster, nil)
	}
	return s
}

func numbered(prefix string, count int) (names []string) {
	for i := range count {
		names = append(names, fmt.Sprint(prefix, i+1))
	}
	return names
}

func (s scene) pass(d time.Duration) {
	for ; d > 0; d -= 4 * time.Minute {
		s.Wait(min(d, 4*time.Minute))
		for _, cluster := range s.clusters {
			s.Heartbeat(cluster)
		}
	}
}

// policy is compliant on some clusters from the start.
func (s scene) policy(name string, clusters ...string) *sim.Policy {
	policy := s.Govern("security", name, "", "", "", clusters...)
	for _, cluster := range clusters {
		policy.Report(cluster, events.Compliant, "")
	}
	return policy
}

// recording has the kinds that the scene has none of too.
func (s scene) recording() []byte { return append([]byte(sim.UnusedKinds), s.Recording()...) }

// tellStory gives the hub the demo's story with its authors, and a signed checkpoint. It returns the public key.
func (p page) tellStory(began time.Time) string {
	recording, audit := sim.AuditedStory(began)
	simtest.Record(p.T, p.hub, recording)
	var requests k8sbridge.AuditLog
	logtest.Check(p.T, requests.Add(bytes.NewReader(audit)))
	logtest.Must(requests.Import(p.T.Context(), p.hub))(p.T)
	p.decide()
	return simtest.Sign(p.T, p.log())
}
