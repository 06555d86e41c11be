package clusters_test

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/foldtest"
	"github.com/fleetfold/fleetfold/internal/products"
)

// BenchmarkLargeFleet has 1,000 placements, each of which can pick a tenth of 1,000 clusters.
func BenchmarkLargeFleet(b *testing.B) {
	const size = 1000
	var position events.Position
	input := func(body events.Body) fold.Fact {
		fact, err := position.Next(foldtest.Start, body)
		if err != nil {
			b.Fatal(err)
		}
		parsed, err := products.Rules.Parse(fold.Scope{}, fact)
		if err != nil {
			b.Fatal(err)
		}
		position = fact.Position
		return parsed
	}
	change := func(kind events.Kind, n int, heartbeat events.Heartbeat, format string) fold.Fact {
		ref := events.Ref{Kind: kind, Name: fmt.Sprint("n", n)}
		return input(events.ObjectChange{Change: events.ObjectChanged, Ref: ref, Heartbeat: heartbeat, Object: fmt.Appendf(nil, format, n%10)})
	}
	const (
		cluster = `{"metadata": {"labels": {"zone": "z%d"}}, "status": {"agentStatus": [{"type": "MemberAgent",
			"conditions": [{"type": "Joined", "status": "True"}, {"type": "Healthy", "status": "True"}]}]}}`
		placement = `{"spec": {"policy": {"affinity": {"clusterAffinity": {"requiredDuringSchedulingIgnoredDuringExecution":
			{"clusterSelectorTerms": [{"labelSelector": {"matchLabels": {"zone": "z%d"}}}]}}}}}}`
	)
	engine := products.Rules.New(fold.Scope{Projections: []events.Projection{events.ProjectionClusters}})
	engine.Apply(input(events.LogOpened{Format: events.Format}))
	for n := range size {
		engine.Apply(change(events.KindMemberCluster, n, events.HeartbeatAlive, cluster))
	}
	for n := range size {
		engine.Apply(change(events.KindClusterResourcePlacement, n, "", placement))
	}
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)

	run := func(name string, alternate ...fold.Fact) {
		b.Run(name, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				engine.Apply(alternate[i%len(alternate)])
			}
			b.ReportMetric(float64(memory.HeapAlloc)/1e6, "MB-held")
		})
	}
	run("heartbeat", change(events.KindMemberCluster, 0, events.HeartbeatLapsed, cluster), change(events.KindMemberCluster, 0, events.HeartbeatAlive, cluster))
	run("same-policy", change(events.KindClusterResourcePlacement, 0, "", placement))
	run("new-policy", change(events.KindClusterResourcePlacement, 0, "", `{"metadata": {"generation": %d}}`), change(events.KindClusterResourcePlacement, 0, "", placement))
}
