//go:build e2e && linux

package bench

import (
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/dev/bench/load"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/projector"
)

// BenchmarkFold times one status change through all projections, in a small fleet and a large one.
func BenchmarkFold(b *testing.B) {
	for _, sort := range []struct {
		name  string
		shape func(clusters int) load.Shape
	}{
		{"binding", func(n int) load.Shape { return load.Shape{Members: n, Placements: 1, Spread: n} }},
		{"replica", func(n int) load.Shape { return load.Shape{Managed: n, Policies: 1} }},
	} {
		b.Run(sort.name, func(b *testing.B) {
			small, large := foldTime(b, sort.shape(100)), foldTime(b, sort.shape(100*scaled(100)))
			note(b, "100 clusters", small, "µs")
			note(b, "10,000 clusters", large, "µs")
			atMost(b, "10,000 against 100", large/small, 2, "times")
		})
	}
}

// foldTime returns the microseconds that a change takes to fold once it is decoded, in the median of some rounds.
func foldTime(b *testing.B, shape load.Shape) float64 {
	const round = 1000
	fleet, fold := load.New(shape, time.Now()), projector.New()
	fleet.Trimmed = true
	var (
		head   events.Position
		inputs []projector.Input
		times  []float64
	)
	add := func(body events.Body) {
		fact := logtest.Must(head.Next(fleet.Now, body))(b)
		head, inputs = fact.Position, append(inputs, logtest.Must(projector.Parse(fact))(b))
	}
	add(events.LogOpened{Log: uuid.New(), Format: events.Format})
	runtime.GC()
	listed := false
	for body := range record(fleet, fleet.Change) {
		add(body)
		coverage, covers := body.(events.Coverage)
		if !covers && len(inputs) < round {
			continue
		}
		began := time.Now()
		for _, input := range inputs {
			fold.Apply(input)
		}
		if listed {
			times = append(times, time.Since(began).Seconds()*1e6/round)
		}
		inputs, listed = inputs[:0], listed || covers && coverage.Kinds[0].State == events.Watching
		if len(times) > scaled(50) {
			break
		}
	}
	slices.Sort(times)
	return times[len(times)/2]
}
