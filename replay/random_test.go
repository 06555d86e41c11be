package replay_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/simtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
)

// Names recur across kinds and namespaces, and within each other, which is where a filter goes wrong.
var (
	randomClusters   = []string{"a", "b", "web", "d"}
	randomPlacements = []events.NamespacedName{{Name: "web"}, {Name: "web-2"}, {Namespace: "shop", Name: "web"}}
	randomPolicies   = []events.NamespacedName{{Namespace: "shop", Name: "web"}, {Namespace: "ops", Name: "tls"}}
	randomEvictions  = []string{"web", "drain", "drain-2"}
)

type dice struct{ *rand.Rand }

func pick[T any](d dice, values ...T) T { return values[d.IntN(len(values))] }

// sometimes returns one of the values in one case out of three, and otherwise the zero value.
func sometimes[T any](d dice, values ...T) (value T) {
	if d.IntN(3) == 0 {
		return pick(d, values...)
	}
	return value
}

func (d dice) clusters() []string {
	return slices.DeleteFunc(slices.Clone(randomClusters), func(string) bool { return d.IntN(4) == 0 })
}

// A randomHub is a simulated hub on which anything happens.
type randomHub struct {
	dice
	*sim.Hub
	placements []*sim.Placement
	policies   []*sim.Policy
}

// playRandomLog records a hub's random life, with gaps, and stores the decisions.
func playRandomLog(t *testing.T, d dice, store *eventlog.Hub) {
	t.Helper()
	h := &randomHub{dice: d, Hub: sim.NewHub(historyStart)}
	for _, cluster := range randomClusters {
		h.Join(cluster, nil)
	}
	for _, name := range randomPlacements {
		placement := h.Place(name.Namespace, name.Name, sim.PickN(len(randomClusters)), randomClusters...)
		placement.RollOut(randomClusters...)
		h.placements = append(h.placements, placement)
	}
	h.placements[0].Guard("minAvailable", 3)
	for _, name := range randomPolicies {
		h.policies = append(h.policies, h.Govern(name.Namespace, name.Name, "", "", "", randomClusters...))
	}
	for range 2 {
		h.live(22)
		simtest.Record(t, store, h.Recording())
		h.live(8)
		simtest.Relist(t, store, h.Hub)
	}
	h.live(12)
	simtest.Play(t, store, h.Recording())
}

func (h *randomHub) live(steps int) {
	for range steps {
		h.Wait(pick(h.dice, 0, time.Second, time.Second, 20*time.Second, 6*time.Minute))
		pick(h.dice, h.changePlacement, h.changePlacement, h.changePolicy, h.evict, h.changeCluster)(pick(h.dice, randomClusters...))
	}
	h.Bookmark()
}

func (h *randomHub) changePlacement(cluster string) {
	p := pick(h.dice, h.placements...)
	// No two rollouts begin at one moment, so a time names each.
	h.Wait(time.Second)
	switch h.IntN(5) {
	case 0:
		p.Fail(cluster, fmt.Sprint("failure ", h.IntN(2)))
	case 1:
		p.Release()
		p.Begin(cluster)
	case 2:
		h.Delete(p.Binding(cluster))
		p.Schedule(randomClusters...)
		p.Begin(cluster)
	default:
		p.Release()
		for _, cluster := range randomClusters {
			p.Begin(cluster)
			h.Wait(time.Duration(h.IntN(3)) * time.Second)
			p.Succeed(cluster)
		}
	}
}

func (h *randomHub) changePolicy(cluster string) {
	p := pick(h.dice, h.policies...)
	switch h.IntN(4) {
	case 0:
		p.Select(h.clusters()...)
	case 1:
		spec := maps.Clone(h.Get(p.Root())["spec"].(sim.Object))
		spec["disabled"] = spec["disabled"] != true
		h.Put(p.Root(), sim.Object{"spec": spec})
	default:
		if h.Get(p.Replica(cluster)) != nil {
			p.Report(cluster, pick(h.dice, events.Compliant, events.NonCompliant), fmt.Sprint("report ", h.IntN(2)))
		}
	}
}

// evict makes requests in bursts, so that one is judged while another's reservation stands.
func (h *randomHub) evict(string) {
	for _, name := range randomEvictions {
		request := events.Ref{Kind: events.KindEviction, Name: name}
		switch {
		case h.Get(request) == nil:
			h.placements[0].Evict(name, pick(h.dice, randomClusters...))
		case h.IntN(3) == 0:
			h.Settle(name, pick(h.dice, events.True, events.False))
		default:
			h.Delete(request)
		}
	}
}

func (h *randomHub) changeCluster(cluster string) {
	h.Heartbeat(cluster)
	available := sim.Object{"type": "ManagedClusterConditionAvailable", "status": pick(h.dice, events.True, events.Unknown), "reason": "Simulated"}
	h.Put(events.Ref{Kind: events.KindManagedCluster, Name: cluster}, sim.Object{"status": sim.Object{"conditions": []sim.Object{available}}})
}
