package foldtest

import (
	"strconv"
	"strings"
	"testing"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
)

// A Workload is a hub of any size and some changes to it, in the commands of [Scenarios].
type Workload struct {
	// Once comes first. Each is then run once for every unit of size, with "#" replaced by a number.
	Once, Each string
	// Last follows them, with "ALL" replaced by a list of one Item for every unit.
	Last, Item string
	// Cycle is the changes. It must leave the hub as it found it.
	Cycle string
}

// FlatCost fails if a workload's cycle costs more on a large hub than on a small one. It counts
// allocations, which follow the work done and, unlike time, do not vary with the machine's load.
func FlatCost(t *testing.T, spec fold.Spec, workload Workload) {
	t.Helper()
	const small, large = 5, 200
	if few, many := workload.allocations(t, spec, small), workload.allocations(t, spec, large); many > 1.5*few {
		t.Errorf("a cycle takes %.0f allocations at size %d, and %.0f at size %d", few, small, many, large)
	}
}

func (w Workload) allocations(t *testing.T, spec fold.Spec, size int) float64 {
	t.Helper()
	var inputs []fold.Fact
	s, engine := &scenario{t: t, spec: spec, macros: readMacros(t)}, rulesOf(spec).New(fold.Scope{})
	s.hub = newHub(t, func(fact events.Fact) { inputs = append(inputs, must(rulesOf(spec).Parse(fold.Scope{}, fact))(t)) })
	record := func(script string) { s.text.Play(script, s.run) }
	apply := func() {
		for _, input := range inputs {
			engine.Apply(input)
		}
	}
	record(w.Once)
	var items []string
	for i := range size {
		record(strings.ReplaceAll(w.Each, "#", strconv.Itoa(i)))
		items = append(items, strings.ReplaceAll(w.Item, "#", strconv.Itoa(i)))
	}
	record(strings.ReplaceAll(w.Last, "ALL", strings.Join(items, ", ")))
	apply()
	inputs = nil
	record(w.Cycle)
	return testing.AllocsPerRun(10, apply)
}
