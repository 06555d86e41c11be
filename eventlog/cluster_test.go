package eventlog_test

import (
	"fmt"
	"net"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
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
		for _, decision := range Collect(t, next.DecideAll(placements(batch))) {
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

// A restore moves an empty stream's first sequence by a purge, which each replica applies for itself.
func TestAPrunedLogIsRestoredInACluster(t *testing.T) {
	t.Parallel()
	hub, ctx := hubOn(t, connect(t, runCluster(t)[0].ClientURL()), eventlog.Options{Replicas: 3}), t.Context()
	through := events.Position{Log: origin.Log, Sequence: 40, Time: noon}
	streams := events.PrunedStreams{{Projection: origin.Projection, Epoch: origin.Epoch, Sequence: 90, Kept: 20}}
	header := Must(events.Marshal(events.BaseRecord{Base: &events.BaseHeader{Format: events.BaseFormat, Through: through, Streams: streams}}))(t)
	base := Must(events.NewBase([][]byte{header}))(t)
	restorer := Must(hub.Restorer(ctx, base))(t)
	for _, decision := range Collect(t, origin.DecideAll(placements(20))) {
		Check(t, restorer.Decision(ctx, decision))
	}
	Must(restorer.Fact(ctx, Must(through.Next(noon, events.Pruned{Through: through, Base: base.Digest, Streams: streams}))(t)))(t)
	Check(t, restorer.Flush(ctx))

	log, decisions := Must(hub.Log(ctx))(t), Must(hub.Decisions(ctx, origin.Projection))(t)
	if got := Must(log.Base(ctx, Must(log.Pruning(ctx))(t)))(t); got.Digest != base.Digest || len(Collect(t, log.Facts(ctx, through, 41))) != 1 {
		t.Error("the base or the fact after it is not the one restored")
	}
	if got := Collect(t, decisions.Read(ctx, 0, 90)); len(got) != 20 || got[0].Sequence != 71 {
		t.Errorf("the kept decisions are at %v", sequences(got))
	}
}
