package eventlog

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

// A real cluster gives a follower's answer only in the moments of an election, which make chaos reaches by chance.
func TestOnlyTheLeadersWordOnAStreamCounts(t *testing.T) {
	peers := func(a, b string) []*jetstream.PeerInfo { return []*jetstream.PeerInfo{{Name: a}, {Name: b}} }
	for name, c := range map[string]struct {
		replicas int
		cluster  *jetstream.ClusterInfo
		want     bool
	}{
		"a lone server":                    {1, nil, true},
		"the leader":                       {3, &jetstream.ClusterInfo{Leader: "n0", Replicas: peers("n1", "n2")}, true},
		"a replica during an election":     {3, &jetstream.ClusterInfo{Replicas: peers("n1", "n2")}, false},
		"a replica just after one":         {3, &jetstream.ClusterInfo{Leader: "n1", Replicas: peers("n1", "n2")}, false},
		"a replica that has not joined in": {3, &jetstream.ClusterInfo{Leader: "n0"}, false},
	} {
		if got := fromLeader(&jetstream.StreamInfo{Config: jetstream.StreamConfig{Replicas: c.replicas}, Cluster: c.cluster}); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestOnlyAStreamWithoutReplicasIsCompressed(t *testing.T) {
	single := new(Store).streamConfig("s", "s")
	replicated := (&Store{options: Options{Replicas: 3}}).streamConfig("s", "s")
	scaledUp := single
	scaledUp.Replicas = 3
	scaledUp, changed := amended(scaledUp, single)
	if single.Compression != jetstream.S2Compression || replicated.Compression != jetstream.NoCompression ||
		!changed || scaledUp.Compression != jetstream.NoCompression {
		t.Errorf("got %s alone, %s replicated and %s once scaled up", single.Compression, replicated.Compression, scaledUp.Compression)
	}
}
