package archive

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/fleetfold/fleetfold/eventlog"
	"github.com/fleetfold/fleetfold/events"
	. "github.com/fleetfold/fleetfold/internal/dev/logtest" //nolint:revive // See fixture_test.go.
	"github.com/fleetfold/fleetfold/internal/index"
	"github.com/fleetfold/fleetfold/internal/query"
	"github.com/fleetfold/fleetfold/replay"
)

// testdata/rules1.zip is a data folder that the first release's binary wrote. A cluster went silent while
// it was applying, which version 1 of the rules called Failing, and a managed cluster became unavailable,
// which they did not notice. The hub "pruned" is the same, pruned after the rollout had become stuck.
func TestAFolderOfTheFirstRulesIsCorrectedAndVerifies(t *testing.T) {
	t.Parallel()
	s := openZip(t, "testdata/rules1.zip")
	for _, name := range []string{"default", "pruned"} {
		hub := Must(s.Store.Hub(name))(t)
		before := verified(t, hub)
		expectAnswers(t, storedState(t, hub), "[Failing] [Stuck shop] 0 unreachable")

		dir := filepath.Join(t.TempDir(), "index")
		expectIndexedStates(t, hub, dir)

		decideAll(t, hub)
		expectIndexedStates(t, hub, dir)
		expectIndexedStates(t, hub, filepath.Join(t.TempDir(), "index"))
		expectAnswers(t, storedState(t, hub), "[Progressing] [ClusterUnavailable edge Stuck shop HeartbeatLapsed west] 1 unreachable")
		expectSame(t, "the stored state of hub "+name, storedState(t, hub), stateAt(t, hub, replay.Point{}))
		after := verified(t, hub)
		if after.Fault != nil || len(after.Undecided) > 0 || after.Head != before.Head || after.Decisions <= before.Decisions {
			t.Errorf("hub %s was %+v, and is %+v", name, before, after)
		}
	}
}

// expectIndexedStates holds an index against a fold, at every fact.
func expectIndexedStates(t *testing.T, hub *eventlog.Hub, dir string) {
	t.Helper()
	x := Must(index.Open(hub, index.Options{Dir: dir}))(t)
	defer x.Close()
	log := Must(hub.Log(t.Context()))(t)
	// Without the log, the index has nothing to fold.
	indexed, folded := Must(query.NewPast(t.Context(), nil, Must(x.Update(t.Context()))(t)))(t), Must(query.NewPast(t.Context(), log, Must(query.Scan(t.Context(), log))(t)))(t)
	for fact := max(indexed.Pruning.Through.Sequence, 1); fact <= indexed.Head.Sequence; fact++ {
		at := Must(indexed.Locate(t.Context(), query.Bound{Fact: fact}))(t)
		document := func(past *query.Past) string {
			return string(Must(events.Marshal(Must(Must(past.State(t.Context(), at))(t).Document(t.Context()))(t)))(t))
		}
		if got, want := document(indexed), document(folded); got != want {
			t.Errorf("at fact %d the index has\n%s\nand not\n%s", fact, got, want)
		}
	}
}

func expectAnswers(t *testing.T, state events.State, want string) {
	t.Helper()
	var phases, warnings []any
	result := state.Result()
	for _, placement := range result.Placements {
		phases = append(phases, placement.Phase)
	}
	for _, warning := range result.Warnings {
		warnings = append(warnings, warning.Type, warning.Name)
	}
	if got := fmt.Sprint(phases, warnings, result.Policies[0].UnreachableClusters, " unreachable"); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
