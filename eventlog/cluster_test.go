package eventlog_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/logtest" //nolint:revive // See fixture_test.go.
)

func runCluster(t *testing.T) []*server.Server {
	t.Helper()
	// A server must name a route to start, so the first names a port that is held and never answers.
	placeholder := Must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))(t)
	t.Cleanup(func() { _ = placeholder.Close() })
	seed := placeholder.Addr().String()
	servers := make([]*server.Server, 3)
	for i := range servers {
		servers[i] = Serve(t, &server.Options{
			ServerName: fmt.Sprint("n", i),
			Cluster:    server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: server.RANDOM_PORT},
			Routes:     server.RoutesFromStr("nats://" + seed),
		})
		seed = servers[0].ClusterAddr().String()
	}
	Eventually(t, "the cluster has formed", func() bool {
		return len(servers[0].JetStreamClusterPeers())+len(servers[1].JetStreamClusterPeers())+len(servers[2].JetStreamClusterPeers()) == 3
	})
	return servers
}

// A consumer may be placed on a replica that has not yet applied what the leader acknowledged.
func TestAReadInAClusterHasAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	hub := hubOn(t, connect(t, runCluster(t)[0].ClientURL()), eventlog.Options{Replicas: 3})
	publisher := Must(hub.Publisher(t.Context(), events.ProjectionPlacement))(t)
	const batch = 200
	for round := range 60 {
		after, next := publisher.End().Sequence, origin
		next.Fact = after + 2
		for _, decision := range Must(next.DecideAll(placements(batch)))(t) {
			Check(t, publisher.Add(decision))
		}
		Check(t, publisher.Flush(t.Context()))
		read := publisher.Read(t.Context(), after, after+batch, "placement.>")
		if round%2 == 1 {
			read = publisher.Last(t.Context())
		}
		if got := Collect(t, read); len(got) < batch || got[len(got)-1].Sequence != after+batch || round%2 == 0 && len(got) != batch {
			t.Fatalf("round %d read %v, want %d to %d", round, sequences(got), after+1, after+batch)
		}
	}
}
