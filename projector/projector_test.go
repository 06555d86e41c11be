package projector_test

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/fleetfold/fleetfold/events"
	"github.com/fleetfold/fleetfold/internal/core/fold"
	"github.com/fleetfold/fleetfold/internal/dev/logtest"
	"github.com/fleetfold/fleetfold/internal/edge/sim"
	"github.com/fleetfold/fleetfold/k8sbridge"
	"github.com/fleetfold/fleetfold/projector"
)

// story ends with a malformed binding, which two projections read and only the first reports.
func story(t *testing.T) (facts []events.Fact) {
	recording := sim.FullStory(time.Date(2030, time.January, 1, 0, 0, 0, 0, time.UTC))
	input := logtest.Must(k8sbridge.ReadFiles([]string{"-"}, k8sbridge.ReadOptions{Stdin: bytes.NewReader(recording)}))(t)
	logtest.Must(input.Evaluate(events.DefaultSettings(), time.Time{}, func(fact events.Fact) error {
		facts = append(facts, fact)
		return nil
	}))(t)
	malformed := events.ObjectChange{Change: events.ObjectAdded, Ref: events.Ref{Kind: events.KindClusterResourceBinding, Name: "b"}, Error: "bad"}
	return append(facts, logtest.Must(facts[len(facts)-1].Next(time.Time{}, malformed))(t))
}

func apply(t *testing.T, fold *projector.Fold, fact events.Fact) {
	fold.Apply(logtest.Must(fold.Scope().Parse(fact))(t))
}

func TestAFoldOfOneProjectionGivesTheSameAnswers(t *testing.T) {
	facts := story(t)
	for _, projection := range events.Projections() {
		scope := projector.Scope{Projections: []events.Projection{projection}}
		whole, steady, restored := projector.New(), scope.New(), scope.New()
		for i, fact := range facts {
			if i%40 == 0 {
				restored = logtest.Must(scope.Restore(whole.Snapshot()))(t)
			}
			apply(t, whole, fact)
			for _, partial := range []*projector.Fold{steady, restored} {
				apply(t, partial, fact)
				if differences := whole.State(projection).Diff(partial.State()); len(differences) > 0 {
					t.Fatalf("after fact %d a fold of %s alone differs on %s", fact.Sequence, projection, differences[0].Key)
				}
			}
		}
		if _, err := projector.Restore(steady.Snapshot()); err == nil {
			t.Errorf("a fold of %s alone made a snapshot", projection)
		}
	}
}

func TestAViewIsInOrderAndNeverChanges(t *testing.T) {
	var (
		fold   = projector.New()
		views  []projector.View
		states []events.State
	)
	for _, fact := range story(t) {
		apply(t, fold, fact)
		if fact.Sequence%7 == 0 {
			views, states = append(views, fold.View()), append(states, fold.State())
		}
	}
	for i, view := range views {
		state, keys := states[i], states[i].Keys()
		if !maps.Equal(state, maps.Collect(view.All())) || view.Len() != len(keys) {
			t.Fatalf("the view of fact %d has changed", view.Position().Sequence)
		}
		for n, key := range keys {
			var rest []events.Key
			for later := range view.From(key) {
				rest = append(rest, later)
			}
			if view.Get(key) != state[key] || !slices.Equal(rest, keys[n:]) {
				t.Fatalf("at fact %d, %s has %v and is followed by %v", view.Position().Sequence, key, view.Get(key), rest)
			}
		}
	}
}

func TestASnapshotThatIsCutShortIsRefused(t *testing.T) {
	fold := projector.New()
	for _, fact := range story(t) {
		apply(t, fold, fact)
	}
	records := logtest.Collect(t, fold.Snapshot())
	for kept := range len(records) + 1 {
		restored, err := projector.Restore(func(yield func([]byte, error) bool) {
			for i := 0; i < kept && yield(records[i], nil); i++ { //nolint:revive // The condition does the work.
			}
		})
		if whole := kept == len(records); whole != (err == nil) || whole && len(restored.State().Diff(fold.State())) > 0 {
			t.Errorf("%d of %d records gave the error %v", kept, len(records), err)
		}
	}
}

func TestFoldsThatMergeGoOnAsOne(t *testing.T) {
	facts := story(t)
	for n, apart := range events.Projections() {
		scopes := []projector.Scope{
			{Projections: []events.Projection{apart}},
			{Projections: slices.Delete(events.Projections(), n, n+1)},
		}
		whole, folds := projector.New(), []*projector.Fold{scopes[n%2].New(), scopes[1-n%2].New()}
		for i, fact := range facts {
			want := whole.Apply(logtest.Must(projector.Parse(fact))(t))
			if i == len(facts)*(n+1)/6 {
				(*fold.Engine)(folds[0]).Merge((*fold.Engine)(folds[1]))
				folds = folds[:1]
			}
			for _, f := range folds {
				if got := f.Apply(logtest.Must(f.Scope().Parse(fact))(t)); len(folds) == 1 && !reflect.DeepEqual(got, want) {
					t.Fatalf("with %s merged, fact %d gives\n%v, not\n%v", apart, fact.Sequence, got, want)
				}
			}
		}
	}
}
