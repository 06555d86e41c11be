package eventlog

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/fleetfold/fleetfold/internal/dev/seeded"
)

// purgeAll carries a plan out on some messages' subjects, and returns the sequences that each step removes.
func purgeAll(stored map[uint64]string, window uint64) (steps []purgeStep, removed [][]uint64) {
	plan, sequences := newPurgePlan(window), slices.Sorted(maps.Keys(stored))
	for _, sequence := range sequences {
		plan.add(stored[sequence], sequence)
	}
	steps = plan.finish()
	for _, step := range steps {
		var gone []uint64
		for _, sequence := range sequences {
			if subject, left := stored[sequence]; left && sequence < step.before && (step.subject == "" || step.subject == subject) {
				delete(stored, sequence)
				gone = append(gone, sequence)
			}
		}
		removed = append(removed, gone)
	}
	return steps, removed
}

func TestAPurgeLeavesTheLastOnEachSubjectAndWastesNoRequest(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		stored := rapid.MapOf(rapid.Uint64Range(1, 60), rapid.StringMatching("[a-f]")).Draw(t, "stored")
		last := map[string]uint64{}
		for sequence, subject := range stored {
			last[subject] = max(last[subject], sequence)
		}
		steps, removed := purgeAll(stored, rapid.Uint64Range(0, 20).Draw(t, "window"))
		if got, want := slices.Sorted(maps.Keys(stored)), slices.Sorted(maps.Values(last)); !slices.Equal(got, want) {
			t.Fatalf("%v are left, not %v", got, want)
		}
		for i, step := range steps {
			if step.subject != "" && len(removed[i]) == 0 {
				t.Fatalf("%+v removes nothing", step)
			}
		}
	})
}

// In the order of its subjects, a large fleet's store took minutes to return after a kill.
func TestAPurgeRemovesFromOneWindowAtATime(t *testing.T) {
	const messages, window, subjects = 2000, 100, 97
	stored := map[uint64]string{1: "never changes"}
	for sequence := uint64(2); sequence <= messages; sequence++ {
		stored[sequence] = string(rune('A' + sequence*sequence*sequence%1009%subjects))
	}
	steps, removed := purgeAll(stored, window)
	var pass, swept uint64
	for i := 1; i < len(steps); i++ {
		first, last := removed[i][0]/window, slices.Max(removed[i])/window
		if first != last || first < pass {
			t.Fatalf("step %d removes %v, after window %d", i, removed[i], pass)
		}
		if first == pass && steps[i].before < swept {
			t.Fatalf("step %d goes back from %d to %d", i, swept, steps[i].before)
		}
		pass, swept = first, steps[i].before
	}
	if pass != messages/window-1 {
		t.Errorf("the last window is %d", pass)
	}
}
